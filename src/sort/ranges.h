/*
 * ranges.h
 *	  Divides rows into ranges of their sort keys that hold about equal numbers of rows.
 *
 * One participant chooses the bounds from a sample and shares them.  Each then loads them, and
 * routes rows.  No row of a range sorts after any row of the next.
 */
#ifndef SKEWSALT_SORT_RANGES_H
#define SKEWSALT_SORT_RANGES_H

#include "common/pg_prng.h"

#include "runtime/exchange.h"
#include "sort/row_buffer.h"
#include "sort/sort_keys.h"

typedef struct RangeOptions
{
	int nranges; /* at most */

	/* Rows that are equal in this many leading keys stay together, unless they exceed a range. */
	int group_keys;

	/* May rows that are equal in every key be dealt out among several ranges? */
	bool split_ties;
} RangeOptions;

/* Holds no pointer, so its size bytes can be copied to shared memory. */
typedef struct RangeBounds
{
	Size size;
	int nranges;
	char data[FLEXIBLE_ARRAY_MEMBER];
} RangeBounds;

typedef struct Ranges Ranges;

typedef struct Sample
{
	RowBuffer *rows;
	double share; /* of the rows that are offered */
	Size memory;  /* it takes no more once their values fill this */
	pg_prng_state random;
} Sample;

extern Sample sample_create(const ColumnType *types, int ncolumns, double share, Size memory);
extern void sample_rows(Sample *sample, const Column *columns, const Selection *selection);
extern void sample_run(Sample *sample, RunReader *reader, Store *store, Run run);

/* Chooses at most that many ranges, and returns their RangeBounds in the team's memory. */
extern SharedPointer sample_share_ranges(const Sample *sample, SortKeys *keys, int nranges,
										 Team *team);

/* Only the sample's key columns are read. */
extern RangeBounds *ranges_choose(SortKeys *keys, const RowBuffer *sample, RangeOptions options);

extern Ranges *ranges_load(SortKeys *keys, const RangeBounds *bounds);

/* Sets range_of[row] for the selected rows. */
extern void ranges_route(Ranges *ranges, const Column *columns, const Selection *selection,
						 uint16 *range_of);

/* Whether the range is sure to have all the rows of each of its groups. */
extern bool range_has_whole_groups(const RangeBounds *bounds, int range);

#endif
