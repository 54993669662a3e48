/*
 * salted_subquery.c
 *	  Stands in for a correlated subquery, so that each key is answered once.
 *
 * Core runs a correlated subquery again for every outer row.  Under skew the key that is asked for
 * most often is also the dearest to answer, so the time is quadratic.  This node sits at the top of
 * the subquery's plan, where each rescan is one call.  A call goes through these steps:
 *
 * 1. Look in the cache.  A hit replays the stored rows, and that is all.
 * 2. Choose the method.  A scalar aggregate has a second plan, which computes all its groups.  That
 *	  runs once the misses, with the one at hand, would have cost as much as it should.  Whichever
 *	  method would have been better, about half the work at most is wasted.
 * 3. Get the rows from core's plan or from the groups, and record them as they pass.
 *
 * The caller still applies the sublink's own rules, such as the error for a second row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "runtime/settings_watch.h"
#include "scan/work_meter.h"
#include "subquery/all_groups.h"
#include "subquery/answer_cache.h"
#include "subquery/indexing_node.h"
#include "subquery/proxy.h"

typedef enum CallState
{
	CALL_NEW,
	CALL_REPLAYING,
	CALL_READING, /* from core's plan */
	CALL_DONE,
} CallState;

typedef struct SubqueryCounters
{
	uint64 hits;
	uint64 misses;
	uint64 executions; /* the misses that core's plan answered */
	uint64 groups;
} SubqueryCounters;

typedef struct SaltedSubquery
{
	IndexingNode base;
	SubqueryPlan plan;
	Bitmapset *key_ids;
	AnswerCache *cache;
	AllGroups *groups; /* NULL if there is no plan for them */

	SettingsWatch settings;
	bool cache_is_stale;
	bool groups_are_stale; /* for good, as core's nodes in their plan keep what they have read */

	CallState call;
	const Answer *answer;
	Size replayed_bytes;
	TupleTableSlot *replay_slot;

	/* Of core's plan, since the groups were last forgotten. */
	uint64 executions;
	Cost latest_cost;
	WorkMeter meter;

	SubqueryCounters counters;
} SaltedSubquery;

static void
compute_groups(IndexingNode *base)
{
	all_groups_compute(((SaltedSubquery *) base)->groups, base->index);
}

static void
begin_subquery(CustomScanState *state, EState *estate, int eflags)
{
	SaltedSubquery *node = (SaltedSubquery *) state;
	Plan *groups_plan = innerPlan(state->ss.ps.plan);
	Size cache_memory = get_hash_memory_limit() / (groups_plan ? 4 : 1);

	proxy_begin(state, eflags);
	node->plan = load_plan(SubqueryPlan, state->ss.ps.plan);
	node->key_ids = exec_param_ids(node->plan.keys);
	node->cache = answer_cache_create(node->plan.keys, cache_memory);
	node->replay_slot = proxy_slot_for(outerPlanState(node));
	work_meter_init(&node->meter, outerPlanState(node));
	if (groups_plan)
	{
		innerPlanState(node) = ExecInitNode(groups_plan, estate, eflags & ~EXEC_FLAG_REWIND);
		node->groups = all_groups_create(&state->ss.ps, &node->plan.groups);
		node->base.fill = compute_groups;
		node->base.index_memory = get_hash_memory_limit() - cache_memory;
		node->base.indexes_rows = true;
	}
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
	const GroupsPlan *plan = &node->plan.groups;
	Cost next_cost;

	if (plan->awaits_ctes && reads_unfinished_cte(innerPlanState(node), NULL))
		return false;
	if (plan->forced_misses > 0)
		return node->executions >= (uint64) plan->forced_misses;

	next_cost = node->executions > 0 ? node->latest_cost : plan->first_miss_cost;
	next_cost = Max(next_cost, hot_miss_cost(node->groups));
	return node->base.spent + next_cost >= plan->all_groups_cost;
}

static bool
answers_from_groups(SaltedSubquery *node)
{
	if (node->groups == NULL || node->groups_are_stale)
		return false;
	if (node->base.index == NULL && obtain_index(&node->base, should_compute_groups(node)))
		node->counters.groups += node->base.summary.count;
	return node->base.index != NULL;
}

static TupleTableSlot *
record_row(SaltedSubquery *node, TupleTableSlot *slot, bool is_last)
{
	if (!TupIsNull(slot))
		answer_cache_add_row(node->cache, slot);
	node->call = TupIsNull(slot) || is_last ? CALL_DONE : CALL_READING;
	if (node->call == CALL_DONE)
		answer_cache_end(node->cache, true);
	return slot;
}

/* Returns the first row. */
static TupleTableSlot *
answer_miss(SaltedSubquery *node)
{
	bool from_groups = answers_from_groups(node);
	Cost cost = RESCAN_COST;
	TupleTableSlot *slot;

	node->counters.misses++;
	if (from_groups)
		slot = all_groups_answer(node->groups, node->base.index);
	else
	{
		work_meter_start(&node->meter);
		slot = proxy_first_row(outerPlanState(node));
		work_meter_stop(&node->meter);
		cost += work_meter_take(&node->meter);
		node->counters.executions++;
		node->executions++;
		spend_without_index(&node->base, cost);
		node->latest_cost = cost;
	}
	answer_cache_begin(node->cache, cost);
	return record_row(node, slot, from_groups || node->plan.use == USE_FIRST_ROW);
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
	node->counters.hits--;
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
			node->counters.hits++;
			node->call = CALL_REPLAYING;
			node->replayed_bytes = 0;
			return replay_row(node);
		case CALL_REPLAYING:
			return replay_row(node);
		case CALL_READING:
			return record_row(node, ExecProcNode(outerPlanState(node)), false);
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

	if (node->call == CALL_READING && node->plan.use == USE_ANY_ROW)
		answer_cache_end(node->cache, false);
	node->call = CALL_NEW;

	if (other_params_changed(&state->ss.ps, node->key_ids))
		answer_cache_clear(node->cache);
	if (node->groups && bms_overlap(state->ss.ps.chgParam, innerPlan(state->ss.ps.plan)->allParam))
	{
		forget_index(&node->base);
		node->executions = 0;
	}
}

static void
end_subquery(CustomScanState *state)
{
	SaltedSubquery *node = (SaltedSubquery *) state;

	forget_index(&node->base);
	ExecEndNode(outerPlanState(node));
	ExecEndNode(innerPlanState(node));
}

static void
explain_subquery(CustomScanState *state, List *ancestors, ExplainState *es)
{
	SaltedSubquery *node = (SaltedSubquery *) state;
	const SubqueryCounters *counters = &node->counters;
	const CacheCounters *cache = answer_cache_counters(node->cache);
	bool is_text = es->format == EXPLAIN_FORMAT_TEXT;

	if (node->plan.keys != NIL)
		proxy_explain_list(&state->ss.ps, "Cache Key", node->plan.keys, ancestors, es);
	if (node->groups)
		ExplainPropertyText("Fallback", "All Groups", es);
	if (!es->analyze || (is_text && counters->misses == 0))
		return;

	ExplainPropertyUInteger("Cache Hits", NULL, counters->hits, es);
	ExplainPropertyUInteger("Cache Misses", NULL, counters->misses, es);
	if (!is_text || cache->evictions > 0 || cache->drops > 0)
	{
		ExplainPropertyUInteger("Cache Evictions", NULL, cache->evictions, es);
		ExplainPropertyUInteger("Cache Drops", NULL, cache->drops, es);
	}
	ExplainPropertyUInteger("Cache Memory", "kB", (cache->peak_memory + 1023) / 1024, es);
	ExplainPropertyText("Method", node->base.nindexes > 0 ? "All Groups" : "Each Key", es);
	if (!is_text || node->base.nindexes > 0)
	{
		ExplainPropertyUInteger("Keys Answered Singly", NULL, counters->executions, es);
		ExplainPropertyUInteger("Groups", NULL, counters->groups, es);
		explain_index_size(&node->base, es);
	}
}

static const CustomExecMethods exec_methods = {.CustomName = "SaltedSubquery",
											   .BeginCustomScan = begin_subquery,
											   .ExecCustomScan = next_row,
											   .ReScanCustomScan = rescan_subquery,
											   .EndCustomScan = end_subquery,
											   .ExplainCustomScan = explain_subquery,
											   INDEXING_EXEC_METHODS};

static Node *
create_state(CustomScan *scan)
{
	return proxy_create_state(sizeof(SaltedSubquery), &exec_methods);
}

const CustomScanMethods salted_subquery_scan_methods = {.CustomName = "SaltedSubquery",
														.CreateCustomScanState = create_state};
