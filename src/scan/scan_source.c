/*
 * scan_source.c
 *	  Takes a node's scan tuples as columns, and applies its qual and target list to them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "rewrite/rewriteManip.h"

#include "batch/slicer.h"
#include "scan/batch_node.h"
#include "scan/heap_reader.h"
#include "scan/index_reader.h"
#include "scan/scan_source.h"

/* About a page's rows. */
#define MIN_SHARED_ROWS 64

struct ScanSource
{
	List *signature; /* of the nodes that it serves */

	/* At most one of these is set.  A BatchNode needs none. */
	HeapReader *heap;
	IndexReader *index;
	ScanSource *subquery;

	Deformer *deformer; /* of the heap's tuples */
	Sieve *sieve;
	List *subplans; /* SubPlanStates of its conditions */
	Selection selection;
	int64 rows_scanned; /* by this participant */
	int64 rows_passed;

	Batch *scanned;
	Bitmapset *output_columns; /* of the scanned ones */
	Slicer *passed;			   /* the scanned rows that passed the sieve */
	BatchExpr *outputs;
	Batch *projected;
	HeapTupleData *tuples; /* if these are given in place of the outputs */
};

/* Whether an expression reads the tuple itself rather than its columns. */
static bool
needs_slot(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, CurrentOfExpr) || (IsA(node, Var) && ((Var *) node)->varattno <= 0))
		return true;
	return expression_tree_walker(node, needs_slot, context);
}

static PlanState *
subquery_of(PlanState *node)
{
	return IsA(node, SubqueryScanState) ? ((SubqueryScanState *) node)->subplan : NULL;
}

/* A SubPlan may hide a volatile function, and an output may be computed twice. */
bool
scan_source_supports_expressions(const Plan *plan)
{
	Node *exprs = (Node *) list_make2(plan->targetlist, plan->qual);

	return !needs_slot(exprs, NULL) && !contain_volatile_functions(exprs) &&
		   !contain_subplans((Node *) plan->targetlist);
}

bool
scan_source_supports(PlanState *node)
{
	check_stack_depth();
	return (subquery_of(node) ?
				scan_source_supports(subquery_of(node)) :
				heap_reader_supports(node) || index_reader_supports(node) || is_batch_node(node)) &&
		   scan_source_supports_expressions(node->plan);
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
	if (subquery_of(node))
		exprs = lappend(exprs, signature_of(subquery_of(node)));
	return lappend(exprs, list_make3_int(is_batch_node(node), IsA(node, IndexOnlyScanState),
										 scan_type_of(node)->natts));
}

bool
scan_source_serves(const ScanSource *source, PlanState *node)
{
	return equal(source->signature, signature_of(node));
}

static void
compile_expressions(ScanSource *source, PlanState *node, List *outputs, PlanState *parent)
{
	Evaluator *evaluator = evaluator_create(parent, scan_type_of(node), 1, source->passed->values);
	int nsubplans = list_length(parent->subPlan);
	ListCell *cell;

	foreach(cell, node->plan->qual)
		sieve_add_condition(source->sieve, evaluator, lfirst(cell));
	source->outputs = batch_expr_compile_all(evaluator, outputs, NULL);

	/* They belong to the nodes: see scan_source_attach(). */
	source->subplans = list_copy_tail(parent->subPlan, nsubplans);
	parent->subPlan = list_truncate(parent->subPlan, nsubplans);
}

ScanSource *
scan_source_create(PlanState *node, PlanState *parent, bool gives_tuples)
{
	ScanSource *source = palloc0(sizeof(ScanSource));
	List *outputs = gives_tuples ? NIL : get_tlist_exprs(node->plan->targetlist, true);
	Bitmapset *columns = referenced_columns((Node *) list_make2(outputs, node->plan->qual));
	int natts = scan_type_of(node)->natts;

	source->signature = signature_of(node);
	source->scanned = batch_create_view(natts);
	for (int c = -1; (c = bms_next_member(columns, c)) >= 0;)
		source->scanned->columns[c] = column_create();
	if (subquery_of(node))
		source->subquery = scan_source_create(subquery_of(node), parent, false);
	else if (IsA(node, IndexOnlyScanState))
		source->index = index_reader_create(source->scanned);
	else if (!is_batch_node(node))
	{
		source->heap = heap_reader_create();
		source->deformer = deformer_create(source->scanned);
	}

	source->output_columns = referenced_columns((Node *) outputs);
	source->sieve = sieve_create(source->deformer, source->output_columns);
	source->passed = slicer_create(natts, NULL);
	source->projected = gives_tuples ? batch_create(1) : batch_create_view(list_length(outputs));
	source->tuples = gives_tuples ? palloc0(BATCH_ROWS * sizeof(HeapTupleData)) : NULL;
	compile_expressions(source, node, outputs, parent);
	return source;
}

/*
 * Rescanning a node is what tells the SubPlanStates in its list that their hash tables are stale.
 */
void
scan_source_attach(ScanSource *source, PlanState *node)
{
	node->subPlan = list_concat(node->subPlan, source->subplans);
	if (source->subquery)
		scan_source_attach(source->subquery, subquery_of(node));
}

void
scan_source_add_filter(ScanSource *source, PlanState *node, int column, KeyFilter *filter)
{
	Var *key = as_column((Node *) list_nth_node(TargetEntry, node->plan->targetlist, column)->expr);
	BatchNode *child = is_batch_node(node) ? (BatchNode *) node : NULL;

	if (key == NULL)
		return;
	sieve_add_key_filter(source->sieve, key->varattno - 1, filter);

	/* Further down, it could meet rows that a security barrier hides, or spare them a SubPlan. */
	if (!filter->is_leakproof || contain_subplans((Node *) node->plan->qual))
		return;
	if (source->subquery)
		scan_source_add_filter(source->subquery, subquery_of(node), key->varattno - 1, filter);
	else if (child && child->accept_filter)
		child->accept_filter(child, key->varattno - 1, filter);
}

bool
scan_source_can_fail(const ScanSource *source)
{
	return source->heap == NULL || !batch_expr_is_harmless(source->outputs) ||
		   sieve_can_fail(source->sieve);
}

/*
 * No other participant can work on a batch's rows.  The few that pass a filter often lie together,
 * as a year's days do, and each may have a long loop above it.  So a batch of a shared scan stays a
 * small part either of the rows that have passed or of those scanned.
 */
static int
fair_batch_size(const ScanSource *source, int max_rows)
{
	int64 fair = Max(source->rows_passed / 4, source->rows_scanned / 512);

	return (int) Min(Max(fair, MIN_SHARED_ROWS), max_rows);
}

/* Returns the node's next scan tuples, of which a heap's are not yet deformed, or NULL. */
static Batch *
read_tuples(ScanSource *source, PlanState *node, int max_rows)
{
	if (source->subquery)
		return scan_source_next(source->subquery, subquery_of(node), max_rows);
	if (node->plan->parallel_aware && (source->index || source->heap))
		max_rows = fair_batch_size(source, max_rows);
	if (source->index)
		return index_reader_advance(source->index, (IndexOnlyScanState *) node, max_rows) > 0 ?
				   source->scanned :
				   NULL;
	if (source->heap == NULL)
		return ((BatchNode *) node)->next_batch((BatchNode *) node, max_rows);

	source->scanned->nrows = heap_reader_advance(source->heap, (ScanState *) node, max_rows);
	deformer_start(source->deformer, scan_type_of(node), source->heap->tuples);
	return source->scanned->nrows > 0 ? source->scanned : NULL;
}

static Batch *
keep_passing_rows(ScanSource *source, PlanState *node, Batch *batch)
{
	Selection *passed = &source->selection;
	int removed = sieve_apply(source->sieve, batch, passed);

	InstrCountFiltered1(node, removed);
	source->rows_scanned += batch->nrows;
	source->rows_passed += passed->count;
	if (passed->count == batch->nrows)
		return batch;

	for (int c = -1; (c = bms_next_member(source->output_columns, c)) >= 0;)
		column_gather(source->scanned->columns[c], batch->columns[c], passed->rows, passed->count);
	source->scanned->nrows = passed->count;
	return source->scanned;
}

/* Applies the target list to the next slice of the rows that passed.  False if none is left. */
static bool
project_slice(ScanSource *source)
{
	Batch *slice;

	do
	{
		slice = slicer_next(source->passed);
		source->projected->nrows = slice ? slice->nrows : 0;
		if (slice == NULL)
			return false;

		select_all(&source->selection, slice->nrows);
		slicer_begin_computing(source->passed);
		batch_expr_eval_all(source->outputs, slice, &source->selection, source->projected->columns);
	} while (!slicer_end_computing(source->passed));
	return true;
}

static void
list_passing_tuples(ScanSource *source)
{
	const Selection *passed = &source->selection;

	for (int i = 0; i < passed->count; i++)
	{
		source->tuples[i].t_data = source->heap->tuples[passed->rows[i]];
		source->tuples[i].t_len = source->heap->lengths[passed->rows[i]];
		source->projected->columns[0].values[i] = PointerGetDatum(&source->tuples[i]);
	}
	source->projected->nrows = passed->count;
}

static void
drop_batch(ScanSource *source)
{
	slicer_start(source->passed, NULL);
	if (source->heap)
		heap_reader_release(source->heap);
	if (source->index)
		index_reader_release(source->index);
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
		Batch *batch = read_tuples(source, node, max_rows);

		ended = batch == NULL;
		if (!ended)
			batch = keep_passing_rows(source, node, batch);
		if (!ended && source->tuples)
			list_passing_tuples(source);
		else
		{
			slicer_start(source->passed, batch);
			project_slice(source);
		}
	}
	if (ended)
		drop_batch(source);

	if (node->instrument)
		InstrStopNode(node->instrument, source->projected->nrows);
	return ended ? NULL : source->projected;
}

void
scan_source_reset(ScanSource *source)
{
	drop_batch(source);
	source->rows_scanned = source->rows_passed = 0;
	sieve_rescan(source->sieve);
	batch_expr_rescan(source->outputs);
	if (source->subquery)
		scan_source_reset(source->subquery);
}
