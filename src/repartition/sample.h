/*
 * sample.h
 *	  Chooses a SaltedExchange's ranges from a sample of its spooled rows.
 */
#ifndef SKEWSALT_REPARTITION_SAMPLE_H
#define SKEWSALT_REPARTITION_SAMPLE_H

#include "runtime/run_reader.h"
#include "sort/ranges.h"

/* Each of the spool's partitions must be a random sample.  Returns a RangeBounds. */
extern SharedPointer share_sampled_bounds(SortKeys *keys, int nranges, Exchange *spool,
										  RunReader *reader);

#endif
