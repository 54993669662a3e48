/*
 * set_estimates.h
 *	  Estimates the rows of a set operation that was rewritten as a grouping.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_SET_ESTIMATES_H
#define SKEWSALT_PLANNER_REWRITE_SET_ESTIMATES_H

#include "utils/selfuncs.h"

extern bool describe_set_column(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
								VariableStatData *variable);
extern void correct_set_copies(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
							   void *extra);

#endif
