/*
 * aggregate_joins.h
 *	  Proposes a join with its groups in place of a scalar aggregate that has no index.
 */
#ifndef SKEWSALT_PLANNER_AGGREGATE_JOINS_H
#define SKEWSALT_PLANNER_AGGREGATE_JOINS_H

#include "nodes/parsenodes.h"

/* A callback of the registry. */
extern Query *join_scalar_aggregates(const Query *query);

#endif
