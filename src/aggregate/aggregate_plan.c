/*
 * aggregate_plan.c
 *	  Keeps an AggregatePlan in a CustomScan.
 *
 * setrefs.c would replace a whole Aggref by its column of the scan tuple, so an aggregate's
 * expressions travel apart from it.
 */
#include "postgres.h"

#include "aggregate/aggregate_plan.h"
#include "scan/batch_node.h"

List *
aggregate_scan_tlist(const AggregatePlan *plan, const Plan *child)
{
	List *columns = copyObject(child->targetlist);
	ListCell *cell;

	foreach(cell, plan->grouping_calls)
		columns = append_column(columns, copyObject(lfirst_node(GroupingFunc, cell)));
	foreach(cell, plan->aggregates)
		columns = append_column(columns, copyObject(lfirst_node(Aggref, cell)));
	return columns;
}

void
store_aggregate_plan(const AggregatePlan *plan, CustomScan *scan)
{
	List *arguments = NIL;
	ListCell *cell;

	foreach(cell, plan->aggregates)
	{
		Aggref *aggregate = lfirst(cell);

		arguments = lappend(
			arguments, list_make3(aggregate->args, aggregate->aggfilter, aggregate->aggdirectargs));
	}

	scan->methods = &salted_aggregate_scan_methods;
	scan->custom_scan_tlist = aggregate_scan_tlist(plan, linitial(scan->custom_plans));
	scan->custom_exprs = list_make3(plan->keys, plan->weight, arguments);
	scan->custom_private = list_make5(
		list_make4(plan->key_operators, plan->routes, plan->sets, plan->grouping_values),
		list_make4_int(plan->has_group_by, plan->participants, plan->groups, plan->keeps_result),
		list_make3_int(plan->top.rows, plan->top.column, plan->top.nulls_first),
		list_make1_oid(plan->top.sort_operator), plan->skew);
}

AggregatePlan
load_aggregate_plan(const CustomScan *scan)
{
	List *lists = linitial(scan->custom_private);
	List *numbers = lsecond(scan->custom_private);
	List *top = lthird(scan->custom_private);
	List *arguments = lthird(scan->custom_exprs);
	int first_column = list_length(scan->custom_scan_tlist) - list_length(arguments);
	AggregatePlan plan = {.keys = linitial(scan->custom_exprs),
						  .key_operators = linitial(lists),
						  .routes = lsecond(lists),
						  .sets = lthird(lists),
						  .grouping_values = lfourth(lists),
						  .weight = lsecond(scan->custom_exprs),
						  .has_group_by = linitial_int(numbers),
						  .participants = lsecond_int(numbers),
						  .groups = lthird_int(numbers),
						  .keeps_result = lfourth_int(numbers),
						  .top = {.rows = linitial_int(top),
								  .column = lsecond_int(top),
								  .nulls_first = lthird_int(top),
								  .sort_operator = linitial_oid(lfourth(scan->custom_private))},
						  .skew = llast(scan->custom_private)};
	ListCell *cell;

	foreach(cell, arguments)
	{
		TargetEntry *column =
			list_nth(scan->custom_scan_tlist, first_column + foreach_current_index(cell));
		Aggref *aggregate = copyObject(castNode(Aggref, column->expr));

		aggregate->args = linitial(lfirst(cell));
		aggregate->aggfilter = lsecond(lfirst(cell));

		/*
		 * A percentile's fraction reads no column, and is evaluated without a row.  But setrefs.c
		 * turns it into a column if the child happens to compute the same expression.
		 */
		if (list_nth_int(plan.routes, foreach_current_index(cell)) != ROUTE_PERCENTILE)
			aggregate->aggdirectargs = lthird(lfirst(cell));
		clear_presorted(aggregate);
		plan.aggregates = lappend(plan.aggregates, aggregate);
	}
	return plan;
}
