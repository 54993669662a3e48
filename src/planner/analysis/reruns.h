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

/*
 * Whether some parameters would make the rel cost so little that starting a node takes longer.  Its
 * estimate says nothing of that, being an average at best.
 */
extern bool execution_may_be_short(const RelOptInfo *rel);

#endif
