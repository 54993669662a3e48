/*
 * all_groups.h
 *	  Answers a scalar aggregate subquery from its groups, which are all computed at once.
 */
#ifndef SKEWSALT_SUBQUERY_ALL_GROUPS_H
#define SKEWSALT_SUBQUERY_ALL_GROUPS_H

#include "nodes/execnodes.h"

#include "subquery/key_index.h"
#include "subquery/subquery_plan.h"

typedef struct AllGroups AllGroups;

/* node is the SaltedSubquery, whose inner plan gives the groups.  Nothing is computed yet. */
extern AllGroups *all_groups_create(PlanState *node, const GroupsPlan *plan);

extern void all_groups_compute(AllGroups *groups, KeyIndex *index);

/* The subquery's row for the current parameters, or NULL if HAVING rejects it. */
extern TupleTableSlot *all_groups_answer(AllGroups *groups, KeyIndex *index);

/* What core's plan should cost for the current parameters if their key is hot, or else 0. */
extern Cost hot_miss_cost(AllGroups *groups);

#endif
