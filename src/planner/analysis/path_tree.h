/*
 * path_tree.h
 *	  Finds the paths that the planner made its plan from.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_PATH_TREE_H
#define SKEWSALT_PLANNER_ANALYSIS_PATH_TREE_H

#include "nodes/pathnodes.h"

/* The chosen path of a query block that is the statement itself or a subplan. */
extern Path *chosen_path(PlannerInfo *root);

/* A path's inputs.  That of a SubqueryScanPath belongs to its rel's subroot. */
extern List *input_paths(Path *path);

#endif
