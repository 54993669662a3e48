/*
 * group_sorter.h
 *	  Collects the rows of a table's groups, and returns them group by group.
 */
#ifndef SKEWSALT_AGGREGATE_GROUP_SORTER_H
#define SKEWSALT_AGGREGATE_GROUP_SORTER_H

#include "batch/group_table.h"
#include "runtime/counters.h"

typedef struct GroupSorter GroupSorter;

/*
 * A row has a column like each of the expressions.  A valid operator sorts each group by the first.
 */
extern GroupSorter *group_sorter_create(PlanState *node, List *columns, Oid sort_operator);
extern void group_sorter_start(GroupSorter *sorter, Size memory, Meter *meter);
extern void group_sorter_put(GroupSorter *sorter, GroupId group, const Column *columns,
							 RowIndex row);

/*
 * The group's next row, or NULL.  It lasts until the next call.  Groups must be asked for in order,
 * and their rows that were not asked for are skipped.
 */
extern TupleTableSlot *group_sorter_next(GroupSorter *sorter, GroupId group);

/* Touches no shared memory. */
extern void group_sorter_reset(GroupSorter *sorter);

#endif
