/*
 * join_costs.h
 *	  The cost of a SaltedJoin path.
 */
#ifndef SKEWSALT_PLANNER_JOIN_JOIN_COSTS_H
#define SKEWSALT_PLANNER_JOIN_JOIN_COSTS_H

#include "planner/join/join_paths.h"

/* Sets the rows too. */
extern double count_tried_pairs(const JoinSpec *spec);
extern void cost_salted_join(PlannerInfo *root, SaltedJoinPath *path);

/* A path's cost is that of its first execution.  This compares the later ones, if any. */
extern bool core_reruns_faster(const JoinSpec *spec);

#endif
