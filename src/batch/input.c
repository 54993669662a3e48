/*
 * input.c
 *	  Reads a child plan in batches.
 *
 * A heap Seq Scan and another salted node give up their scan tuples as columns, with no slot in
 * between.  Any other child is run a row at a time.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

#include "batch/batch_node.h"
#include "batch/input.h"

/* A SubPlan belongs to the child, and these Vars read the tuple rather than its columns. */
static bool
needs_slot(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan) || IsA(node, CurrentOfExpr) ||
		(IsA(node, Var) && ((Var *) node)->varattno <= 0))
		return true;
	return expression_tree_walker(node, needs_slot, context);
}

static bool
can_bypass_slots(PlanState *child)
{
	Node *exprs = (Node *) list_make2(child->plan->targetlist, child->plan->qual);

	return (heap_reader_supports(child) || is_batch_node(child)) && !needs_slot(exprs, NULL) &&
		   !contain_volatile_functions(exprs);
}

static void
prepare_bypass(BatchInput *input, PlanState *parent)
{
	PlanState *child = input->child;
	TupleDesc scan_type = ((ScanState *) child)->ss_ScanTupleSlot->tts_tupleDescriptor;
	Evaluator *evaluator = evaluator_create(parent, scan_type, 1, input->values);
	Bitmapset *columns;
	int column = -1;

	input->bypasses_slots = true;
	input->conditions = batch_exprs_compile(evaluator, child->plan->qual);
	input->outputs = batch_exprs_compile(evaluator, get_tlist_exprs(child->plan->targetlist, true));
	input->condition_columns = referenced_columns((Node *) child->plan->qual);
	input->output_columns = referenced_columns((Node *) child->plan->targetlist);

	input->scanned = batch_create_view(scan_type->natts);
	columns = bms_union(input->condition_columns, input->output_columns);
	while ((column = bms_next_member(columns, column)) >= 0)
		input->scanned->columns[column] = column_create();

	if (is_batch_node(child))
		((BatchNode *) child)->parent_takes_batches = true;
	else
		input->heap = heap_reader_create(castNode(SeqScanState, child));
}

BatchInput *
batch_input_create(CustomScanState *parent, Plan *child, int eflags)
{
	BatchInput *input = palloc0(sizeof(BatchInput));
	TupleDesc row_type;

	input->child =
		ExecInitNode(child, parent->ss.ps.state, eflags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK));
	parent->custom_ps = lappend(parent->custom_ps, input->child);
	input->values = arena_create();

	row_type = ExecGetResultType(input->child);
	input->types = palloc(row_type->natts * sizeof(ColumnType));
	for (int i = 0; i < row_type->natts; i++)
		input->types[i] = column_type(TupleDescAttr(row_type, i)->atttypid);

	if (can_bypass_slots(input->child))
	{
		input->batch = batch_create_view(row_type->natts);
		prepare_bypass(input, &parent->ss.ps);
	}
	else
		input->batch = batch_create(row_type->natts);
	return input;
}

static void
read_slots(BatchInput *input)
{
	Batch *batch = input->batch;
	int nrows = 0;

	for (; nrows < input->batch_size && input->values->used < BATCH_VALUE_BYTES; nrows++)
	{
		TupleTableSlot *slot = ExecProcNode(input->child);

		if (TupIsNull(slot))
		{
			input->exhausted = true;
			break;
		}

		slot_getsomeattrs(slot, batch->ncolumns);
		for (int i = 0; i < batch->ncolumns; i++)
		{
			bool isnull = slot->tts_isnull[i];

			batch->columns[i].nulls[nrows] = isnull;
			batch->columns[i].values[nrows] =
				isnull ? 0 : arena_copy(input->values, slot->tts_values[i], input->types[i]);
		}
	}
	batch->nrows = nrows;
}

/* Applies the child's qual, and says whether it removed any row. */
static bool
filter_scanned(BatchInput *input, const Batch *scanned)
{
	select_all(&input->selection, scanned->nrows);
	batch_filter(input->conditions, scanned, &input->selection);
	InstrCountFiltered1(input->child, scanned->nrows - input->selection.count);
	return input->selection.count < scanned->nrows;
}

/* Deforms the output columns only for the tuples that pass the qual. */
static const Batch *
scan_heap(BatchInput *input)
{
	if (heap_reader_advance(input->heap, input->batch_size) == 0)
		return NULL;

	if (input->conditions != NIL)
	{
		heap_reader_deform(input->heap, input->condition_columns, input->scanned);
		if (filter_scanned(input, input->scanned))
			heap_reader_keep(input->heap, &input->selection);
	}
	heap_reader_deform(input->heap, input->output_columns, input->scanned);
	return input->scanned;
}

static const Batch *
scan_batch_node(BatchInput *input)
{
	BatchNode *child = (BatchNode *) input->child;
	Batch *batch = child->next_batch(child, input->batch_size);
	int column = -1;

	if (batch == NULL || input->conditions == NIL || !filter_scanned(input, batch))
		return batch;

	while ((column = bms_next_member(input->output_columns, column)) >= 0)
		column_gather(input->scanned->columns[column], batch->columns[column],
					  input->selection.rows, input->selection.count);
	input->scanned->nrows = input->selection.count;
	return input->scanned;
}

/* Does for a whole batch what ExecProcNode() does for a row. */
static void
read_scan_tuples(BatchInput *input)
{
	PlanState *child = input->child;
	const Batch *scanned;
	ListCell *cell;

	if (child->chgParam != NULL)
		ExecReScan(child);
	if (child->instrument)
		InstrStartNode(child->instrument);

	scanned = input->heap ? scan_heap(input) : scan_batch_node(input);
	input->exhausted = scanned == NULL;
	input->batch->nrows = scanned ? scanned->nrows : 0;
	if (input->batch->nrows > 0)
	{
		select_all(&input->selection, scanned->nrows);
		foreach(cell, input->outputs)
			input->batch->columns[foreach_current_index(cell)] =
				batch_expr_eval(lfirst(cell), scanned, &input->selection);
	}

	if (child->instrument)
		InstrStopNode(child->instrument, input->batch->nrows);
}

Batch *
batch_input_next(BatchInput *input)
{
	MemoryContext caller = MemoryContextSwitchTo(input->child->state->es_query_cxt);

	input->batch->nrows = 0;
	while (!input->exhausted && input->batch->nrows == 0)
	{
		CHECK_FOR_INTERRUPTS();
		input->batch_size = next_batch_size(input->batch_size, input->values->used);
		arena_reset(input->values);

		if (input->bypasses_slots)
			read_scan_tuples(input);
		else
			read_slots(input);
	}

	MemoryContextSwitchTo(caller);
	return input->batch->nrows > 0 ? input->batch : NULL;
}

void
batch_input_rescan(BatchInput *input, Bitmapset *changed_params)
{
	if (input->heap)
		heap_reader_release(input->heap);
	input->exhausted = false;
	input->batch_size = 0;

	/* A child whose parameters changed rescans when it is next read. */
	if (changed_params != NULL)
		UpdateChangedParamSet(input->child, changed_params);
	if (input->child->chgParam == NULL)
		ExecReScan(input->child);
}

void
batch_input_end(BatchInput *input)
{
	if (input->heap)
		heap_reader_release(input->heap);
	ExecEndNode(input->child);
}
