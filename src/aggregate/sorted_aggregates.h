/*
 * sorted_aggregates.h
 *	  The general path: core aggregates each group whole, in the participant that owns it.
 */
#ifndef SKEWSALT_AGGREGATE_SORTED_AGGREGATES_H
#define SKEWSALT_AGGREGATE_SORTED_AGGREGATES_H

#include "aggregate/grouping.h"

typedef struct SortedAggregates SortedAggregates;

/* group_row lists the Arguments behind the grouping's shape. */
extern SortedAggregates *sorted_aggregates_create(Grouping *groups, List *group_row,
												  Arguments *arguments, List *aggregates,
												  List *output_columns, List **hidden_aggs);
extern void sorted_aggregates_start(SortedAggregates *sorted, Size memory, Meter *meter);
extern void sorted_aggregates_add_rows(SortedAggregates *sorted, const Selection *all_rows,
									   const uint32 *hashes);

/* Finishes the first groups in the table's states[], and returns how many: at least one. */
extern int sorted_aggregates_finish(SortedAggregates *sorted, int count, Batch *output,
									Arena *arena);

/* Forgets the rows of the table's groups. */
extern void sorted_aggregates_reset(SortedAggregates *sorted);

#endif
