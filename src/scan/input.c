/*
 * input.c
 *	  Reads a child plan in batches.
 *
 * A scan of a heap or a btree and another salted node give up their columns directly, under an
 * Append too.  Any other node is run a row at a time.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "batch/huge_pages.h"
#include "scan/heap_reader.h"
#include "scan/input.h"

/* Besides about two for each column and each condition. */
#define SOURCE_ARRAYS 6

/* A statement that reads fewer from each input is too short to gain from huge pages. */
#define MANY_BATCHES 24
#define COST_OF_MANY_BATCHES 1000

static ScanSource *
find_source(List *sources, PlanState *member)
{
	foreach_ptr(ScanSource, source, sources)
	{
		if (scan_source_serves(source, member))
			return source;
	}
	return NULL;
}

/*
 * Members that are alike share a source.  Each source has arrays of its own, so once they have
 * taken about an eighth of the budget, members of yet other kinds are read from slots.  All who
 * share a scan must read it alike, so that is judged by the plan, and not by measuring.
 */
static void
create_sources(BatchInput *input, PlanState *parent)
{
	MemoryContext context = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(context, "skewsalt comparison", ALLOCSET_SMALL_SIZES);
	int64 room = (int64) Max(get_hash_memory_limit() / 8, BATCH_VALUE_BYTES);
	List *sources = NIL;

	for (int i = 0; i < input->nmembers; i++)
	{
		if (!scan_source_supports(input->members[i]))
			continue;

		MemoryContextSwitchTo(scratch);
		input->sources[i] = find_source(sources, input->members[i]);
		MemoryContextSwitchTo(context);
		MemoryContextReset(scratch);

		if (input->sources[i] == NULL && room > 0)
		{
			room -= (SOURCE_ARRAYS +
					 2 * (input->ncolumns + list_length(input->members[i]->plan->qual))) *
					(int64) (BATCH_ROWS * sizeof(Datum));
			input->sources[i] = scan_source_create(input->members[i], parent, false);
			sources = lappend(sources, input->sources[i]);
		}
		if (input->sources[i])
			scan_source_attach(input->sources[i], input->members[i]);
	}
	MemoryContextDelete(scratch);
}

/* The columns for which the type does not rule out a batch of too many bytes. */
static Bitmapset *
unbounded_columns(TupleDesc row_type)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < row_type->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(row_type, i);
		int32 max_size = type_maximum_size(column->atttypid, column->atttypmod);

		if (column->attlen == -1 && (max_size < 0 || max_size > BATCH_VALUE_BYTES / BATCH_ROWS))
			columns = bms_add_member(columns, i);
	}
	return columns;
}

static void
list_members(BatchInput *input)
{
	AppendState *append = IsA(input->child, AppendState) ? (AppendState *) input->child : NULL;

	if (append && append->as_nplans > 0 && append->as_nasyncplans == 0)
		input->append = append;
	input->nmembers = input->append ? append->as_nplans : 1;
	input->members = input->append ? append->appendplans : &input->child;
	input->sources = palloc0(input->nmembers * sizeof(ScanSource *));
}

PlanState *
init_child(CustomScanState *parent, Plan *child, int eflags)
{
	EState *estate = parent->ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	PlanState *state;

	prepare_huge_pages(estate->es_query_cxt, child->total_cost > COST_OF_MANY_BATCHES &&
												 !(eflags & EXEC_FLAG_EXPLAIN_ONLY));

	/* The child has a budget of its own, so its memory is kept apart from its parent's. */
	state = ExecInitNode(child, estate, eflags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK));
	parent->custom_ps = lappend(parent->custom_ps, state);
	MemoryContextSwitchTo(caller);
	return state;
}

/* Makes all but the sources. */
static BatchInput *
open_child(PlanState *child)
{
	BatchInput *input = palloc0(sizeof(BatchInput));
	TupleDesc row_type = ExecGetResultType(child);

	input->child = child;
	input->ncolumns = row_type->natts;
	input->types = palloc(row_type->natts * sizeof(ColumnType));
	for (int i = 0; i < row_type->natts; i++)
		input->types[i] = column_type(TupleDescAttr(row_type, i)->atttypid);
	input->slicer = slicer_create(row_type->natts, unbounded_columns(row_type));
	input->values = input->slicer->values;
	input->copied_values = arena_create();
	input->copied_sieve = sieve_create(NULL, NULL);

	list_members(input);
	return input;
}

BatchInput *
batch_input_over(CustomScanState *parent, PlanState *child)
{
	BatchInput *input = open_child(child);

	create_sources(input, &parent->ss.ps);
	return input;
}

BatchInput *
batch_input_create(CustomScanState *parent, Plan *child, int eflags)
{
	return batch_input_over(parent, init_child(parent, child, eflags));
}

static bool
returns_stored_tuples(PlanState *node)
{
	return heap_reader_supports(node) && node->ps_ProjInfo == NULL && scan_source_supports(node);
}

/* Succeeds if no member projects and all are alike. */
static bool
share_source_of_tuples(BatchInput *input, PlanState *parent)
{
	ScanSource *source;

	for (int i = 0; i < input->nmembers; i++)
	{
		if (!returns_stored_tuples(input->members[i]))
			return false;
	}

	source = scan_source_create(input->members[0], parent, true);
	for (int i = 0; i < input->nmembers; i++)
	{
		if (!scan_source_serves(source, input->members[i]))
			return false;
	}

	for (int i = 0; i < input->nmembers; i++)
	{
		input->sources[i] = source;
		scan_source_attach(source, input->members[i]);
	}
	input->slicer->sized_columns = NULL;
	return true;
}

BatchInput *
batch_input_create_for_slots(CustomScanState *parent, Plan *child, int eflags)
{
	BatchInput *input = open_child(init_child(parent, child, eflags));

	input->gives_tuples = input->ncolumns > 0 && share_source_of_tuples(input, &parent->ss.ps);
	if (!input->gives_tuples)
		create_sources(input, &parent->ss.ps);
	return input;
}

void
batch_input_add_filter(BatchInput *input, int column, KeyFilter *filter)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(input));

	input->filtered = true;
	sieve_add_key_filter(input->copied_sieve, column, filter);
	for (int i = 0; i < input->nmembers; i++)
	{
		if (input->sources[i])
			scan_source_add_filter(input->sources[i], input->members[i], column, filter);
	}
	MemoryContextSwitchTo(caller);
}

static void
filter_copied_rows(BatchInput *input, Batch *batch)
{
	Selection passed;

	sieve_apply(input->copied_sieve, batch, &passed);
	for (int c = 0; c < batch->ncolumns && passed.count < batch->nrows; c++)
		column_gather(batch->columns[c], batch->columns[c], passed.rows, passed.count);
	batch->nrows = passed.count;
}

/* Sets member_done on seeing the node's end, since asking again could restart it. */
static Batch *
read_slots(BatchInput *input, PlanState *node)
{
	Arena *values = input->copied_values;
	Batch *batch = input->copied;
	int nrows = 0;

	if (batch == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(input));

		batch = input->copied = batch_create(input->ncolumns);
		MemoryContextSwitchTo(caller);
	}

	arena_reset(values);
	for (; nrows < input->batch_size && values->used < BATCH_VALUE_BYTES; nrows++)
	{
		TupleTableSlot *slot = ExecProcNode(node);

		if (TupIsNull(slot))
		{
			input->member_done = true;
			break;
		}

		slot_getsomeattrs(slot, batch->ncolumns);
		for (int i = 0; i < batch->ncolumns; i++)
		{
			bool isnull = slot->tts_isnull[i];

			batch->columns[i].nulls[nrows] = isnull;
			batch->columns[i].values[nrows] =
				isnull ? 0 : arena_copy(values, slot->tts_values[i], input->types[i]);
		}
	}
	batch->nrows = nrows;
	if (input->filtered)
		filter_copied_rows(input, batch);
	return batch;
}

/* May return NULL or an empty batch before the end. */
static Batch *
read_member(BatchInput *input, int member)
{
	Batch *batch;

	if (input->sources[member] == NULL)
		return read_slots(input, input->members[member]);
	batch = scan_source_next(input->sources[member], input->members[member], input->batch_size);
	input->member_done = batch == NULL;
	return batch;
}

/* The Append still picks the members, so it prunes them and shares them among the workers. */
static Batch *
read_append(BatchInput *input)
{
	AppendState *append = input->append;
	Batch *batch = NULL;

	if (append->ps.chgParam != NULL)
		ExecReScan(&append->ps);
	if (append->ps.instrument)
		InstrStartNode(append->ps.instrument);

	if (!append->as_begun || input->member_done)
		input->exhausted = !append->choose_next_subplan(append);
	append->as_begun = true;
	input->member_done = false;
	if (!input->exhausted)
		batch = read_member(input, append->as_whichplan);

	if (append->ps.instrument)
		InstrStopNode(append->ps.instrument, batch ? batch->nrows : 0);
	return batch;
}

Batch *
batch_input_next(BatchInput *input)
{
	MemoryContext caller = MemoryContextSwitchTo(input->child->state->es_query_cxt);
	Batch *batch;

	CHECK_FOR_INTERRUPTS();
	while ((batch = slicer_next(input->slicer)) == NULL && !input->exhausted)
	{
		CHECK_FOR_INTERRUPTS();
		if (++input->nbatches > MANY_BATCHES)
			use_huge_pages(CurrentMemoryContext);
		input->batch_size = next_batch_size(input->batch_size, 0);
		slicer_start(input->slicer, input->append ? read_append(input) : read_member(input, 0));
		input->exhausted |= input->member_done && !input->append;
	}

	MemoryContextSwitchTo(caller);
	return batch;
}

bool
batch_input_can_fail(const BatchInput *input)
{
	for (int i = 0; i < input->nmembers; i++)
	{
		if (input->sources[i] == NULL || scan_source_can_fail(input->sources[i]))
			return true;
	}
	return false;
}

static void
reset_sources(BatchInput *input)
{
	for (int i = 0; i < input->nmembers; i++)
	{
		if (input->sources[i])
			scan_source_reset(input->sources[i]);
	}
}

void
batch_input_rescan(BatchInput *input, Bitmapset *changed_params)
{
	MemoryContext caller;

	batch_exprs_expire();
	reset_sources(input);
	sieve_rescan(input->copied_sieve);
	slicer_start(input->slicer, NULL);
	input->exhausted = input->member_done = false;
	input->batch_size = 0;

	/* A child whose parameters changed keeps their set until it is next read, and then rescans. */
	caller = MemoryContextSwitchTo(input->child->state->es_query_cxt);
	if (changed_params != NULL)
		UpdateChangedParamSet(input->child, changed_params);
	if (input->child->chgParam == NULL)
		ExecReScan(input->child);
	MemoryContextSwitchTo(caller);
}

void
batch_input_end(BatchInput *input)
{
	reset_sources(input);
	ExecEndNode(input->child);
}
