/*
 * worker_calls.h
 *	  Lets workers call a subquery that core would keep in the leader.
 */
#ifndef SKEWSALT_PLANNER_SUBQUERY_WORKER_CALLS_H
#define SKEWSALT_PLANNER_SUBQUERY_WORKER_CALLS_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* Passes. */
extern void offer_subquery_to_workers(PlannerInfo *root, RelOptInfo *input_rel,
									  RelOptInfo *final_rel, void *extra);
extern Query *call_subqueries_in_workers(const Query *query);
extern void finish_worker_calls(PlannedStmt *statement);

#endif
