/*
 * distinct_set.h
 *	  The part that finds the distinct values that some arguments take in each group.
 */
#ifndef SKEWSALT_AGGREGATE_PARTS_DISTINCT_SET_H
#define SKEWSALT_AGGREGATE_PARTS_DISTINCT_SET_H

#include "aggregate/parts/part.h"
#include "sort/sample.h"

typedef struct DistinctSetSpec
{
	List *values; /* Argument */
	List *operators;
	Argument *filter;

	/* These take rows of the group's columns, then the values, then their count if it is wanted. */
	List *consumers;
	bool counts;
	Argument *weight; /* of a row in that count, or NULL */
	Sample *sample;	  /* if not NULL, it is filled before they get their first rows */
} DistinctSetSpec;

extern Part *distinct_set_create(PartContext *context, DistinctSetSpec spec);

/* See split_oversized_partitions().  This does something only under grouping sets. */
extern void distinct_set_split(Part *part, bool take_part);

/* Once all participants have sealed it: deduplicates the units that we claim, for its consumers. */
extern void distinct_set_hand_on(Part *part);

/* Ends its scan.  Touches no shared memory. */
extern void distinct_set_stop(Part *part);

#endif
