/*
 * set_operations.h
 *	  Rewrites UNION, INTERSECT and EXCEPT as a grouping over UNION ALL.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_SET_OPERATIONS_H
#define SKEWSALT_PLANNER_REWRITE_SET_OPERATIONS_H

#include "nodes/parsenodes.h"

/* Returns a copy with every set operation rewritten that can be, or NULL if none can. */
extern Query *group_set_operations(const Query *query);

/* Whether the entry is the UNION ALL that a rewritten set operation groups. */
extern bool is_set_operation_input(const RangeTblEntry *entry);

#endif
