/*
 * join_plan.c
 *	  The join types, and how a JoinPlan is kept in a CustomScan.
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
	if (is_right_semi_join(type))
		return (JoinRules){"Right Semi", true, {[BUILD] = semi}};
	if (is_right_anti_join(type))
		return (JoinRules){"Right Anti", false, {[BUILD] = anti}};
	return (JoinRules){NULL};
}

List *
join_keys(List *key_clauses, Side side)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, key_clauses)
		keys = lappend(keys, list_nth(lfirst_node(OpExpr, cell)->args, side == BUILD ? 0 : 1));
	return keys;
}

void
store_join_plan(const JoinPlan *plan, CustomScan *scan)
{
	scan->methods = &salted_join_scan_methods;
	scan->custom_exprs = list_make5(plan->key_clauses, plan->conditions, plan->filters,
									plan->computed, plan->bounds);
	scan->custom_private =
		list_make5(list_make5_int(plan->type, plan->distribution, plan->participants,
								  plan->is_partial[PROBE], plan->is_partial[BUILD]),
				   plan->skew[PROBE], plan->skew[BUILD], makeBoolean(plan->build_is_unique),
				   makeBoolean(plan->keeps_build));
}

JoinPlan
load_join_plan(const CustomScan *scan)
{
	List *numbers = linitial(scan->custom_private);

	return (JoinPlan){.type = linitial_int(numbers),
					  .key_clauses = linitial(scan->custom_exprs),
					  .conditions = lsecond(scan->custom_exprs),
					  .filters = lthird(scan->custom_exprs),
					  .computed = lfourth(scan->custom_exprs),
					  .bounds = llast(scan->custom_exprs),
					  .distribution = lsecond_int(numbers),
					  .participants = lthird_int(numbers),
					  .build_is_unique = boolVal(lfourth(scan->custom_private)),
					  .keeps_build = boolVal(llast(scan->custom_private)),
					  .is_partial = {lfourth_int(numbers), llast_int(numbers)},
					  .skew = {lsecond(scan->custom_private), lthird(scan->custom_private)}};
}
