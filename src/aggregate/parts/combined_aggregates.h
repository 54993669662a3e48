/*
 * combined_aggregates.h
 *	  The part for aggregates whose partial states can be combined.
 */
#ifndef SKEWSALT_AGGREGATE_PARTS_COMBINED_AGGREGATES_H
#define SKEWSALT_AGGREGATE_PARTS_COMBINED_AGGREGATES_H

#include "aggregate/parts/part.h"

/*
 * Its rows have these types.  An accumulator whose output column is NO_COLUMN is left for someone
 * else to finish.
 */
extern Part *combined_aggregates_create(PartContext *context, const ColumnType *types, int ncolumns,
										List *accumulators);

#endif
