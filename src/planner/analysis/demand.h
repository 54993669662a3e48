/*
 * demand.h
 *	  What all that lies above a path wants of its rows.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_DEMAND_H
#define SKEWSALT_PLANNER_ANALYSIS_DEMAND_H

#include "planner/analysis/path_tree.h"

typedef struct Demand
{
	bool in_order;		 /* as its pathkeys promise */
	bool may_stop_early; /* perhaps only the first few */
} Demand;

extern Demand input_demand(InputUse use, Demand demand);

/* Whether the statement may be for a cursor. */
extern bool caller_may_stop_early(CmdType command);

/* A guess for a block whose readers have no paths yet, fit only for costs. */
extern bool reader_may_stop_early(const PlannerInfo *root, const Path *path);

/* Likewise, but on the safe side: whether anyone could notice the order of the block's rows. */
extern bool row_order_may_show(PlannerInfo *root);

#endif
