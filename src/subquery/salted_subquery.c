/*
 * salted_subquery.c
 *	  Stands in for a correlated subquery, so that each key is answered once.
 *
 * Core runs a correlated subquery again for every outer row.  Under skew the key that is asked for
 * most often is also the dearest to answer, so the time is quadratic.  This node sits at the top of
 * the subquery's plan, where each rescan is one call.  A call goes through these steps:
 *
 * 1. Look in the cache.  A hit replays the stored rows, and that is all.
 * 2. Choose the method.  An aggregate or a top N has a second plan, for all keys at once.  It runs
 *	  when the misses, with the one at hand, would have cost as much as it should.  Whichever method
 *	  would have been better, about half the work at most is wasted.
 * 3. Get the rows from core's plan or from the groups, and record them as they pass.
 *
 * What lies around the aggregates, and HAVING, is evaluated only when a key is asked for, so it
 * raises no error for any other.  For a key without a group, it is evaluated over a row of NULLs.
 * The caller still applies the sublink's own rules, such as the error for a second row.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"

#include "runtime/settings_watch.h"
#include "scan/work_meter.h"
#include "subquery/answer_cache.h"
#include "subquery/proxy.h"

/* Under skewsalt.force, enough for a test to see both methods. */
#define FORCED_MISSES 2

typedef enum CallState
{
	CALL_NEW,
	CALL_REPLAYING,
	CALL_READING,  /* from core's plan */
	CALL_FETCHING, /* from the groups */
	CALL_DONE,
} CallState;

typedef struct SaltedSubquery
{
	Proxy base;
	SubqueryPlan plan;
	Bitmapset *key_ids;
	AnswerCache *cache;

	/* Of the plan for groups, if there is one. */
	ExprState *matches;
	ExprState *doubt;
	ExprState *having;
	ExprState *is_hot;
	ProjectionInfo *outputs;

	SettingsWatch settings;
	bool cache_is_stale;
	bool groups_are_stale; /* for good, as core's nodes in their plan keep what they have read */

	CallState call;
	const Answer *answer;
	Size replayed_bytes;
	TupleTableSlot *replay_slot;

	Cost latest_cost; /* of core's plan */
	WorkMeter meter;

	uint64 hits;
	uint64 ngroups;
} SaltedSubquery;

static void
set_places(Proxy *node, const Batch *batch, IndexEntries *entries)
{
	int order = ((SaltedSubquery *) node)->plan.groups.order;

	for (int row = 0; row < batch->nrows && order > 0; row++)
		entries->places[row] = DatumGetInt64(batch->columns[order - 1].values[row]);
}

static ExprState *
compile_condition(Expr *condition)
{
	return condition ? ExecInitQual(list_make1(condition), NULL) : NULL;
}

static void
begin_subquery(CustomScanState *state, EState *estate, int eflags)
{
	SaltedSubquery *node = (SaltedSubquery *) state;
	const GroupsPlan *groups = &node->plan.groups;
	PlanState *ps = &state->ss.ps;
	Size cache_memory = get_hash_memory_limit() / (innerPlan(ps->plan) ? 4 : 1);

	node->plan = load_plan(SubqueryPlan, ps->plan);
	outerPlanState(node) = ExecInitNode(outerPlan(ps->plan), estate, eflags);
	proxy_begin(&node->base, groups->matches);
	node->key_ids = pull_paramids((Expr *) node->plan.keys);
	node->cache = answer_cache_create(node->plan.keys, cache_memory);
	node->replay_slot = proxy_slot_for(outerPlanState(node));
	work_meter_init(&node->meter, outerPlanState(node));
	if (innerPlan(ps->plan) == NULL)
		return;

	innerPlanState(node) = proxy_open_input(&node->base, innerPlan(ps->plan), node->base.row_values,
											eflags & ~EXEC_FLAG_REWIND);
	node->base.arrange = set_places;
	node->base.kept_columns = node->base.input->ncolumns;
	node->base.index_memory -= cache_memory;
	node->matches = ExecInitQual(groups->matches, NULL);
	node->doubt = compile_condition(groups->doubt);
	node->having = compile_condition(groups->having);
	node->is_hot = compile_condition(node->plan.is_hot);
	node->outputs = ExecBuildProjectionInfo(groups->outputs, ps->ps_ExprContext,
											ps->ps_ResultTupleSlot, NULL, NULL);
}

static bool
reads_unfinished_cte(PlanState *node, void *unused)
{
	const CteScanState *scan = (CteScanState *) node;

	if (IsA(node, CteScanState))
		return !scan->leader->eof_cte || scan->cteplanstate->chgParam != NULL;
	return planstate_tree_walker(node, reads_unfinished_cte, NULL);
}

static bool
should_compute_groups(SaltedSubquery *node)
{
	const SubqueryPlan *plan = &node->plan;
	Cost next_cost = Max(node->latest_cost, plan->first_miss_cost);

	if (plan->awaits_ctes && reads_unfinished_cte(innerPlanState(node), NULL))
		return false;
	if (plan->forced)
		return node->base.scans >= FORCED_MISSES * (node->base.nindexes + 1);
	return node->base.spent + next_cost >= plan->all_groups_cost ||
		   (node->is_hot && ExecQualAndReset(node->is_hot, node->base.css.ss.ps.ps_ExprContext));
}

/* Leaves the key's next row among the groups in the slot, if it has one. */
static bool
fetch_group(SaltedSubquery *node)
{
	while (key_index_next_row(node->base.index, node->base.slot))
	{
		if (ExecQualAndReset(node->matches, node->base.css.ss.ps.ps_ExprContext))
			return true;
	}
	return false;
}

static bool
groups_can_answer(SaltedSubquery *node)
{
	Proxy *base = &node->base;
	ExprContext *context = base->css.ss.ps.ps_ExprContext;

	if (innerPlanState(node) == NULL || node->groups_are_stale)
		return false;
	if (base->index == NULL)
	{
		if (!obtain_index(base, should_compute_groups(node)))
			return false;
		node->ngroups += base->summary.count;
	}
	context->ecxt_scantuple = base->slot;
	if (node->doubt && seek_key(base))
	{
		while (fetch_group(node))
		{
			if (ExecQual(node->doubt, context))
				return false;
		}
	}
	return true;
}

static TupleTableSlot *
project_group(SaltedSubquery *node)
{
	return ExecQual(node->having, node->outputs->pi_exprContext) ? ExecProject(node->outputs) :
																   NULL;
}

/* next is the state in which to get another row, if the reader may want one. */
static TupleTableSlot *
record_row(SaltedSubquery *node, TupleTableSlot *slot, CallState next)
{
	if (!TupIsNull(slot))
		answer_cache_add_row(node->cache, slot);
	node->call = TupIsNull(slot) || node->plan.use == USE_FIRST_ROW ? CALL_DONE : next;
	if (node->call == CALL_DONE)
		answer_cache_end(node->cache, true);
	return slot;
}

/* Returns the first row. */
static TupleTableSlot *
answer_miss(SaltedSubquery *node)
{
	TupleTableSlot *slot;

	if (groups_can_answer(node))
	{
		bool has_group = seek_key(&node->base) && fetch_group(node);

		if (!has_group)
			ExecStoreAllNullTuple(node->base.slot);
		node->base.lookups++;
		answer_cache_begin(node->cache, RESCAN_COST);
		return record_row(node, project_group(node),
						  has_group && node->plan.groups.order ? CALL_FETCHING : CALL_DONE);
	}

	work_meter_start(&node->meter);
	slot = proxy_first_row(outerPlanState(node));
	work_meter_stop(&node->meter);
	node->latest_cost = RESCAN_COST + work_meter_take(&node->meter);
	node->base.scans++;
	spend_without_index(&node->base, node->latest_cost);
	answer_cache_begin(node->cache, node->latest_cost);
	return record_row(node, slot, CALL_READING);
}

/* A reader that outlasts an incomplete answer gets all the rows afresh. */
static TupleTableSlot *
replay_row(SaltedSubquery *node)
{
	MinimalTuple row = (MinimalTuple) (node->answer->rows + node->replayed_bytes);

	if (node->replayed_bytes < node->answer->rows_size)
	{
		node->replayed_bytes += MAXALIGN(row->t_len);
		return ExecStoreMinimalTuple(row, node->replay_slot, false);
	}
	if (node->answer->complete)
		return NULL;
	node->hits--;
	return answer_miss(node);
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	SaltedSubquery *node = (SaltedSubquery *) state;

	CHECK_FOR_INTERRUPTS();
	if (settings_changed(&node->settings))
	{
		node->cache_is_stale = true;
		node->groups_are_stale = node->base.nindexes > 0;
	}

	switch (node->call)
	{
		case CALL_NEW:
			if (node->cache_is_stale)
				answer_cache_clear(node->cache);
			node->cache_is_stale = false;
			node->answer = answer_cache_find(node->cache, state->ss.ps.state->es_param_exec_vals);
			if (node->answer == NULL)
				return answer_miss(node);
			node->hits++;
			node->call = CALL_REPLAYING;
			node->replayed_bytes = 0;
			return replay_row(node);
		case CALL_REPLAYING:
			return replay_row(node);
		case CALL_READING:
			return record_row(node, ExecProcNode(outerPlanState(node)), CALL_READING);
		case CALL_FETCHING:
			return record_row(node, fetch_group(node) ? project_group(node) : NULL, CALL_FETCHING);
		case CALL_DONE:
			break;
	}
	return NULL;
}

/* Core has passed the changed parameters on to both plans, which rescan when they are next read. */
static void
rescan_subquery(CustomScanState *state)
{
	SaltedSubquery *node = (SaltedSubquery *) state;
	const Plan *groups = innerPlan(state->ss.ps.plan);

	if (node->plan.use == USE_ANY_ROW)
		answer_cache_end(node->cache, false);
	node->call = CALL_NEW;

	if (bms_nonempty_difference(state->ss.ps.chgParam, node->key_ids))
		answer_cache_clear(node->cache);
	if (groups && bms_overlap(state->ss.ps.chgParam, groups->allParam))
		forget_index(&node->base);
}

static void
explain_subquery(CustomScanState *state, List *ancestors, ExplainState *es)
{
	SaltedSubquery *node = (SaltedSubquery *) state;
	uint64 misses = node->base.scans + node->base.lookups;
	const CacheCounters *cache = answer_cache_counters(node->cache);
	bool is_text = es->format == EXPLAIN_FORMAT_TEXT;

	proxy_explain_list(&node->base, "Cache Key", node->plan.keys, ancestors, es);
	if (innerPlanState(node))
		ExplainPropertyText("Fallback", "All Groups", es);
	if (!es->analyze || (is_text && misses == 0))
		return;

	ExplainPropertyUInteger("Cache Hits", NULL, node->hits, es);
	ExplainPropertyUInteger("Cache Misses", NULL, misses, es);
	if (!is_text || cache->evictions > 0 || cache->drops > 0)
	{
		ExplainPropertyUInteger("Cache Evictions", NULL, cache->evictions, es);
		ExplainPropertyUInteger("Cache Drops", NULL, cache->drops, es);
	}
	ExplainPropertyUInteger("Cache Memory", "kB", (cache->peak_memory + 1023) / 1024, es);
	ExplainPropertyText("Method", node->base.nindexes > 0 ? "All Groups" : "Each Key", es);
	if (!is_text || node->base.nindexes > 0)
	{
		ExplainPropertyUInteger("Keys Answered Singly", NULL, node->base.scans, es);
		ExplainPropertyUInteger("Groups", NULL, node->ngroups, es);
		explain_index_size(&node->base, es);
	}
}

static Node *
create_state(CustomScan *scan)
{
	return create_indexing_state(scan, sizeof(SaltedSubquery),
								 (CustomExecMethods){.BeginCustomScan = begin_subquery,
													 .ExecCustomScan = next_row,
													 .ReScanCustomScan = rescan_subquery,
													 .ExplainCustomScan = explain_subquery});
}

const CustomScanMethods salted_subquery_scan_methods = {"SaltedSubquery", create_state};
