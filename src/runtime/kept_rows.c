/*
 * kept_rows.c
 *	  A node's output, kept so that a rescan can replay it.
 *
 * The order is kept too, so that a LIMIT above the node takes the same rows each time.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "batch/arena.h"
#include "runtime/kept_rows.h"

struct KeptRows
{
	MemoryContext context;
	int ncolumns;
	int *columns; /* their positions in a batch */
	ColumnType *types;

	Tuplestorestate *store;
	TupleTableSlot *input;
	TupleTableSlot *output;
	bool replaying;

	Batch *batch;
	Arena *values;
};

KeptRows *
kept_rows_create(const BatchNode *node, Size memory)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt kept rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TupleDesc scan_type = node->css.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	KeptRows *kept = palloc0(sizeof(KeptRows));
	TupleDesc row_type;

	kept->context = context;
	kept->ncolumns = node->ncopied;
	kept->columns = node->copied_columns;
	kept->types = palloc(kept->ncolumns * sizeof(ColumnType));
	kept->batch = batch_create_view(scan_type->natts);
	row_type = CreateTemplateTupleDesc(kept->ncolumns);
	for (int i = 0; i < kept->ncolumns; i++)
	{
		TupleDescCopyEntry(row_type, (AttrNumber) (i + 1), scan_type,
						   (AttrNumber) (kept->columns[i] + 1));
		kept->types[i] = column_type(TupleDescAttr(row_type, i)->atttypid);
		kept->batch->columns[kept->columns[i]] = column_create();
	}

	kept->store = tuplestore_begin_heap(false, false, (int) Min(memory / 1024, MAX_KILOBYTES));
	kept->input = MakeSingleTupleTableSlot(row_type, &TTSOpsVirtual);
	kept->output = MakeSingleTupleTableSlot(row_type, &TTSOpsMinimalTuple);
	kept->values = arena_create();
	MemoryContextSwitchTo(caller);
	return kept;
}

void
kept_rows_destroy(KeptRows *kept)
{
	ExecClearTuple(kept->output);
	tuplestore_end(kept->store);
	MemoryContextDelete(kept->context);
}

void
kept_rows_add(KeptRows *kept, const Batch *batch)
{
	Assert(!kept->replaying);
	for (int row = 0; row < batch->nrows; row++)
	{
		TupleTableSlot *slot = ExecClearTuple(kept->input);

		for (int i = 0; i < kept->ncolumns; i++)
		{
			slot->tts_values[i] = batch->columns[kept->columns[i]].values[row];
			slot->tts_isnull[i] = batch->columns[kept->columns[i]].nulls[row];
		}
		tuplestore_puttupleslot(kept->store, ExecStoreVirtualTuple(slot));
	}
}

Batch *
kept_rows_replay(KeptRows *kept, int max_rows)
{
	TupleTableSlot *slot = kept->output;
	Batch *batch = kept->batch;
	MemoryContext caller = MemoryContextSwitchTo(kept->context);

	arena_reset(kept->values);
	batch->nrows = 0;
	while (kept->replaying && batch->nrows < max_rows && kept->values->used < BATCH_VALUE_BYTES)
	{
		kept->replaying = tuplestore_gettupleslot(kept->store, true, false, slot);
		if (!kept->replaying)
			break;
		slot_getallattrs(slot);
		for (int i = 0; i < kept->ncolumns; i++)
		{
			Column column = batch->columns[kept->columns[i]];

			column.nulls[batch->nrows] = slot->tts_isnull[i];
			column.values[batch->nrows] =
				slot->tts_isnull[i] ? 0 :
									  arena_copy(kept->values, slot->tts_values[i], kept->types[i]);
		}
		batch->nrows++;
	}
	MemoryContextSwitchTo(caller);
	return batch->nrows > 0 ? batch : NULL;
}

void
kept_rows_rewind(KeptRows *kept)
{
	tuplestore_rescan(kept->store);
	kept->replaying = true;
}
