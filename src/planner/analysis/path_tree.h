/*
 * path_tree.h
 *	  The inputs of each kind of path, and what it wants from them.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_PATH_TREE_H
#define SKEWSALT_PLANNER_ANALYSIS_PATH_TREE_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

typedef enum OrderNeed
{
	NEEDS_NO_ORDER,
	PASSES_ORDER, /* it needs the input's order if its own parent needs one */
	NEEDS_ORDER,
} OrderNeed;

typedef enum Appetite
{
	READS_ALL,		 /* before it returns a row */
	READS_AS_ASKED,	 /* it stops when its own parent does */
	MAY_STOP_ITSELF, /* a LIMIT, a merge join, a first match */
} Appetite;

typedef struct InputUse
{
	OrderNeed order;
	Appetite appetite;
	bool is_rescanned;
} InputUse;

/* The chosen path of a query block that is the statement itself or a subplan. */
extern Path *chosen_path(PlannerInfo *root);

/* A path's inputs.  That of a SubqueryScanPath belongs to its rel's subroot. */
extern List *input_paths(Path *path);

/* These take a position in that list.  Only a path of core's can be copied. */
extern InputUse input_use(PlannerInfo *root, Path *path, int position);
extern Path *copy_with_input(Path *path, int position, Path *input);

/* The same for a finished plan's outer input.  A node that no pass asks about may stop. */
extern Appetite appetite_for_outer_plan(const Plan *plan);

#endif
