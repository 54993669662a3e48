/*
 * duplicate_filter.h
 *	  Drops rows that would add nothing to any of some DISTINCT aggregates.
 */
#ifndef SKEWSALT_AGGREGATE_SORTED_DUPLICATE_FILTER_H
#define SKEWSALT_AGGREGATE_SORTED_DUPLICATE_FILTER_H

#include "batch/group_table.h"

typedef struct DuplicateFilter DuplicateFilter;

/* Whether the aggregates are few, and all DISTINCT over values that can be hashed. */
extern bool duplicate_filter_serves(List *aggregates);

/*
 * A row is the group's columns, then those that the aggregates' Vars refer to.  Returns NULL if the
 * filter does not serve the aggregates, or if one computes its values from those columns.
 */
extern DuplicateFilter *duplicate_filter_create(GroupShape group, List *aggregates);
extern void duplicate_filter_start(DuplicateFilter *filter, Size memory);

/* Returns the rows to keep, which may still include duplicates.  They last until the next call. */
extern const Selection *duplicate_filter_apply(DuplicateFilter *filter, const Column *columns,
											   const Selection *selection);
extern void duplicate_filter_release(DuplicateFilter *filter);

#endif
