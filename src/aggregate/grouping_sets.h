/*
 * grouping_sets.h
 *	  Gives a node's parts their rows once for each grouping set.
 */
#ifndef SKEWSALT_AGGREGATE_GROUPING_SETS_H
#define SKEWSALT_AGGREGATE_GROUPING_SETS_H

#include "aggregate/aggregate_plan.h"
#include "aggregate/parts/part.h"

typedef struct GroupingSets GroupingSets;

/* The context's groups must have the plan's keys, and then the number of the set as one more. */
extern GroupingSets *grouping_sets_create(PartContext *context, const AggregatePlan *plan);

/* Returns a part to stand in for one that takes the input.  key_row has the input's own keys. */
extern Part *in_every_set(GroupingSets *sets, Part *part, List *key_row);

/* The hot keys of the node's grouping, which the totals are from the start. */
extern HotSet *grouping_sets_hot_set(const GroupingSets *sets, Team *team, double expected_rows);

/* Follows the start of the node's grouping.  Each empty set has a group, even if no row comes. */
extern void grouping_sets_add_totals(GroupingSets *sets);

/* Fills a column for each GROUPING() call, from the groups' columns. */
extern void grouping_sets_finish(const GroupingSets *sets, const Column *group_columns, int count,
								 const Column *results);

#endif
