/*
 * scalar_aggregates.h
 *	  Proposes a join with its groups in place of a scalar aggregate that has no index.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_SCALAR_AGGREGATES_H
#define SKEWSALT_PLANNER_REWRITE_SCALAR_AGGREGATES_H

#include "nodes/parsenodes.h"

/* A callback of the registry. */
extern Query *join_scalar_aggregates(const Query *query);

#endif
