/*
 * costs.h
 *	  The costs of salted paths, in core's units.
 */
#ifndef SKEWSALT_PLANNER_COSTS_H
#define SKEWSALT_PLANNER_COSTS_H

#include "planner/aggregate_paths.h"
#include "planner/join_paths.h"

/* These set the rows too. */
extern void cost_salted_aggregate(PlannerInfo *root, Path *path, const GroupingSpec *spec,
								  const Path *input);
extern void cost_salted_join(PlannerInfo *root, SaltedJoinPath *path);

#endif
