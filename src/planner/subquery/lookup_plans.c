/*
 * lookup_plans.c
 *	  Puts a SaltedLookup in front of each Seq Scan that picks rows by a subquery's parameters.
 *
 *		SELECT (SELECT x FROM unindexed t WHERE t.k = o.k ORDER BY t.at LIMIT 1) FROM o
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/rls.h"

#include "batch/hashable.h"
#include "expr/effects.h"
#include "expr/expr.h"
#include "planner/analysis/plan_walk.h"
#include "planner/subquery/subquery_plans.h"
#include "planner/cost/margins.h"
#include "settings.h"
#include "subquery/proxy.h"

typedef struct LookupSearch
{
	PlannerGlobal *glob;
	Bitmapset *key_ids;
} LookupSearch;

/* A finished plan does not show which conditions are policies, or which a child table inherits. */
static bool
has_row_security(const PlannerGlobal *glob)
{
	foreach_ptr(const RangeTblEntry, rte, glob->finalrtable)
	{
		if (rte->rtekind == RTE_RELATION &&
			check_enable_rls(rte->relid, InvalidOid, true) != RLS_NONE)
			return true;
	}
	return false;
}

/*
 * The column is evaluated for every row, and the value for every scan.  The Seq Scan does as much
 * only in its first condition, so any other must not be able to fail.  It is evaluated for hidden
 * rows too, so under row security even a rare error would tell of their values.
 */
static bool
is_lookup(const LookupSearch *search, Node *column, Node *value, bool is_first)
{
	return contain_var_clause(column) && exec_param_ids(column) == NULL &&
		   !contain_var_clause(value) && bms_overlap(exec_param_ids(value), search->key_ids) &&
		   !may_fail(column) &&
		   (is_first ? !contain_subplans(value) :
					   !may_fail(value) && bms_is_subset(exec_param_ids(value), search->key_ids) &&
						   (as_column(column) || !has_row_security(search->glob)));
}

static Plan *
add_lookup_node(Plan *scan, void *context)
{
	const LookupSearch *search = context;
	LookupPlan plan = {.forced = skewsalt_force};
	CustomScan *lookup;

	/* A subquery inside this one has put its own node here, whose child must stay the scan. */
	if (IsA(scan, CustomScan) && ((CustomScan *) scan)->methods == &salted_lookup_scan_methods &&
		!IsA(outerPlan(scan), SeqScan))
		outerPlan(scan) = outerPlan(outerPlan(scan));

	if (!IsA(scan, SeqScan) || scan->parallel_aware ||
		(scan->total_cost < MIN_SCAN_COST && !skewsalt_force))
		return scan;
	foreach_ptr(Node, condition, scan->qual)
	{
		List *args = is_hashable_equality(condition) ? ((OpExpr *) condition)->args : NIL;
		bool is_first = foreach_current_index(condition) == 0;

		if (args && (is_lookup(search, linitial(args), lsecond(args), is_first) ||
					 is_lookup(search, lsecond(args), linitial(args), is_first)))
			plan.matches = lappend(plan.matches, condition);
	}
	if (plan.matches == NIL)
		return scan;

	lookup = make_proxy(search->glob, &salted_lookup_scan_methods, scan);
	store_plan(lookup, &plan, NODE_FIELD(plan.matches));
	return &lookup->scan.plan;
}

Plan *
add_lookup_nodes(PlannerGlobal *glob, Plan *plan, Bitmapset *key_ids)
{
	return walk_plan(plan, add_lookup_node, &(LookupSearch){glob, key_ids});
}
