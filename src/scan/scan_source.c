/*
 * scan_source.c
 *	  Takes a node's scan tuples as columns, and applies its qual and target list to them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"

#include "batch/slicer.h"
#include "scan/batch_node.h"
#include "scan/index_reader.h"
#include "scan/keyed_scan.h"
#include "scan/scan_source.h"
#include "scan/starting_user.h"

/* About a page's rows. */
#define MIN_SHARED_ROWS 64

struct ScanSource
{
	List *signature; /* of the nodes that it serves */

	/* At most one of these is set.  A BatchNode needs neither. */
	HeapReader *heap; /* from the first read on */
	ScanSource *subquery;

	Deformer *deformer; /* of the heap's tuples */
	Sieve *sieve;
	List *subplans; /* SubPlanStates of its conditions */
	Selection selection;
	int64 rows_scanned; /* by this participant */
	int64 rows_passed;

	Batch *scanned;
	Bitmapset *scanned_columns;
	bool has_identity; /* as the last two columns */
	bool has_arrays;
	Bitmapset *output_columns; /* of the scanned ones */
	Slicer *passed;			   /* the scanned rows that passed the sieve */
	BatchExpr *outputs;
	Batch *projected;
	HeapTupleData *tuples; /* if these are given in place of the outputs */

	/* If a node is read by keys, one of the stand-ins does so, with a reader. */
	PlanState *parent;
	Oid user;	   /* who started the plan */
	List *filters; /* SentFilter */
	bool has_chosen;
	MemoryContext choice_context;
	List *stand_ins;
	ScanSource *stand_in;
	KeyedReader *reader;
	TupleDesc row_type;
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

List *
with_identity_as_columns(List *outputs, int natts)
{
	List *result = NIL;

	foreach_ptr(Var, output, outputs)
	{
		if (IsA(output, Var) && (output->varattno == SelfItemPointerAttributeNumber ||
								 output->varattno == TableOidAttributeNumber))
		{
			output = copyObject(output);
			output->varattno =
				(AttrNumber) (natts + (output->varattno == TableOidAttributeNumber ? 2 : 1));
		}
		result = lappend(result, output);
	}
	return result;
}

static void
fill_identities(ScanSource *source, Relation table)
{
	Batch *batch = source->scanned;
	Column tids = batch->columns[batch->ncolumns - 2];
	Column tables = batch->columns[batch->ncolumns - 1];

	for (int row = 0; row < batch->nrows && tids.values; row++)
	{
		tids.values[row] = PointerGetDatum(&source->heap->tids[row]);
		tids.nulls[row] = false;
	}
	if (tables.values)
		column_fill(tables, batch->nrows,
					sign_extend(ObjectIdGetDatum(RelationGetRelid(table)), sizeof(Oid)), false);
}

/* A SubPlan may hide a volatile function, and an output may be computed twice. */
bool
scan_source_supports_expressions(const Plan *plan)
{
	Node *exprs = (Node *) list_make2(
		with_identity_as_columns(get_tlist_exprs(plan->targetlist, true), 0), plan->qual);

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

static ScanSource *
create_source(TupleDesc row_type, List *outputs, List *conditions, bool reads_tuples,
			  PlanState *parent)
{
	ScanSource *source = palloc0(sizeof(ScanSource));
	Bitmapset *columns = referenced_columns((Node *) list_make2(outputs, conditions));
	bool has_identity = bms_next_member(columns, row_type->natts - 1) >= 0;
	int ncolumns = row_type->natts + (has_identity ? 2 : 0);
	int nsubplans = list_length(parent->subPlan);
	Evaluator *evaluator;

	source->parent = parent;
	source->user = GetUserId();
	source->scanned = batch_create_view(ncolumns);
	source->scanned_columns = columns;
	source->has_identity = has_identity;
	source->deformer = reads_tuples ? deformer_create(source->scanned) : NULL;

	source->output_columns = referenced_columns((Node *) outputs);
	source->sieve = sieve_create(
		source->deformer,
		bms_del_member(bms_del_member(bms_copy(source->output_columns), row_type->natts),
					   row_type->natts + 1));
	source->passed = slicer_create(ncolumns, NULL);
	source->projected = batch_create_view(list_length(outputs));

	evaluator = evaluator_create(parent, row_type, 1, source->passed->values);
	foreach_ptr(Expr, condition, conditions)
		sieve_add_condition(source->sieve, evaluator, condition);
	source->outputs = batch_expr_compile_all(evaluator, outputs, NULL);

	/* They belong to the nodes: see scan_source_attach(). */
	source->subplans = list_copy_tail(parent->subPlan, nsubplans);
	parent->subPlan = list_truncate(parent->subPlan, nsubplans);
	return source;
}

ScanSource *
scan_source_create(PlanState *node, PlanState *parent, bool gives_tuples)
{
	List *outputs = with_identity_as_columns(get_tlist_exprs(node->plan->targetlist, true),
											 scan_type_of(node)->natts);
	ScanSource *source =
		create_source(scan_type_of(node), gives_tuples ? NIL : outputs, node->plan->qual,
					  !subquery_of(node) && !is_batch_node(node), parent);

	source->signature = signature_of(node);
	if (subquery_of(node))
		source->subquery = scan_source_create(subquery_of(node), parent, false);
	if (gives_tuples)
	{
		source->projected = batch_create(1);
		source->tuples = palloc0(BATCH_ROWS * sizeof(HeapTupleData));
	}
	return source;
}

/* Stand-ins that are alike are made once, since each has arrays of its own. */
static ScanSource *
find_stand_in(ScanSource *source, const KeyedScan *keyed)
{
	List *signature =
		list_make3(keyed->outputs, keyed->conditions, makeInteger(keyed->row_type->natts));
	ScanSource *stand_in;

	foreach_ptr(ScanSource, known, source->stand_ins)
	{
		if (equal(known->signature, signature))
			return known;
	}

	MemoryContextSwitchTo(GetMemoryChunkContext(source));
	signature = copyObject(signature);
	stand_in = create_source(CreateTupleDescCopy(keyed->row_type), linitial(signature),
							 lsecond(signature), true, source->parent);
	stand_in->signature = signature;
	foreach_ptr(SentFilter, sent, source->filters)
		sieve_add_key_filter(stand_in->sieve,
							 as_column(list_nth(keyed->outputs, sent->column))->varattno - 1,
							 sent->filter);
	source->stand_ins = lappend(source->stand_ins, stand_in);
	return stand_in;
}

static void
choose_way(ScanSource *source, PlanState *node)
{
	MemoryContext caller = MemoryContextSwitchTo(source->choice_context);
	KeyedScan keyed;

	source->has_chosen = true;
	if (keyed_scan_choose(node, source->filters, source->user, &keyed))
	{
		Oid reader = switch_user(source->user);

		source->stand_in = find_stand_in(source, &keyed);
		switch_user(reader);
		source->stand_in->reader = keyed.reader;
		source->stand_in->row_type = keyed.row_type;
	}
	MemoryContextSwitchTo(caller);
}

static void
remember_filter(ScanSource *source, PlanState *node, int column, KeyFilter *filter)
{
	SentFilter *sent;

	if (filter->source)
		keyed_scan_enroll(node, &source->filters, filter->source);
	if (filter->source && source->choice_context == NULL)
		source->choice_context =
			AllocSetContextCreate(CurrentMemoryContext, "skewsalt choice", ALLOCSET_DEFAULT_SIZES);
	foreach_ptr(SentFilter, known, source->filters)
	{
		if (known->column == column && known->filter == filter)
			return;
	}
	sent = palloc_copy((SentFilter){column, filter});
	source->filters = lappend(source->filters, sent);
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

	if (key == NULL || key->varattno <= 0)
		return;
	sieve_add_key_filter(source->sieve, key->varattno - 1, filter);
	if (((ScanState *) node)->ss_currentRelation && child == NULL)
		remember_filter(source, node, column, filter);
	else if (filter->source)
		filter->source->wants_one_row = false; /* the first that a scan finds may not get here */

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
	return source->deformer == NULL || !batch_expr_is_harmless(source->outputs) ||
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

/* A node that is never run, or is always read by a stand-in, does without them. */
static void
create_arrays(ScanSource *source)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(source));

	for (int c = -1; (c = bms_next_member(source->scanned_columns, c)) >= 0;)
		source->scanned->columns[c] = column_create();
	if (source->deformer)
	{
		source->heap = heap_reader_create();
		source->heap->tids =
			source->has_identity ? palloc(BATCH_ROWS * sizeof(ItemPointerData)) : NULL;
	}
	source->has_arrays = true;
	MemoryContextSwitchTo(caller);
}

/* Returns the node's next scan tuples, of which a heap's are not yet deformed, or NULL. */
static Batch *
read_tuples(ScanSource *source, PlanState *node, int max_rows)
{
	if (!source->has_arrays)
		create_arrays(source);
	if (source->subquery)
		return scan_source_next(source->subquery, subquery_of(node), max_rows);
	if (source->heap == NULL)
		return ((BatchNode *) node)->next_batch((BatchNode *) node, max_rows);
	if (node->plan->parallel_aware)
		max_rows = fair_batch_size(source, max_rows);

	if (source->reader)
		source->scanned->nrows = keyed_reader_advance(source->reader, source->heap, max_rows);
	else if (IsA(node, IndexOnlyScanState))
		source->scanned->nrows =
			index_reader_advance(source->heap, (IndexOnlyScanState *) node, max_rows);
	else
		source->scanned->nrows = heap_reader_advance(source->heap, (ScanState *) node, max_rows);
	deformer_start(source->deformer, source->reader ? source->row_type : scan_type_of(node),
				   source->heap->tuples);
	if (source->heap->tids)
		fill_identities(source, ((ScanState *) node)->ss_currentRelation);
	return source->scanned->nrows > 0 ? source->scanned : NULL;
}

static Batch *
keep_passing_rows(ScanSource *source, PlanState *node, Batch *batch)
{
	Selection *passed = &source->selection;
	int removed = sieve_apply(source->sieve, batch, passed);

	InstrCountFiltered1(node, removed);

	/* For profile(), what key filters took.  EXPLAIN shows every counter of an Index Only Scan. */
	if (!IsA(node, IndexOnlyScanState))
		InstrCountTuples2(node, batch->nrows - passed->count - removed);
	else if (node->state->es_instrument == PROFILE_INSTRUMENTS)
		InstrCountFiltered1(node, batch->nrows - passed->count - removed);
	if (source->reader)
		keyed_reader_note_passed(source->reader, passed);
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
}

static void
forget_way(ScanSource *source)
{
	if (source->stand_in)
	{
		keyed_reader_end(source->stand_in->reader);
		scan_source_reset(source->stand_in);
	}
	if (source->has_chosen)
		MemoryContextReset(source->choice_context);
	source->stand_in = NULL;
	source->has_chosen = false;
}

static Batch *
next_rows(ScanSource *source, PlanState *node, int max_rows)
{
	bool ended = false;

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
	return ended ? NULL : source->projected;
}

Batch *
scan_source_next(ScanSource *source, PlanState *node, int max_rows)
{
	Batch *batch;

	if (node->chgParam != NULL)
		ExecReScan(node);
	if (node->instrument)
		InstrStartNode(node->instrument);

	if (source->choice_context && !source->has_chosen)
		choose_way(source, node);
	batch = next_rows(source->stand_in ? source->stand_in : source, node, max_rows);
	if (batch == NULL)
		forget_way(source);

	if (node->instrument)
		InstrStopNode(node->instrument, batch ? batch->nrows : 0);
	return batch;
}

void
scan_source_reset(ScanSource *source)
{
	drop_batch(source);
	forget_way(source);
	source->rows_scanned = source->rows_passed = 0;
	sieve_rescan(source->sieve);
	batch_expr_rescan(source->outputs);
	if (source->subquery)
		scan_source_reset(source->subquery);
}
