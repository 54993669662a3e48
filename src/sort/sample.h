/*
 * sample.h
 *	  Draws the rows from which ranges are chosen.
 */
#ifndef SKEWSALT_SORT_SAMPLE_H
#define SKEWSALT_SORT_SAMPLE_H

#include "common/pg_prng.h"

#include "runtime/run_reader.h"
#include "sort/ranges.h"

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

#endif
