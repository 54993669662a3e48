/*
 * way.c
 *	  A plan of core's that can be stopped between any two rows that it reads.
 *
 * A scan whose filter rejects every row does not return to its parent, so the filter is the only
 * place in which to meet it.  We put a Watch in the place of each filter.  It counts the rejected
 * rows, and to stop the scan it passes one, which our wrapper around the scan then drops.
 *
 * From then on each scan pretends to be at its end, and each join rejects its rows, lest an outer
 * join take that end for want of a match.  So the plan returns, having invented no row.
 *
 * Most nodes remember that end, so a stop is final.  But where only loops and Appends lie above the
 * scan, it is a pause: we note their places, let them enter no child, and later put them back.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_am.h"
#include "common/int.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "compat.h"
#include "earlystop/early_stop_plan.h"
#include "earlystop/way.h"
#include "scan/starting_user.h"
#include "subquery/subquery_plan.h"

/* The meter's price for a buffer allows for the rows in it, which we count ourselves. */
#define BUFFER_WEIGHT 0.5

typedef struct Watch
{
	ExprState expr;
	ExprState *filter; /* may be NULL */
	Way *way;
	Cost reject_cost;
	bool can_pause;

	/* Of a scan or a join. */
	Cost row_cost;
	ExecProcNodeMtd next_row;
	bool is_in_wrapper; /* a SaltedLookup calls the filter by itself */
	bool passed_reject;
	ProjectionInfo *projection;
	ExprStateEvalFunc project;
} Watch;

/* A node with only loops and Appends above it, and all that a pause changes in it. */
typedef struct Place
{
	PlanState *node;
	ExecProcNodeMtd next_row;
	Bitmapset *changed_params; /* a rescan must wait, or we would undo it */
	int child;
	bool needs_outer_row;
} Place;

static TupleTableSlot *
give_no_row(PlanState *node)
{
	return NULL;
}

static pg_noinline void
pause_way(Way *way)
{
	foreach_ptr(Place, place, way->places)
	{
		place->next_row = place->node->ExecProcNode;
		place->node->ExecProcNode = give_no_row;
		place->changed_params = place->node->chgParam;
		place->node->chgParam = NULL;
		if (IsA(place->node, AppendState))
			place->child = ((AppendState *) place->node)->as_whichplan;
		if (IsA(place->node, NestLoopState))
			place->needs_outer_row = ((NestLoopState *) place->node)->nl_NeedNewOuter;
	}
	way->is_stopped = way->is_paused = true;
}

void
way_resume(Way *way)
{
	foreach_ptr(Place, place, way->places)
	{
		place->node->ExecProcNode = place->next_row;
		place->node->chgParam = place->changed_params;
		if (IsA(place->node, AppendState))
			((AppendState *) place->node)->as_whichplan = place->child;
		if (IsA(place->node, NestLoopState))
			((NestLoopState *) place->node)->nl_NeedNewOuter = place->needs_outer_row;
	}
	way->is_stopped = way->is_paused = false;
}

/* The buffers of the first interval go uncounted, which spares a short run the meter. */
static pg_noinline void
end_interval(Way *way, bool can_pause)
{
	if (way->counts_buffers)
		work_meter_stop(&way->meter);
	way->spent_on_rows += way->interval - way->until_check;
	way->spent = way->spent_on_rows + BUFFER_WEIGHT * way->meter.buffers;
	way->until_check = way->interval;
	way->is_stopped = !can_pause && way->should_stop(way);
	way->counts_buffers = true;
	work_meter_start(&way->meter);
}

/* Returns false if the way is stopped. */
static inline bool
count_row(const Watch *watch, Cost cost)
{
	Way *way = watch->way;

	if (way->is_stopped)
		return false;
	if ((way->until_check -= cost) <= 0)
		end_interval(way, watch->can_pause);
	if (watch->can_pause && way->spent >= way->allowance)
		pause_way(way);
	return !way->is_stopped;
}

/*
 * The rows to come should need buffers as those so far did.  A way that has outgrown its size
 * should go on for as long again as it has overrun.  The wanted rows may come in clusters, so after
 * a long gap they are expected to be as far apart as that.
 */
Cost
way_work_left(Way *way, double wanted)
{
	double rows = (double) way->rows;
	Cost left = way->spent > 0 ? fabs(way->size / way->spent_on_rows - 1) * way->spent : way->size;

	if (way->rows != way->rows_seen)
		way->last_row_at = way->spent;
	way->rows_seen = way->rows;
	if (rows == 0 || rows >= wanted)
		return left;
	return Min(left, (wanted - rows) * Max(way->spent / rows, way->spent - way->last_row_at));
}

static Datum
project_nothing(ExprState *state, ExprContext *context, bool *is_null)
{
	return (Datum) 0;
}

static Datum
run_filter(ExprState *state, ExprContext *context, bool *is_null)
{
	Watch *watch = (Watch *) state;

	*is_null = false;
	if (!watch->way->is_stopped &&
		(watch->filter == NULL || DatumGetBool(ExecEvalExpr(watch->filter, context, is_null))))
		return BoolGetDatum(true);
	if (count_row(watch, watch->reject_cost) || !watch->is_in_wrapper)
		return BoolGetDatum(false);

	/* The scan's columns must not be computed for a row that its filter guards them from. */
	watch->passed_reject = true;
	if (watch->projection)
	{
		watch->project = watch->projection->pi_state.evalfunc;
		watch->projection->pi_state.evalfunc = project_nothing;
	}
	return BoolGetDatum(true);
}

static TupleTableSlot *
run_node(PlanState *node)
{
	Watch *watch = (Watch *) node->ps_ExprContext->ecxt_aggvalues;
	TupleTableSlot *slot;

	if (!count_row(watch, watch->row_cost))
		return NULL;
	watch->is_in_wrapper = true;
	slot = watch->next_row(node);
	watch->is_in_wrapper = false;
	if (likely(!watch->passed_reject))
		return slot;

	watch->passed_reject = false;
	if (watch->projection)
	{
		watch->projection->pi_state.evalfunc = watch->project;
		ExecClearTuple(slot);
	}
	return NULL;
}

static Watch *
make_watch(Way *way, ExprState *filter, Cost reject_cost)
{
	Watch *watch = palloc(sizeof(Watch));

	way->can_stop = true;
	*watch =
		(Watch){.expr = {.type = T_ExprState, .flags = EEO_FLAG_IS_QUAL, .evalfunc = run_filter},
				.filter = filter,
				.way = way,
				.reject_cost = reject_cost,
				.can_pause = way->can_pause};
	return watch;
}

/* The wrapper finds its Watch in a field that only aggregates and windows use. */
static Watch *
wrap_node(Way *way, PlanState *node, Cost row_cost)
{
	Watch *watch = make_watch(way, node->qual, row_cost);

	watch->row_cost = row_cost + way->consumer_cost;
	watch->next_row = node->ExecProcNodeReal;
	watch->projection = node->ps_ProjInfo;
	node->ExecProcNodeReal = run_node;
	node->ps_ExprContext->ecxt_aggvalues = (Datum *) watch;
	return watch;
}

static void
watch_scan(Way *way, PlanState *scan, Cost row_cost)
{
	Watch *watch = wrap_node(way, scan, row_cost);

	if (scan->qual)
		scan->qual = &watch->expr;
}

/* A join may make many rows of the few that it reads, so those that are consumed count too. */
static void
watch_join(Way *way, JoinState *join)
{
	if (way->consumer_cost > 0)
		wrap_node(way, &join->ps, 0);
	way->consumer_cost = 0;
	if (join->joinqual)
		join->joinqual = &make_watch(way, join->joinqual, FETCHED_ROW_COST)->expr;
	if (IS_OUTER_JOIN(join->jointype))
		join->ps.qual = &make_watch(way, join->ps.qual, FETCHED_ROW_COST)->expr;
}

static bool
has_methods(const PlanState *node, const CustomScanMethods *methods)
{
	return IsA(node, CustomScanState) && ((const CustomScan *) node->plan)->methods == methods;
}

/* It runs its scans elsewhere, or by other means, and may keep what they have given. */
static bool
is_closed(const PlanState *node)
{
	if (IsA(node, CustomScanState))
		return !has_methods(node, &salted_lookup_scan_methods) &&
			   !has_methods(node, &salted_feed_scan_methods);
	return IsA(node, GatherState) || IsA(node, GatherMergeState);
}

/* Unlike core's walker, this leaves out subplans, which others may share. */
static void
visit_inputs(Way *way, PlanState *node, void (*visit)(Way *, PlanState *, const PlanState *))
{
	check_stack_depth();
	if (outerPlanState(node))
		visit(way, outerPlanState(node), node);
	if (innerPlanState(node))
		visit(way, innerPlanState(node), node);
	for (int i = 0; IsA(node, AppendState) && i < ((AppendState *) node)->as_nplans; i++)
		visit(way, ((AppendState *) node)->appendplans[i], node);
	for (int i = 0; IsA(node, MergeAppendState) && i < ((MergeAppendState *) node)->ms_nplans; i++)
		visit(way, ((MergeAppendState *) node)->mergeplans[i], node);
	if (IsA(node, CustomScanState) && ((CustomScanState *) node)->custom_ps)
		visit(way, linitial(((CustomScanState *) node)->custom_ps), node);
}

static void
watch_index_scan(Way *way, PlanState *scan, Relation index, Cost row_cost)
{
	watch_scan(way, scan, row_cost);
	way->repeats_order &= index && index->rd_rel->relam == BTREE_AM_OID;
}

static void
watch_node(Way *way, PlanState *node, const PlanState *parent)
{
	bool could_pause = way->can_pause;
	Cost consumer_cost = way->consumer_cost;

	if (could_pause)
		way->places = lappend(way->places, palloc_copy((Place){node}));
	switch (nodeTag(node))
	{
		case T_IndexScanState:
			watch_index_scan(way, node, ((IndexScanState *) node)->iss_RelationDesc,
							 INDEXED_ROW_COST);
			return;
		case T_IndexOnlyScanState:
			watch_index_scan(way, node, ((IndexOnlyScanState *) node)->ioss_RelationDesc,
							 FETCHED_ROW_COST);
			return;
		case T_SeqScanState:
			watch_scan(way, node, FETCHED_ROW_COST);
			if (parent && has_methods(parent, &salted_lookup_scan_methods))
				way->has_lookup = true;
			else
				way->least_cost += node->plan->total_cost;
			return;
		case T_BitmapHeapScanState:
			watch_scan(way, node, INDEXED_ROW_COST);
			way->least_cost += node->plan->startup_cost;
			return;
		case T_AppendState:
		case T_MemoizeState:
		case T_MergeAppendState:
		case T_MergeJoinState:
		case T_NestLoopState:
		case T_ResultState:
			break;
		case T_GroupState:
		case T_IncrementalSortState:
		case T_MaterialState:
		case T_SortState:
		case T_UniqueState:
			way->consumer_cost = CONSUMED_ROW_COST;
			break;
		case T_AggState:
		case T_HashState:
			way->consumer_cost = CONSUMED_ROW_COST;
			/* FALLTHROUGH */
		default:
			way->repeats_order = false;
	}

	way->can_pause &= IsA(node, NestLoopState) || IsA(node, AppendState) || IsA(node, ResultState);
	if (IsA(node, NestLoopState) || IsA(node, HashJoinState) || IsA(node, MergeJoinState))
		watch_join(way, (JoinState *) node);
	if (is_closed(node))
		way->least_cost += node->plan->total_cost + way->consumer_cost * node->plan->plan_rows;
	else
		visit_inputs(way, node, watch_node);
	way->can_pause = could_pause;
	way->consumer_cost = consumer_cost;
}

void
way_forget_work(Way *way)
{
	way->spent = way->spent_on_rows = way->allowance = way->meter.buffers = 0;
	way->rows = way->rows_seen = 0;
	way->until_check = way->interval;
}

void
way_init(Way *way, PlanState *filled_sort)
{
	way->until_check = way->interval;
	way->repeats_order = true;
	way->consumer_cost = filled_sort ? CONSUMED_ROW_COST : 0;
	watch_node(way, filled_sort ? outerPlanState(filled_sort) : way->top, NULL);
}

/* A node keeps what it has stored unless a parameter changes, so we name one that none reads. */
static void
mark_changed(Way *way, PlanState *node, const PlanState *parent)
{
	node->chgParam = bms_add_member(bms_add_members(node->chgParam, node->plan->extParam),
									list_length(node->state->es_plannedstmt->paramExecTypes));
	if (!is_closed(node) && !IsA(node, BitmapHeapScanState))
		visit_inputs(way, node, mark_changed);
}

void
way_restart(Way *way)
{
	mark_changed(way, way->top, NULL);
	ExecReScan(way->top);
	way->is_stopped = false;
}

static int64
value_of_term(RowBound *bound, CustomScanState *node, int position, int64 if_null)
{
	Expr *term = list_nth(((CustomScan *) node->ss.ps.plan)->custom_exprs, position);
	bool is_null;
	Datum value;

	if (term == NULL)
		return if_null;
	if (IsA(term, Const))
		return ((Const *) term)->constisnull ? if_null :
											   DatumGetInt64(((Const *) term)->constvalue);

	/* The caller may be a filter, whose memory lasts for one row. */
	if (bound->terms[position] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);
		Oid reader = switch_user(bound->user);

		bound->terms[position] = ExecInitExpr(term, &node->ss.ps);
		switch_user(reader);
		MemoryContextSwitchTo(caller);
	}
	value = ExecEvalExprSwitchContext(bound->terms[position], node->ss.ps.ps_ExprContext, &is_null);
	return is_null ? if_null : DatumGetInt64(value);
}

int64
current_bound(RowBound *bound, CustomScanState *node)
{
	int64 count = value_of_term(bound, node, 0, NO_BOUND);
	int64 sum;

	if (count < 0 || pg_add_s64_overflow(count, value_of_term(bound, node, 1, 0), &sum))
		return NO_BOUND;
	return sum;
}
