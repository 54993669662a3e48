/*
 * distinct_set.h
 *	  The distinct values that some arguments take in each group.
 */
#ifndef SKEWSALT_AGGREGATE_DISTINCT_SET_H
#define SKEWSALT_AGGREGATE_DISTINCT_SET_H

#include "aggregate/grouping.h"

/*
 * It hands on rows of the group's columns, then the values, then their count.  Accumulators and
 * rankings for those rows are added before distinct_set_connect().
 */
typedef struct DistinctSet
{
	List *values; /* Argument */
	List *operators;
	Argument *filter;
	List *accumulators;
	List *rankings;
	bool counts;

	Grouping *groups; /* the node's */
	Grouping *pairs;  /* by the group's keys and the values */
	List *row;		  /* Argument: what pairs takes */
	Column *columns;
	Feed *input;
	Feed *output; /* NULL without accumulators */

	/* The rest lasts for one scan. */
	Batch *finished;  /* in the shape of pairs, then the count */
	Batch *handed_on; /* a view of it */
	bool offered_sample;
} DistinctSet;

/* group_row lists the Arguments behind the shape of groups.  The weight may be NULL. */
extern void distinct_set_connect(DistinctSet *set, Grouping *groups, List *group_row,
								 Argument *weight);

/* Follows the start of the node's grouping, and calls team_object(). */
extern void distinct_set_start(DistinctSet *set);
extern void distinct_set_add_rows(DistinctSet *set, const Selection *all_rows,
								  const uint32 *group_hashes);

/* Deduplicates one unit of pairs, and hands its rows on. */
extern void distinct_set_run_unit(DistinctSet *set, int unit);

#endif
