/*
 * join_plan.c
 *	  What join types mean, and how a JoinPlan is kept in a CustomScan.
 */
#include "postgres.h"

#include "compat.h"
#include "join/join_plan.h"

JoinRules
join_rules(JoinType type)
{
	const SideRules preserved = {.preserved = true};
	const SideRules semi = {.matches_once = true};
	const SideRules anti = {.preserved = true, .matches_once = true};

	if (type == JOIN_INNER)
		return (JoinRules){"Inner", true};
	if (type == JOIN_LEFT)
		return (JoinRules){"Left", true, {[PROBE] = preserved}};
	if (type == JOIN_RIGHT)
		return (JoinRules){"Right", true, {[BUILD] = preserved}};
	if (type == JOIN_FULL)
		return (JoinRules){"Full", true, {preserved, preserved}};
	if (type == JOIN_SEMI)
		return (JoinRules){"Semi", true, {[PROBE] = semi}};
	if (type == JOIN_ANTI)
		return (JoinRules){"Anti", false, {[PROBE] = anti}};
	if (type == JOIN_RIGHT_SEMI)
		return (JoinRules){"Right Semi", true, {[BUILD] = semi}};
	if (type == JOIN_RIGHT_ANTI)
		return (JoinRules){"Right Anti", false, {[BUILD] = anti}};
	return (JoinRules){NULL};
}

List *
join_keys(List *key_clauses, Side side)
{
	List *keys = NIL;

	foreach_node(OpExpr, clause, key_clauses)
		keys = lappend(keys, list_nth(clause->args, side == BUILD ? 0 : 1));
	return keys;
}

int
search_width(List *bounds, Expr *search_cond)
{
	if (search_cond == NULL)
		return list_length(bounds);
	return IsA(search_cond, BoolExpr) ? list_length(((BoolExpr *) search_cond)->args) : 1;
}

void
store_join_plan(const JoinPlan *plan, CustomScan *scan)
{
	scan->methods = &salted_join_scan_methods;
	store_plan(scan, plan, EXPR_FIELD(plan->key_clauses), EXPR_FIELD(plan->conditions),
			   EXPR_FIELD(plan->filters), EXPR_FIELD(plan->computed), EXPR_FIELD(plan->bounds),
			   EXPR_FIELD(plan->search_cond), EXPR_FIELD(plan->target_tid),
			   NODE_FIELD(plan->skew[PROBE]), NODE_FIELD(plan->skew[BUILD]));
}
