/*
 * passes.c
 *	  The steps that skewsalt adds to planning, stage by stage.
 *
 * A stage's passes run in the order of its list.  Where that order matters, a comment says why.
 */
#include "postgres.h"

#include "planner/aggregate/reduction.h"
#include "planner/cost/costs.h"
#include "planner/cte/shared_ctes.h"
#include "planner/driver/passes.h"
#include "planner/earlystop/early_stop_paths.h"
#include "planner/estimate/estimates.h"
#include "planner/estimate/late_keys.h"
#include "planner/exchange/exchange_paths.h"
#include "planner/join/loop_paths.h"
#include "planner/join/write_joins.h"
#include "planner/rewrite/rewrites.h"
#include "planner/scan/salted_scans.h"
#include "planner/subquery/subquery_plans.h"
#include "planner/window/window_paths.h"
#include "settings.h"

#define PASS(stage, function)                                                                      \
#function,                                                                                     \
	{                                                                                              \
		.stage = (function)                                                                        \
	}

/* clang-format off */
const Pass rewrite_passes[] = {
	{PASS(rewrite, mark_shareable_ctes), &skewsalt_enable_subquery},
	/* Last, so that each copy is of the subquery that core will plan. */
	{PASS(rewrite, attach_subquery_copies), &skewsalt_enable_subquery},
	{0}
};

/* Each starts from the best form so far. */
const Pass form_passes[] = {
	/* First, as a grouped join would take the place of a subquery that it suits. */
	{PASS(form, order_extremes), &skewsalt_enable_early_stop},
	{PASS(form, join_scalar_aggregates), &skewsalt_enable_subquery},
	{PASS(form, join_not_in), &skewsalt_enable_subquery},
	{PASS(form, group_set_operations), &skewsalt_enable_aggregate},
	{PASS(form, join_after_grouping), &skewsalt_enable_reduce},
	/* Last, as it stays in force for any form after it. */
	{PASS(form, call_subqueries_in_workers), &skewsalt_enable_subquery},
	{0}
};

const Pass base_passes[] = {
	{PASS(base, note_late_keys), &skewsalt_enable_estimates},
	{PASS(base, note_short_block)},
	{PASS(base, note_table_fetch), &skewsalt_enable_early_stop, PASS_REPORTS},
	{PASS(base, add_cte_reader), &skewsalt_enable_subquery, PASS_ESTIMATES},
	/* Last, as it wraps each path that the rel has by then. */
	{PASS(base, mark_lateral_paths), &skewsalt_enable_subquery},
	{0}
};

const Pass join_passes[] = {
	/* First, as our paths are priced by the rows. */
	{PASS(join, correct_join_rows), &skewsalt_enable_estimates, PASS_ESTIMATES},
	/* Before our paths, which cannot be stopped, displace core's. */
	{PASS(join, note_join_fetch), &skewsalt_enable_early_stop, PASS_REPORTS},
	{PASS(join, add_join_paths), &skewsalt_enable_join, PASS_REPORTS | PASS_REPLACES_JOIN},
	{PASS(join, note_join_pair), &skewsalt_enable_reduce, PASS_REPORTS | PASS_REPLACES_JOIN},
	/* After our paths, to note only the loops that have survived them. */
	{PASS(join, note_nested_loops), &skewsalt_enable_join, PASS_REPORTS},
	{0}
};

/* In place of those, for a block that has a short plan.  Under a LIMIT core may yet walk instead. */
const Pass short_join_passes[] = {
	{PASS(join, note_join_fetch), &skewsalt_enable_early_stop},
	{0}
};

static const Pass grouping_passes[] = {
	{PASS(upper, add_aggregate_paths), &skewsalt_enable_aggregate, PASS_REPORTS},
	{0}
};

static const Pass window_passes[] = {
	{PASS(upper, add_window_paths), &skewsalt_enable_window, PASS_REPORTS},
	{0}
};

/* A block has either DISTINCT ON or DISTINCT. */
static const Pass distinct_passes[] = {
	{PASS(upper, add_distinct_on_paths), &skewsalt_enable_window, PASS_REPORTS},
	{PASS(upper, add_distinct_paths), &skewsalt_enable_aggregate, PASS_REPORTS},
	{0}
};

static const Pass ordering_passes[] = {
	{PASS(upper, add_sort_paths), &skewsalt_enable_sort, PASS_REPORTS},
	{0}
};

static const Pass final_passes[] = {
	/* First, as it may replace all the paths, and the later passes' work with them. */
	{PASS(upper, keep_early_stop)},
	/* Before loops are replaced by joins that cannot be stopped. */
	{PASS(upper, add_early_stop), &skewsalt_enable_early_stop, PASS_REPORTS},
	{PASS(upper, add_unsorted_distinct_on), &skewsalt_enable_window, PASS_REPORTS},
	/* After all that add paths: it changes the loops of those that are left. */
	{PASS(upper, replace_risky_loops), &skewsalt_enable_join},
	{PASS(upper, add_cte_writer), &skewsalt_enable_subquery, PASS_ESTIMATES},
	/* After all that add joins, as it looks for them. */
	{PASS(upper, name_row_identities), &skewsalt_enable_join},
	/* It goes by the cost of the block's final path. */
	{PASS(upper, survey_subqueries), &skewsalt_enable_subquery},
	/* After that has taken the subquery's copy away. */
	{PASS(upper, offer_subquery_to_workers), &skewsalt_enable_subquery},
	/* It corrects the rows that the enclosing block will see, so the paths must be final. */
	{PASS(upper, correct_set_copies), &skewsalt_enable_aggregate},
	{0}
};

const Pass *const upper_passes[UPPERREL_FINAL + 1] = {
	[UPPERREL_GROUP_AGG] = grouping_passes,
	[UPPERREL_WINDOW] = window_passes,
	[UPPERREL_DISTINCT] = distinct_passes,
	[UPPERREL_ORDERED] = ordering_passes,
	[UPPERREL_FINAL] = final_passes,
};

const Pass finish_passes[] = {
	{PASS(finish, finish_window_nodes)},
	{PASS(finish, materialize_repeated_gathers), &skewsalt_enable_aggregate},
	/* Until this has run, the plan holds the markers of mark_lateral_paths(). */
	{PASS(finish, add_subquery_nodes), &skewsalt_enable_subquery},
	{PASS(finish, add_membership_nodes), &skewsalt_enable_subquery},
	{PASS(finish, finish_worker_calls), &skewsalt_enable_subquery},
	{PASS(finish, finish_exchange_nodes)},
	/* After those that look for core's CTE Scans. */
	{PASS(finish, add_cte_nodes), &skewsalt_enable_subquery},
	/* Last, to see the other nodes in their final places. */
	{PASS(finish, add_salted_scans), &skewsalt_enable_scan},
	/* After all that look for a Limit. */
	{PASS(finish, finish_early_stops)},
	{PASS(finish, limit_workers)},
	{0}
};
/* clang-format on */
