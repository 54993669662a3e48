/*
 * all_groups.h
 *	  Answers a scalar aggregate subquery from its groups, which are all computed at once.
 */
#ifndef SKEWSALT_SUBQUERY_ALL_GROUPS_H
#define SKEWSALT_SUBQUERY_ALL_GROUPS_H

#include "nodes/execnodes.h"

#include "subquery/subquery_plan.h"

typedef struct AllGroups AllGroups;

/* node is the SaltedSubquery, whose inner plan gives the groups.  Nothing is computed yet. */
extern AllGroups *all_groups_create(PlanState *node, const GroupsPlan *plan, Size memory_limit);

/* These two return the number of groups, and the bytes that went to files. */
extern uint64 all_groups_compute(AllGroups *groups);
extern uint64 all_groups_file_size(const AllGroups *groups);

extern bool all_groups_are_computed(const AllGroups *groups);
extern void all_groups_forget(AllGroups *groups);

/* The subquery's row for the current parameters, or NULL if HAVING rejects it. */
extern TupleTableSlot *all_groups_answer(AllGroups *groups);

/* What core's plan should cost for the current parameters if their key is hot, or else 0. */
extern Cost hot_miss_cost(AllGroups *groups);

#endif
