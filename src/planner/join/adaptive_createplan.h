/*
 * adaptive_createplan.h
 *	  The paths of an AdaptiveJoin and of its OuterRows nodes, and the plans made from them.
 */
#ifndef SKEWSALT_PLANNER_JOIN_ADAPTIVE_CREATEPLAN_H
#define SKEWSALT_PLANNER_JOIN_ADAPTIVE_CREATEPLAN_H

#include "adaptive/adaptive_plan.h"

/* Stands for the outer path, at no cost.  rows is what one participant is to expect. */
extern Path *create_outer_rows_path(const Path *outer, double rows, int feed_param);

/* hash is a SaltedJoin over an OuterRows path.  The result has the loop's estimates. */
extern Path *create_adaptive_path(const NestPath *loop, Path *hash, const AdaptivePlan *plan);

#endif
