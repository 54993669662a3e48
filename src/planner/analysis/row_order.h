/*
 * row_order.h
 *	  Tells whether anyone could notice the order in which a query block returns its rows.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_ROW_ORDER_H
#define SKEWSALT_PLANNER_ANALYSIS_ROW_ORDER_H

#include "nodes/pathnodes.h"

/* True if the block's LIMIT, an outer query or the client may depend on it. */
extern bool row_order_may_show(PlannerInfo *root);

#endif
