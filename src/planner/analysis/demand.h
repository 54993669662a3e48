/*
 * demand.h
 *	  Tells whether core's plan may stop reading some rows before their end.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_DEMAND_H
#define SKEWSALT_PLANNER_ANALYSIS_DEMAND_H

#include "nodes/pathnodes.h"

/* The steps of a query block, in the order in which its rows pass through them. */
typedef enum BlockStep
{
	STEP_JOIN,
	STEP_GROUP,
	STEP_WINDOW,
	STEP_DISTINCT,
} BlockStep;

/*
 * Each returns NULL if every row is sure to be read.  Otherwise it returns the outermost block that
 * the rows pass through before whatever stops them, which is root or one of its ancestors.
 */

/* For the rows of a path that has just completed the step. */
extern PlannerInfo *find_early_stop(PlannerInfo *root, BlockStep step, const Path *path);

/* For the rows of the block's joins, in any order that those could give. */
extern PlannerInfo *find_early_stop_of_joins(PlannerInfo *root);

/* Whether the block's reader may stop before the end of one of its final paths. */
extern bool reader_may_stop_early(PlannerInfo *root, const Path *path);

/* Whether the statement is known to be for a cursor. */
extern bool caller_may_stop_early(CmdType command);

#endif
