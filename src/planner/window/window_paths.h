/*
 * window_paths.h
 *	  Offers SaltedWindow paths for window functions and DISTINCT ON.
 */
#ifndef SKEWSALT_PLANNER_WINDOW_WINDOW_PATHS_H
#define SKEWSALT_PLANNER_WINDOW_WINDOW_PATHS_H

#include "planner/window/window_createplan.h"

extern void add_window_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *window_rel,
							 void *extra);
extern void add_distinct_on_paths(PlannerInfo *root, RelOptInfo *input_rel,
								  RelOptInfo *distinct_rel, void *extra);
extern void add_unsorted_distinct_on(PlannerInfo *root, RelOptInfo *input_rel,
									 RelOptInfo *final_rel, void *extra);

/* sort_paths.c */
extern void add_sort_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *rel, void *extra);

#endif
