/*
 * exchange_paths.h
 *	  Passes a query block's rows through a SaltedExchange.
 */
#ifndef SKEWSALT_PLANNER_EXCHANGE_EXCHANGE_PATHS_H
#define SKEWSALT_PLANNER_EXCHANGE_EXCHANGE_PATHS_H

#include "nodes/pathnodes.h"

#include "repartition/repartition_plan.h"

/*
 * Replaces the final rel's paths.  The plan's key columns are positions in processed_tlist, and a
 * partition count of zero is chosen here.  unordered_rel is the block's rel before ORDER BY, or
 * NULL if its rows are not the final ones, as under LIMIT.
 */
extern void require_exchange(PlannerInfo *root, RelOptInfo *final_rel, RelOptInfo *unordered_rel,
							 RepartitionPlan plan);

extern void finish_exchange_nodes(PlannedStmt *plan);

#endif
