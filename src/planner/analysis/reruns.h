/*
 * reruns.h
 *	  What changes between the executions of a correlated subquery or a recursive term.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_RERUNS_H
#define SKEWSALT_PLANNER_ANALYSIS_RERUNS_H

#include "nodes/pathnodes.h"

extern bool may_run_again(const PlannerInfo *root);

/* Whether the rel's rows depend on the execution.  It is a guess, fit only for costs. */
extern bool rel_varies(PlannerInfo *root, const RelOptInfo *rel);

/* With the most favourable parameters.  The estimate is an average at best. */
extern Cost least_execution_cost(Path *path);

#endif
