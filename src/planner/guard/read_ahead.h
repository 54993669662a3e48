/*
 * read_ahead.h
 *	  Tells whether reading past the row where core would stop could raise an error.
 */
#ifndef SKEWSALT_PLANNER_GUARD_READ_AHEAD_H
#define SKEWSALT_PLANNER_GUARD_READ_AHEAD_H

#include "planner/analysis/demand.h"

/* For a grouping, a window or a DISTINCT, while rel has only core's paths. */
extern bool step_may_fail_ahead(PlannerInfo *root, BlockStep step, const RelOptInfo *input_rel,
								RelOptInfo *rel);

/* For any join of the block. */
extern bool joins_may_fail_ahead(PlannerInfo *root);

#endif
