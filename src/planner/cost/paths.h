/*
 * paths.h
 *	  What the paths of salted joins and groupings share.
 */
#ifndef SKEWSALT_PLANNER_COST_PATHS_H
#define SKEWSALT_PLANNER_COST_PATHS_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

/* Fills all but the rows and costs.  With workers, the path is partial. */
extern void init_salted_path(CustomPath *path, const CustomPathMethods *methods, RelOptInfo *rel,
							 PathTarget *target, List *inputs, int workers);

extern bool is_path_of(const Path *path, const CustomPathMethods *methods);

/* Bare clauses or RestrictInfos, in the order in which core would check them. */
extern List *order_conditions(PlannerInfo *root, List *conditions);

#endif
