/*
 * join_bounds.h
 *	  Chooses the conditions by which a join searches the build rows of a key.
 */
#ifndef SKEWSALT_PLANNER_JOIN_JOIN_BOUNDS_H
#define SKEWSALT_PLANNER_JOIN_JOIN_BOUNDS_H

#include "planner/join/join_paths.h"

/* Returns bounds as JoinPlan has them, or NIL. */
extern List *choose_bounds(PlannerInfo *root, const JoinSpec *spec);

#endif
