/*
 * group_rows.h
 *	  Reads a Sorter's rows by the groups of a GroupTable.
 */
#ifndef SKEWSALT_AGGREGATE_GROUPING_GROUP_ROWS_H
#define SKEWSALT_AGGREGATE_GROUPING_GROUP_ROWS_H

#include "batch/group_table.h"
#include "runtime/counters.h"
#include "sort/sort_keys.h"

typedef struct GroupRows GroupRows;

/* A row has a column like each of the expressions.  The keys, if any, order each group's rows. */
extern GroupRows *group_rows_create(List *columns, const SortKeySpec *keys, int nkeys);
extern void group_rows_start(GroupRows *rows, Size memory, Meter *meter);

/* The rows' groups must be the ones that the table has just looked up. */
extern void group_rows_put(GroupRows *rows, const GroupTable *table, const Column *columns,
						   const Selection *selection);

/*
 * The position in group_rows_columns() of the group's next row, or -1.  The row lasts until the
 * next call.  Groups must be asked for in order, and rows that were not asked for are skipped.
 */
extern int group_rows_next(GroupRows *rows, GroupId group);
extern const Column *group_rows_columns(const GroupRows *rows);

/* Touches no shared memory. */
extern void group_rows_reset(GroupRows *rows);

#endif
