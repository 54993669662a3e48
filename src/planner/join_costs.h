/*
 * join_costs.h
 *	  The cost of a SaltedJoin path.
 */
#ifndef SKEWSALT_PLANNER_JOIN_COSTS_H
#define SKEWSALT_PLANNER_JOIN_COSTS_H

#include "planner/join_paths.h"

/* Sets the rows too. */
extern void cost_salted_join(PlannerInfo *root, SaltedJoinPath *path);

/*
 * Costs are those of a first run.  This says whether later runs, for which core and we both keep
 * the build side, are sure to be no slower than core's.
 */
extern bool reruns_cheaply(const JoinSpec *spec);

#endif
