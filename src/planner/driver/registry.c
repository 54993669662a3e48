/*
 * registry.c
 *	  The list of skewsalt's nodes, and the stages of planning in which each takes part.
 */
#include "postgres.h"

#include "adaptive/adaptive_join.h"
#include "adaptive/adaptive_plan.h"
#include "adaptive/outer_rows.h"
#include "planner/aggregate/aggregate_paths.h"
#include "planner/aggregate/repeated_gathers.h"
#include "planner/analysis/plan_walk.h"
#include "planner/cost/early_stop.h"
#include "planner/driver/registry.h"
#include "planner/estimate/estimates.h"
#include "planner/exchange/exchange_paths.h"
#include "planner/join/adaptive_paths.h"
#include "planner/join/join_paths.h"
#include "planner/rewrite/decorrelation.h"
#include "planner/rewrite/not_in.h"
#include "planner/rewrite/scalar_aggregates.h"
#include "planner/rewrite/set_estimates.h"
#include "planner/rewrite/set_operations.h"
#include "planner/rewrite/shared_ctes.h"
#include "planner/scan/salted_scans.h"
#include "planner/subquery/membership_plans.h"
#include "planner/subquery/subquery_plans.h"
#include "planner/window/window_paths.h"
#include "settings.h"
#include "subquery/salted_lookup.h"
#include "subquery/salted_membership.h"
#include "subquery/subquery_plan.h"

/* An entry that corrects estimates must precede those that price paths by them. */
const NodeEntry node_registry[] = {
	{
		.enabled = &skewsalt_enable_estimates,
		.base_paths = correct_lookups,
		.join_paths = correct_join_rows,
		.upper_paths[UPPERREL_GROUP_AGG] = charge_for_early_hot_groups,
	},
	{
		.upper_paths[UPPERREL_FINAL] = keep_early_stop,
	},
	{
		.scan_methods = &salted_join_scan_methods,
		.enabled = &skewsalt_enable_join,
		.operation = OPERATION_JOIN,
		.has_team = true,
		.reports_when_off = true,
		.join_paths = add_join_paths,
	},
	{
		.scan_methods = &salted_window_scan_methods,
		.enabled = &skewsalt_enable_window,
		.operation = OPERATION_WINDOW,
		.has_team = true,
		.reports_when_off = true,
		.upper_paths[UPPERREL_WINDOW] = add_window_paths,
		.upper_paths[UPPERREL_DISTINCT] = add_distinct_on_paths,
		.upper_paths[UPPERREL_FINAL] = add_unsorted_distinct_on,
		.finish = finish_window_nodes,
	},
	{
		.scan_methods = &adaptive_join_scan_methods,
		.enabled = &skewsalt_enable_join,
		.join_paths = note_nested_loops,
		.upper_paths[UPPERREL_FINAL] = make_loops_adaptive,
		.count_method_changes = adaptive_join_changes,
	},
	{
		/* An AdaptiveJoin adds its paths. */
		.scan_methods = &outer_rows_scan_methods,
	},
	{
		.scan_methods = &salted_aggregate_scan_methods,
		.enabled = &skewsalt_enable_aggregate,
		.operation = OPERATION_AGGREGATE,
		.has_team = true,
		.reports_when_off = true,
		.upper_paths[UPPERREL_GROUP_AGG] = add_aggregate_paths,
		.upper_paths[UPPERREL_DISTINCT] = add_distinct_paths,
		.finish = materialize_repeated_gathers,
	},
	{
		.scan_methods = &salted_subquery_scan_methods,
		.enabled = &skewsalt_enable_subquery,
		.operation = OPERATION_SUBQUERY,
		.rewrite = attach_subquery_copies,
		.other_form = join_scalar_aggregates,
		.base_paths = mark_lateral_paths,
		.upper_paths[UPPERREL_FINAL] = survey_subqueries,
		.finish = add_subquery_nodes,
		.count_method_changes = subquery_method_changes,
	},
	{
		/* It comes with a SaltedSubquery. */
		.scan_methods = &salted_lookup_scan_methods,
		.count_method_changes = lookup_method_changes,
	},
	{
		.scan_methods = &salted_membership_scan_methods,
		.enabled = &skewsalt_enable_subquery,
		.other_form = join_not_in,
		.finish = add_membership_nodes,
		.count_method_changes = membership_method_changes,
	},
	{
		.enabled = &skewsalt_enable_aggregate,
		.other_form = group_set_operations,
		.column_statistics = describe_set_column,
		.upper_paths[UPPERREL_FINAL] = correct_set_copies,
	},
	{
		.enabled = &skewsalt_enable_subquery,
		.other_form = inline_shared_ctes,
	},
	{
		/* Only a hint adds its paths. */
		.scan_methods = &salted_exchange_scan_methods,
		.has_team = true,
		.finish = finish_exchange_nodes,
	},
	{
		/* It comes last, to see the other nodes in their final places. */
		.scan_methods = &salted_scan_methods,
		.enabled = &skewsalt_enable_scan,
		.operation = OPERATION_SCAN,
		.finish = add_salted_scans,
	},
};

const int node_registry_length = lengthof(node_registry);

const NodeEntry *
entry_of_path(const Path *path)
{
	if (!IsA(path, CustomPath))
		return NULL;
	foreach_node_entry(entry)
	{
		if (entry->scan_methods && strcmp(entry->scan_methods->CustomName,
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

static Plan *
note_salted_node(Plan *plan, void *found)
{
	*(bool *) found |= entry_of_plan(plan) != NULL;
	return plan;
}

bool
has_salted_node(PlannedStmt *plan)
{
	bool found = false;

	walk_statement(plan, note_salted_node, &found);
	return found;
}
