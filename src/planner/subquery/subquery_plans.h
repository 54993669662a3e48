/*
 * subquery_plans.h
 *	  Puts a SaltedSubquery in front of each correlated subquery that could gain by it.
 */
#ifndef SKEWSALT_PLANNER_SUBQUERY_SUBQUERY_PLANS_H
#define SKEWSALT_PLANNER_SUBQUERY_SUBQUERY_PLANS_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* Callbacks of the registry, in the order of their calls. */
extern void mark_lateral_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);
extern void survey_subqueries(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
							  void *extra);
extern void add_subquery_nodes(PlannedStmt *statement);

#endif
