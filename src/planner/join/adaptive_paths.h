/*
 * adaptive_paths.h
 *	  Gives a nested loop that could grow large a way out, as an AdaptiveJoin.
 */
#ifndef SKEWSALT_PLANNER_JOIN_ADAPTIVE_PATHS_H
#define SKEWSALT_PLANNER_JOIN_ADAPTIVE_PATHS_H

#include "nodes/pathnodes.h"

extern void note_nested_loops(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
							  RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);
extern void make_loops_adaptive(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
								void *extra);

#endif
