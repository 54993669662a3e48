/*
 * repeated_gathers.h
 *	  Keeps a nested loop from running a parallel SaltedAggregate again for each outer row.
 */
#ifndef SKEWSALT_PLANNER_AGGREGATE_REPEATED_GATHERS_H
#define SKEWSALT_PLANNER_AGGREGATE_REPEATED_GATHERS_H

#include "nodes/plannodes.h"

extern void materialize_repeated_gathers(PlannedStmt *statement);

#endif
