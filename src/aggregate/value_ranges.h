/*
 * value_ranges.h
 *	  Cuts the values of hot groups into ranges of about equal size, the same for the whole team.
 */
#ifndef SKEWSALT_AGGREGATE_VALUE_RANGES_H
#define SKEWSALT_AGGREGATE_VALUE_RANGES_H

#include "aggregate/value_order.h"
#include "batch/batch.h"
#include "runtime/team.h"

typedef struct ValueRanges
{
	Team *team;
	SortSupport order;
	ColumnType type;
	pg_atomic_uint64 *published;

	int count;	   /* zero until agreed */
	Datum *bounds; /* the lowest value of each range after the first */
} ValueRanges;

/* Calls team_object(). */
extern ValueRanges *value_ranges_create(Team *team, SortSupport order, ColumnType type);

/* The first participant to call this decides, from its sample.  The sample is reordered. */
extern void value_ranges_agree(ValueRanges *ranges, Datum *sample, int nsampled, int max_ranges);

static inline int
range_of_value(const ValueRanges *ranges, Datum value)
{
	int low = 0;

	for (int left = ranges->count; left > 1; left -= left / 2)
		low += compare_values(ranges->order, ranges->bounds[low + left / 2 - 1], value) <= 0 ?
				   left / 2 :
				   0;
	return low;
}

#endif
