/*
 * shared_ctes.h
 *	  Has a CTE that core would store computed by workers, and read by workers.
 */
#ifndef SKEWSALT_PLANNER_CTE_SHARED_CTES_H
#define SKEWSALT_PLANNER_CTE_SHARED_CTES_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* A mark must survive core's copies of the query, and only the parser reads a CTE's location. */
#define SHAREABLE_LOCATION (-2)

/* shareable_ctes.c */
extern void mark_shareable_ctes(Query *query);

extern void add_cte_writer(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
						   void *extra);
extern void add_cte_reader(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);
extern void add_cte_nodes(PlannedStmt *statement);

#endif
