/*
 * aggregate_paths.h
 *	  Offers SaltedAggregate paths for GROUP BY, aggregates and DISTINCT.
 */
#ifndef SKEWSALT_PLANNER_AGGREGATE_AGGREGATE_PATHS_H
#define SKEWSALT_PLANNER_AGGREGATE_AGGREGATE_PATHS_H

#include "aggregate/aggregate_plan.h"
#include "planner/cost/offer.h"
#include "stats/hot_keys.h"

/* A grouping, apart from the way in which its input is read. */
typedef struct GroupingSpec
{
	RelOptInfo *rel;
	PathTarget *target;
	List *having;
	AggregatePlan plan; /* without routes, participants, groups and skew */
	KeySkew skew;
	double input_rows; /* of all participants */
	double groups;
	Cost insurance; /* as in Merits */
} GroupingSpec;

typedef struct SaltedAggregatePath
{
	CustomPath path;
	GroupingSpec spec;
	Merits merits;
} SaltedAggregatePath;

extern void add_aggregate_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *grouped_rel,
								void *stage_extra);
extern void add_distinct_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *distinct_rel,
							   void *extra);

/* In aggregate_costs.c.  Whether the node is offered however few rows are expected. */
extern bool takes_any_size(PlannerInfo *root, const Path *input);

/* The first sets the rows too; the second vetoes our paths. */
extern Merits cost_salted_aggregate(PlannerInfo *root, Path *path, const GroupingSpec *spec,
									const Path *input);
extern bool core_spares_files(PlannerInfo *root, const GroupingSpec *spec, const Path *input);

/* In aggregate_routes.c.  Returns a Route for each of the spec's aggregates. */
extern List *choose_routes(PlannerInfo *root, const GroupingSpec *spec, bool partial);

/* In grouping_set_plans.c.  If the first holds, only core's nodes can compute the sets. */
extern bool has_indistinct_keys(PlannerInfo *root);

/* Fills the plan's sets and grouping_values, once it has its keys and GROUPING() calls. */
extern void plan_grouping_sets(PlannerInfo *root, AggregatePlan *plan);

/* Of all the plan's sets together, if it has any. */
extern double estimate_plan_groups(PlannerInfo *root, const AggregatePlan *plan, double rows);

/* Makes the stored plan name its keys as the query's output does. */
extern void match_output_keys(PlannerInfo *root, CustomScan *scan);

/* In repeated_gathers.c. */
extern void materialize_repeated_gathers(PlannedStmt *statement);

#endif
