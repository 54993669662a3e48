/*
 * aggregate_plan.c
 *	  Keeps an AggregatePlan in a CustomScan.
 *
 * setrefs.c would replace a whole Aggref by its column of the scan tuple, so an aggregate's
 * expressions travel apart from it.
 */
#include "postgres.h"

#include "aggregate/aggregate_plan.h"
#include "runtime/plan_fields.h"
#include "scan/batch_node.h"

List *
keys_of_set(const AggregatePlan *plan, List *set)
{
	List *keys = NIL;

	foreach_int(position, set)
		keys = lappend(keys, list_nth(plan->keys, position));
	return keys;
}

List *
aggregate_scan_tlist(const AggregatePlan *plan, const Plan *child)
{
	List *columns = copyObject(child->targetlist);

	foreach_node(GroupingFunc, call, plan->grouping_calls)
		columns = append_column(columns, copyObject(call));
	foreach_node(Aggref, aggregate, plan->aggregates)
		columns = append_column(columns, copyObject(aggregate));
	return columns;
}

void
store_aggregate_plan(const AggregatePlan *plan, CustomScan *scan)
{
	AggregatePlan stored = *plan;

	stored.grouping_calls = stored.aggregates = NIL;
	foreach_ptr(Aggref, call, plan->aggregates)
	{
		stored.aggregates = lappend(stored.aggregates,
									list_make3(call->args, call->aggfilter, call->aggdirectargs));
	}

	scan->methods = &salted_aggregate_scan_methods;
	scan->custom_scan_tlist = aggregate_scan_tlist(plan, linitial(scan->custom_plans));
	store_plan(scan, &stored, EXPR_FIELD(stored.keys), EXPR_FIELD(stored.weights),
			   EXPR_FIELD(stored.aggregates), NODE_FIELD(stored.key_operators),
			   NODE_FIELD(stored.routes), NODE_FIELD(stored.sets),
			   NODE_FIELD(stored.grouping_values), NODE_FIELD(stored.skew));
}

AggregatePlan
load_aggregate_plan(const CustomScan *scan)
{
	AggregatePlan plan = load_plan(AggregatePlan, scan);
	List *arguments = plan.aggregates;
	int first_column = list_length(scan->custom_scan_tlist) - list_length(arguments);

	plan.aggregates = NIL;
	foreach_ptr(List, exprs, arguments)
	{
		int column = first_column + foreach_current_index(exprs);
		Aggref *aggregate = copyObject(
			castNode(Aggref, list_nth_node(TargetEntry, scan->custom_scan_tlist, column)->expr));

		aggregate->aggno = column;
		aggregate->args = linitial(exprs);
		aggregate->aggfilter = lsecond(exprs);

		/*
		 * A percentile's fraction reads no column, and is evaluated without a row.  But setrefs.c
		 * turns it into a column if the child happens to compute the same expression.
		 */
		if (list_nth_int(plan.routes, foreach_current_index(exprs)) != ROUTE_PERCENTILE)
			aggregate->aggdirectargs = lthird(exprs);
		clear_presorted(aggregate);
		plan.aggregates = lappend(plan.aggregates, aggregate);
	}
	return plan;
}
