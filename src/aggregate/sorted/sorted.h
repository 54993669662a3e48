/*
 * sorted.h
 *	  The general route: core aggregates each group whole, in the participant that owns it.
 */
#ifndef SKEWSALT_AGGREGATE_SORTED_SORTED_H
#define SKEWSALT_AGGREGATE_SORTED_SORTED_H

#include "aggregate/parts/part.h"

/* It must be the node's first part, as it finishes fewer groups at a time if they are large. */
extern Part *sorted_aggregates_create(PartContext *context, List *aggregates, Argument *weight);

/* duplicate_filter.c */

typedef struct DuplicateFilter DuplicateFilter;

/* Whether the aggregates are few, and all DISTINCT over values that can be hashed. */
extern bool duplicate_filter_serves(List *aggregates);

/*
 * A row is the group's columns, then the inputs that the aggregates' Vars refer to.  Returns NULL
 * if the filter does not serve the aggregates, or if one computes its values from the inputs.
 */
extern DuplicateFilter *duplicate_filter_create(const PartContext *context, List *row,
												List *aggregates);
extern void duplicate_filter_start(DuplicateFilter *filter, Size memory);

/* Returns the rows to keep, which may still include duplicates.  They last until the next call. */
extern const Selection *duplicate_filter_apply(DuplicateFilter *filter, const Column *columns,
											   const Selection *selection);
extern void duplicate_filter_release(DuplicateFilter *filter);

/* presort.c */

typedef struct Presort Presort;

/*
 * The feed's rows are the group's columns, then the inputs.  The keys order each group's rows, and
 * name their columns among the inputs.  Returns NULL if there is no order to sort by, or none for
 * the groups' keys.
 */
extern Presort *presort_create(PartContext *context, Feed *feed, const SortKeySpec *keys,
							   int nkeys);

/* Begins a scan, after the grouping has.  An owner may use that much memory. */
extern void presort_start(Presort *self, Size memory);

/*
 * Three phases, after the one that seals the feed.  One participant plans.  All take part in the
 * other two, which take place only if the plan has work for them.
 */
extern void presort_plan(Presort *self);
extern void presort_run(Presort *self, int second_phase);

/*
 * Where the rows of this group of the table will appear, if it was presorted.  Then none of them
 * has reached the feed's collector.  Groups must be asked for in order.
 */
extern const Column *presort_begin_group(Presort *self, GroupId group);

/* The position there of its next row, or -1.  The row lasts until the next call. */
extern int presort_next(Presort *self);

/* Forgets the groups of the table.  Touches no shared memory. */
extern void presort_reset(Presort *self);

#endif
