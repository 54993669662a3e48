/*
 * grouping_set_plans.h
 *	  Plans a query's grouping sets and GROUPING() calls for a SaltedAggregate.
 */
#ifndef SKEWSALT_PLANNER_AGGREGATE_GROUPING_SET_PLANS_H
#define SKEWSALT_PLANNER_AGGREGATE_GROUPING_SET_PLANS_H

#include "planner/aggregate/aggregate_paths.h"

/* If so, only core's nodes can compute the query's grouping sets, or a DISTINCT over them. */
extern bool has_indistinct_keys(PlannerInfo *root);

/* Fills the plan's sets and grouping_values, once it has its keys and GROUPING() calls. */
extern void plan_grouping_sets(PlannerInfo *root, AggregatePlan *plan);

/* Of all the plan's sets together, if it has any. */
extern double estimate_plan_groups(PlannerInfo *root, const AggregatePlan *plan, double rows);

/* Makes the stored plan name its keys as the query's output does. */
extern void match_output_keys(PlannerInfo *root, CustomScan *scan);

#endif
