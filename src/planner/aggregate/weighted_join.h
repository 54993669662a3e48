/*
 * weighted_join.h
 *	  Lets a grouping over a join count duplicate rows rather than multiply them.
 */
#ifndef SKEWSALT_PLANNER_AGGREGATE_WEIGHTED_JOIN_H
#define SKEWSALT_PLANNER_AGGREGATE_WEIGHTED_JOIN_H

#include "planner/aggregate/aggregate_paths.h"
#include "planner/join/join_paths.h"

typedef struct WeightedJoin
{
	Expr *weight; /* the number of joined rows that each row stands for */
	Path *complete;
	Path *partial; /* or NULL */
	Cost credit;   /* of the counting; see credit_for() */
} WeightedJoin;

/* Returns no weight unless it is legal, and worth trying, to count that side of the join's rows. */
extern WeightedJoin plan_weighted_join(PlannerInfo *root, const GroupingSpec *grouping,
									   RelOptInfo *joinrel, Side side, int max_workers);

#endif
