/*
 * exclusion.h
 *	  The statements that skewsalt.excluded_queries leaves to core.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_EXCLUSION_H
#define SKEWSALT_PLANNER_DRIVER_EXCLUSION_H

#include "nodes/parsenodes.h"

/* The id by which users know a query that was planned with this text; 0 if it has none. */
extern int64 known_query_id(int64 own_id, const char *source);

extern bool is_excluded(const Query *query, const char *source);

#endif
