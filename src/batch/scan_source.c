/*
 * scan_source.c
 *	  Takes a node's scan tuples as columns, and applies its qual and target list to them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

#include "batch/batch_node.h"
#include "batch/heap_reader.h"
#include "batch/scan_source.h"

struct ScanSource
{
	PlanState *node;
	HeapReader *heap; /* if the node is a Seq Scan, else it is a BatchNode */
	Batch *scanned;
	Batch *projected;
	List *conditions;
	List *outputs;
	Bitmapset *condition_columns;
	Bitmapset *output_columns;
	Selection selection;
};

/* A SubPlan belongs to the node, and these Vars read the tuple rather than its columns. */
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
can_bypass_slots(PlanState *node)
{
	Node *exprs = (Node *) list_make2(node->plan->targetlist, node->plan->qual);

	return (heap_reader_supports(node) || is_batch_node(node)) && !needs_slot(exprs, NULL) &&
		   !contain_volatile_functions(exprs);
}

ScanSource *
scan_source_create(PlanState *node, PlanState *parent, Arena *values)
{
	ScanSource *source;
	TupleDesc scan_type;
	Evaluator *evaluator;
	Bitmapset *columns;
	int column = -1;

	if (!can_bypass_slots(node))
		return NULL;

	scan_type = ((ScanState *) node)->ss_ScanTupleSlot->tts_tupleDescriptor;
	evaluator = evaluator_create(parent, scan_type, 1, values);
	source = palloc0(sizeof(ScanSource));
	source->node = node;
	source->conditions = batch_exprs_compile(evaluator, node->plan->qual);
	source->outputs = batch_exprs_compile(evaluator, get_tlist_exprs(node->plan->targetlist, true));
	source->condition_columns = referenced_columns((Node *) node->plan->qual);
	source->output_columns = referenced_columns((Node *) node->plan->targetlist);

	source->projected = batch_create_view(list_length(source->outputs));
	source->scanned = batch_create_view(scan_type->natts);
	columns = bms_union(source->condition_columns, source->output_columns);
	while ((column = bms_next_member(columns, column)) >= 0)
		source->scanned->columns[column] = column_create();

	if (!is_batch_node(node))
		source->heap = heap_reader_create(castNode(SeqScanState, node));
	return source;
}

/* Applies the node's qual, and says whether it removed any row. */
static bool
filter_scanned(ScanSource *source, const Batch *scanned)
{
	select_all(&source->selection, scanned->nrows);
	batch_filter(source->conditions, scanned, &source->selection);
	InstrCountFiltered1(source->node, scanned->nrows - source->selection.count);
	return source->selection.count < scanned->nrows;
}

/* Deforms the output columns only for the tuples that pass the qual. */
static const Batch *
scan_heap(ScanSource *source, int max_rows)
{
	if (heap_reader_advance(source->heap, max_rows) == 0)
		return NULL;

	if (source->conditions != NIL)
	{
		heap_reader_deform(source->heap, source->condition_columns, source->scanned);
		if (filter_scanned(source, source->scanned))
			heap_reader_keep(source->heap, &source->selection);
	}
	heap_reader_deform(source->heap, source->output_columns, source->scanned);
	return source->scanned;
}

static const Batch *
scan_batch_node(ScanSource *source, int max_rows)
{
	BatchNode *child = (BatchNode *) source->node;
	Batch *batch = child->next_batch(child, max_rows);
	int column = -1;

	if (batch == NULL || source->conditions == NIL || !filter_scanned(source, batch))
		return batch;

	while ((column = bms_next_member(source->output_columns, column)) >= 0)
		column_gather(source->scanned->columns[column], batch->columns[column],
					  source->selection.rows, source->selection.count);
	source->scanned->nrows = source->selection.count;
	return source->scanned;
}

Batch *
scan_source_next(ScanSource *source, int max_rows)
{
	PlanState *node = source->node;
	Batch *projected = source->projected;
	const Batch *scanned;
	ListCell *cell;

	if (node->chgParam != NULL)
		ExecReScan(node);
	if (node->instrument)
		InstrStartNode(node->instrument);

	scanned = source->heap ? scan_heap(source, max_rows) : scan_batch_node(source, max_rows);
	projected->nrows = scanned ? scanned->nrows : 0;
	select_all(&source->selection, projected->nrows);
	foreach(cell, projected->nrows > 0 ? source->outputs : NIL)
		projected->columns[foreach_current_index(cell)] =
			batch_expr_eval(lfirst(cell), scanned, &source->selection);

	if (node->instrument)
		InstrStopNode(node->instrument, projected->nrows);
	return scanned ? projected : NULL;
}

void
scan_source_release(ScanSource *source)
{
	if (source->heap)
		heap_reader_release(source->heap);
}
