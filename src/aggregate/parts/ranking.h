/*
 * ranking.h
 *	  The part that selects by rank among each group's distinct values, for percentiles.
 */
#ifndef SKEWSALT_AGGREGATE_PARTS_RANKING_H
#define SKEWSALT_AGGREGATE_PARTS_RANKING_H

#include "aggregate/parts/part.h"
#include "sort/sample.h"

/*
 * The aggregates are percentiles of one argument in one order.  The part's rows are the group's
 * columns, then a value and its count.  The hot set must have stopped growing before the first.
 */
extern Part *ranking_create(PartContext *context, List *aggregates, List *output_columns,
							Sample *sample);

#endif
