/*
 * adaptive_paths.h
 *	  Makes nested loops adaptive.
 */
#ifndef SKEWSALT_PLANNER_JOIN_ADAPTIVE_PATHS_H
#define SKEWSALT_PLANNER_JOIN_ADAPTIVE_PATHS_H

#include "nodes/pathnodes.h"

#include "adaptive/adaptive_plan.h"

extern void note_nested_loops(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
							  RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);
extern void make_loops_adaptive(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
								void *extra);

/* adaptive_createplan.c */

/* Stands for the outer path, at no cost.  rows is what one participant is to expect. */
extern Path *create_outer_rows_path(const Path *outer, double rows, int feed_param);

/* hash is a SaltedJoin over an OuterRows path.  The result has the loop's estimates. */
extern Path *create_adaptive_path(const NestPath *loop, Path *hash, const AdaptivePlan *plan);

#endif
