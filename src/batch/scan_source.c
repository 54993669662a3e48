/*
 * scan_source.c
 *	  Takes a node's scan tuples as columns, and applies its qual and target list to them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "rewrite/rewriteManip.h"

#include "batch/batch_node.h"
#include "batch/heap_reader.h"
#include "batch/scan_source.h"
#include "batch/slicer.h"

struct ScanSource
{
	List *signature;  /* of the nodes that it serves */
	HeapReader *heap; /* if they are Seq Scans, else they are BatchNodes */
	Batch *scanned;
	Slicer *passed; /* the scanned rows that passed the qual */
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

bool
scan_source_supports(PlanState *node)
{
	Node *exprs = (Node *) list_make2(node->plan->targetlist, node->plan->qual);

	return (heap_reader_supports(node) || is_batch_node(node)) && !needs_slot(exprs, NULL) &&
		   !contain_volatile_functions(exprs);
}

static TupleDesc
scan_type_of(PlanState *node)
{
	return ((ScanState *) node)->ss_ScanTupleSlot->tts_tupleDescriptor;
}

/* All that a source depends on.  Which table the Vars name is not part of it. */
static List *
signature_of(PlanState *node)
{
	Scan *scan = (Scan *) node->plan;
	List *exprs =
		copyObject(list_make2(get_tlist_exprs(scan->plan.targetlist, true), scan->plan.qual));

	if (scan->scanrelid > 0)
		ChangeVarNodes((Node *) exprs, (int) scan->scanrelid, 1, 0);
	return lappend(exprs, list_make2_int(nodeTag(scan), scan_type_of(node)->natts));
}

bool
scan_source_serves(const ScanSource *source, PlanState *node)
{
	return equal(source->signature, signature_of(node));
}

ScanSource *
scan_source_create(PlanState *node, PlanState *parent)
{
	ScanSource *source = palloc0(sizeof(ScanSource));
	TupleDesc scan_type = scan_type_of(node);
	Evaluator *evaluator;
	Bitmapset *columns;
	int column = -1;

	source->signature = signature_of(node);
	source->passed = slicer_create(scan_type->natts, NULL);
	evaluator = evaluator_create(parent, scan_type, 1, source->passed->values);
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
		source->heap = heap_reader_create();
	return source;
}

/* Applies the node's qual, and says whether it removed any row. */
static bool
filter_scanned(ScanSource *source, PlanState *node, const Batch *scanned)
{
	select_all(&source->selection, scanned->nrows);
	batch_filter(source->conditions, scanned, &source->selection);
	InstrCountFiltered1(node, scanned->nrows - source->selection.count);
	return source->selection.count < scanned->nrows;
}

/* Deforms the output columns only for the tuples that pass the qual. */
static Batch *
scan_heap(ScanSource *source, PlanState *node, int max_rows)
{
	if (heap_reader_advance(source->heap, castNode(SeqScanState, node), max_rows) == 0)
		return NULL;

	if (source->conditions != NIL)
	{
		heap_reader_deform(source->heap, source->condition_columns, source->scanned);
		if (filter_scanned(source, node, source->scanned))
			heap_reader_keep(source->heap, &source->selection);
	}
	heap_reader_deform(source->heap, source->output_columns, source->scanned);
	return source->scanned;
}

static Batch *
scan_batch_node(ScanSource *source, PlanState *node, int max_rows)
{
	BatchNode *child = (BatchNode *) node;
	Batch *batch = child->next_batch(child, max_rows);
	int column = -1;

	if (batch == NULL || source->conditions == NIL || !filter_scanned(source, node, batch))
		return batch;

	while ((column = bms_next_member(source->output_columns, column)) >= 0)
		column_gather(source->scanned->columns[column], batch->columns[column],
					  source->selection.rows, source->selection.count);
	source->scanned->nrows = source->selection.count;
	return source->scanned;
}

/* Applies the target list to the next slice of the rows that passed.  False if none is left. */
static bool
project_slice(ScanSource *source)
{
	Batch *slice;
	ListCell *cell;

	do
	{
		slice = slicer_next(source->passed);
		source->projected->nrows = slice ? slice->nrows : 0;
		if (slice == NULL)
			return false;

		select_all(&source->selection, slice->nrows);
		slicer_begin_computing(source->passed);
		foreach(cell, source->outputs)
			source->projected->columns[foreach_current_index(cell)] =
				batch_expr_eval(lfirst(cell), slice, &source->selection);
	} while (!slicer_end_computing(source->passed));
	return true;
}

Batch *
scan_source_next(ScanSource *source, PlanState *node, int max_rows)
{
	bool ended = false;

	if (node->chgParam != NULL)
		ExecReScan(node);
	if (node->instrument)
		InstrStartNode(node->instrument);

	if (!project_slice(source))
	{
		Batch *scanned = source->heap ? scan_heap(source, node, max_rows) :
										scan_batch_node(source, node, max_rows);

		ended = scanned == NULL;
		slicer_start(source->passed, scanned);
		project_slice(source);
	}
	if (ended)
		scan_source_release(source);

	if (node->instrument)
		InstrStopNode(node->instrument, source->projected->nrows);
	return ended ? NULL : source->projected;
}

void
scan_source_release(ScanSource *source)
{
	slicer_start(source->passed, NULL);
	if (source->heap)
		heap_reader_release(source->heap);
}
