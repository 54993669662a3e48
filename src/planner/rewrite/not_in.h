/*
 * not_in.h
 *	  Proposes an anti join in place of NOT IN.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_NOT_IN_H
#define SKEWSALT_PLANNER_REWRITE_NOT_IN_H

#include "nodes/parsenodes.h"

/* A callback of the registry. */
extern Query *join_not_in(const Query *query);

#endif
