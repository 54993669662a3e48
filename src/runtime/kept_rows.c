/*
 * kept_rows.c
 *	  A node's output, kept so that a rescan can replay it.
 *
 * The order is kept too, so that a LIMIT above the node takes the same rows each time.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "runtime/salted_node.h"

struct KeptRows
{
	MemoryContext context;
	const BatchNode *node;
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

	kept->context = context;
	kept->node = node;
	kept->types = palloc(scan_type->natts * sizeof(ColumnType));
	kept->batch = batch_create_view(scan_type->natts);
	for (int c = -1; (c = bms_next_member(node->output_columns, c)) >= 0;)
	{
		kept->types[c] = column_type(TupleDescAttr(scan_type, c)->atttypid);
		kept->batch->columns[c] = column_create();
	}

	kept->store = tuplestore_begin_heap(false, false, (int) Min(memory / 1024, MAX_KILOBYTES));
	kept->input = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(scan_type, &TTSOpsVirtual));
	kept->output = MakeSingleTupleTableSlot(scan_type, &TTSOpsMinimalTuple);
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
		tuplestore_puttupleslot(kept->store,
								batch_node_store_row(kept->node, batch, row, kept->input));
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
		for (int i = 0; i < kept->node->ncopied; i++)
		{
			int c = kept->node->copied_columns[i];
			Column column = batch->columns[c];

			column.nulls[batch->nrows] = slot->tts_isnull[c];
			column.values[batch->nrows] =
				slot->tts_isnull[c] ? 0 :
									  arena_copy(kept->values, slot->tts_values[c], kept->types[c]);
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
