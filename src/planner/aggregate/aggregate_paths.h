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

/* The path is partial if its input is. */
extern Path *create_salted_aggregate_path(PlannerInfo *root, const GroupingSpec *spec, Path *input,
										  bool partial);

/* In aggregate_costs.c.  The first sets the rows too; for the second see only_we_spill(). */
extern Merits cost_salted_aggregate(PlannerInfo *root, Path *path, const GroupingSpec *spec,
									const Path *input);
extern bool core_streams_groups(PlannerInfo *root, const GroupingSpec *spec, const Path *input);

#endif
