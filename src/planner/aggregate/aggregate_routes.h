/*
 * aggregate_routes.h
 *	  Decides, once and for all participants, the route of each aggregate of a grouping.
 */
#ifndef SKEWSALT_PLANNER_AGGREGATE_AGGREGATE_ROUTES_H
#define SKEWSALT_PLANNER_AGGREGATE_AGGREGATE_ROUTES_H

#include "planner/aggregate/aggregate_paths.h"

/* Returns a Route for each of the spec's aggregates. */
extern List *choose_routes(PlannerInfo *root, const GroupingSpec *spec, bool partial);

#endif
