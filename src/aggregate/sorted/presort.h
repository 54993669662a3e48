/*
 * presort.h
 *	  Has the whole team sort a hot group's rows, so that its owner need only read them.
 */
#ifndef SKEWSALT_AGGREGATE_SORTED_PRESORT_H
#define SKEWSALT_AGGREGATE_SORTED_PRESORT_H

#include "aggregate/parts/part.h"
#include "sort/sort_keys.h"

typedef struct Presort Presort;

/*
 * The feed's rows are the group's columns, then a column like each of the inputs.  The keys order
 * each group's rows, and name their columns among the inputs.  Returns NULL if there is no order to
 * sort by, or none for the groups' keys.
 */
extern Presort *presort_create(PartContext *context, Feed *feed, List *inputs,
							   const SortKeySpec *keys, int nkeys);

/* Begins a scan, after the grouping has.  An owner may use that much memory. */
extern void presort_start(Presort *self, Size memory);

/*
 * Three phases, after the one that seals the feed.  One participant plans.  All take part in the
 * other two, which are needed only if the plan has work for them.
 */
extern void presort_plan(Presort *self);
extern bool presort_has_work(const Presort *self);
extern void presort_route(Presort *self);
extern void presort_sort(Presort *self);

/*
 * Whether this group of the table was presorted.  If so, none of its rows has reached the feed's
 * collector.  Groups must be asked for in order.
 */
extern bool presort_begin_group(Presort *self, GroupId group);

/* The position in presort_columns() of its next row, or -1.  The row lasts until the next call. */
extern int presort_next(Presort *self);
extern const Column *presort_columns(const Presort *self);

/* Forgets the groups of the table.  Touches no shared memory. */
extern void presort_reset(Presort *self);

#endif
