/*
 * window_paths.h
 *	  Offers SaltedWindow paths for window functions and DISTINCT ON.
 */
#ifndef SKEWSALT_PLANNER_WINDOW_WINDOW_PATHS_H
#define SKEWSALT_PLANNER_WINDOW_WINDOW_PATHS_H

#include "planner/window/window_stage.h"

extern void add_window_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *window_rel,
							 void *extra);
extern void add_distinct_on_paths(PlannerInfo *root, RelOptInfo *input_rel,
								  RelOptInfo *distinct_rel, void *extra);
extern void add_unsorted_distinct_on(PlannerInfo *root, RelOptInfo *input_rel,
									 RelOptInfo *final_rel, void *extra);

/* sort_paths.c */
extern void add_sort_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *rel, void *extra);

/* window_createplan.c */
typedef struct SaltedWindowPath
{
	CustomPath path;
	const WindowStage *stage;
	bool ordered;
} SaltedWindowPath;

extern const CustomPathMethods window_path_methods;
extern const CustomPathMethods sort_path_methods;

/* A mutator that makes each WindowFunc a plain call of its function, or of its aggregate. */
extern Node *as_plain_calls(Node *node, void *context);

/* The first must be called for each query block whose plan the second should visit. */
extern void note_windows(void);
extern void finish_window_nodes(PlannedStmt *statement);

#endif
