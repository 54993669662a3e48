/*
 * point_queries.h
 *	  Recognizes a point query that selects no hot key, without reading a table.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_POINT_QUERIES_H
#define SKEWSALT_PLANNER_ESTIMATE_POINT_QUERIES_H

#include "nodes/pathnodes.h"

/*
 * Whether the block joins one row, named by a unique column, to a table in which that row's key is
 * not hot.  The answer may be a minute old, so it is fit only for estimates.
 */
extern bool is_cold_point_query(PlannerInfo *root, List *classes);

#endif
