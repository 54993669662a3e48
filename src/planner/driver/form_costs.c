/*
 * form_costs.c
 *	  Prices a finished plan, with the nodes that were added after core had priced it.
 *
 * Core charges a subquery in full for each call.  A SaltedMembership, or a SaltedSubquery that can
 * compute all groups, executes it a few times, and a cache once for each key.  Left in, that charge
 * would favour any form that has no subquery, and hide the gain of one that changes something else.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"

#include "compat.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/driver/driver.h"
#include "subquery/subquery_plan.h"

/* To put a row in a temporary index, or to look one up. */
#define INDEXED_ROW_COST (7 * cpu_tuple_cost)

/* What a node spends on a row apart from its subqueries, roughly. */
#define ROW_COST (2 * cpu_tuple_cost)

static Cost
overcharge_for_calls(const PlannedStmt *statement, const SubPlan *subplan, double calls)
{
	const Plan *top = list_nth(statement->subplans, subplan->plan_id - 1);
	const NodeEntry *entry = entry_of_plan(top);
	const Plan *stored = NULL;

	if (entry && entry->scan_methods == &salted_subquery_scan_methods)
	{
		double keys = load_plan(SubqueryPlan, top).expected_keys;

		stored = innerPlan(top);
		if (stored == NULL && keys > 0 && calls > keys)
			return (calls - keys) * Max(subplan->per_call_cost - INDEXED_ROW_COST, 0);
	}
	else if (entry && entry->scan_methods == &salted_membership_scan_methods)
		stored = outerPlan(top);
	if (stored == NULL)
		return 0;
	return Max((calls - 1) * subplan->per_call_cost - stored->total_cost -
				   (stored->plan_rows + calls) * INDEXED_ROW_COST,
			   0);
}

/* The plans whose cost is part of the node's.  Some may be NULL. */
static List *
charged_inputs(const PlannedStmt *statement, const Plan *plan)
{
	List *inputs = list_make2(outerPlan(plan), innerPlan(plan));

	foreach_node(SubPlan, subplan, plan->initPlan)
		inputs = lappend(inputs, list_nth(statement->subplans, subplan->plan_id - 1));
	if (IsA(plan, SubqueryScan))
		return lappend(inputs, ((const SubqueryScan *) plan)->subplan);
	if (IsA(plan, Append))
		return list_concat(inputs, ((const Append *) plan)->appendplans);
	return IsA(plan, CustomScan) ? list_concat(inputs, ((const CustomScan *) plan)->custom_plans) :
								   inputs;
}

/* The part of the node's total cost that is for runs of subqueries that will not be made. */
static Cost
overcharge(const PlannedStmt *statement, const Plan *plan)
{
	List *subplans = called_subplans(plan);
	Cost inputs_cost = 0;
	Cost row_cost = ROW_COST;
	Cost excess = 0;
	double calls;

	check_stack_depth();
	foreach_ptr(const Plan, input, charged_inputs(statement, plan))
	{
		if (input)
		{
			inputs_cost += input->total_cost;
			excess += overcharge(statement, input);
		}
	}

	/* A node that stops early pays for a share of its inputs. */
	if (inputs_cost > plan->total_cost)
		return excess * plan->total_cost / inputs_cost;

	/* The plan does not say how many calls were charged for, but the node's own cost does. */
	foreach_node(SubPlan, subplan, subplans)
		row_cost += subplan->per_call_cost;
	calls = row_cost > 0 ? (plan->total_cost - inputs_cost) / row_cost : 0;
	if (outerPlan(plan) && innerPlan(plan))
		calls = Min(calls, outerPlan(plan)->plan_rows * innerPlan(plan)->plan_rows);
	foreach_ptr(SubPlan, subplan, subplans)
		excess += overcharge_for_calls(statement, subplan, calls);
	return excess;
}

Cost
form_cost(const PlannedStmt *statement)
{
	const Plan *top = statement->planTree;
	Cost cost = top->total_cost;

	/* A cursor is planned for its first rows. */
	if (current_statement->cursor_options & CURSOR_OPT_FAST_PLAN)
		cost = top->startup_cost + cursor_tuple_fraction * (cost - top->startup_cost);
	if (statement->subplans == NIL || cost <= 0)
		return cost;
	return cost * (1 - overcharge(statement, top) / top->total_cost);
}
