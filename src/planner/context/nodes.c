/*
 * nodes.c
 *	  The list of skewsalt's executor nodes.
 */
#include "postgres.h"

#include "aggregate/aggregate_plan.h"
#include "aggregate/salted_reduce.h"
#include "earlystop/early_stop_plan.h"
#include "cte/salted_cte.h"
#include "join/join_plan.h"
#include "planner/context/nodes.h"
#include "repartition/repartition_plan.h"
#include "scan/salted_scan.h"
#include "subquery/subquery_plan.h"
#include "window/window_plan.h"

static const NodeEntry nodes[] = {
	{&salted_join_scan_methods, "join", OPERATION_JOIN, .has_team = true,
	 .count_method_changes = join_method_changes},
	{&salted_aggregate_scan_methods, "aggregate", OPERATION_AGGREGATE, .has_team = true},
	{&salted_reduce_scan_methods, "reduction", .has_team = true},
	{&salted_window_scan_methods, "window", OPERATION_WINDOW, .has_team = true},
	{&salted_sort_scan_methods, "sort", OPERATION_SORT, .has_team = true},
	{&salted_exchange_scan_methods, "exchange", .has_team = true},
	{&salted_scan_methods, "scan", OPERATION_SCAN},
	{&salted_cte_methods, "cte"},
	{&salted_cte_write_methods, "cte"},
	{&salted_cte_scan_methods, "cte"},
	{&salted_subquery_scan_methods, "lookup", OPERATION_SUBQUERY,
	 .count_method_changes = count_indexes},
	{&salted_lookup_scan_methods, "lookup", .count_method_changes = count_indexes},
	{&salted_membership_scan_methods, "lookup", .count_method_changes = count_indexes},
	{&salted_early_stop_scan_methods, "first rows", OPERATION_EARLY_STOP,
	 .count_method_changes = early_stop_changes},
	{&salted_feed_scan_methods, "first rows"},
};

#define foreach_node_entry(entry)                                                                  \
	for (const NodeEntry *(entry) = nodes; (entry) < nodes + lengthof(nodes); (entry)++)

void
register_nodes(void)
{
	foreach_node_entry(entry)
		RegisterCustomScanMethods(entry->scan_methods);
}

const NodeEntry *
entry_of_path(const Path *path)
{
	if (!IsA(path, CustomPath))
		return NULL;
	foreach_node_entry(entry)
	{
		if (strcmp(entry->scan_methods->CustomName,
				   ((const CustomPath *) path)->methods->CustomName) == 0)
			return entry;
	}
	return NULL;
}

const NodeEntry *
entry_of_plan(const Plan *plan)
{
	if (!IsA(plan, CustomScan))
		return NULL;
	foreach_node_entry(entry)
	{
		if (entry->scan_methods == ((const CustomScan *) plan)->methods)
			return entry;
	}
	return NULL;
}
