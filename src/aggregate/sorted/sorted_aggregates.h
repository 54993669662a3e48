/*
 * sorted_aggregates.h
 *	  The general part: core aggregates each group whole, in the participant that owns it.
 */
#ifndef SKEWSALT_AGGREGATE_SORTED_SORTED_AGGREGATES_H
#define SKEWSALT_AGGREGATE_SORTED_SORTED_AGGREGATES_H

#include "aggregate/parts/part.h"

/* It must be the node's first part, as it finishes fewer groups at a time if they are large. */
extern Part *sorted_aggregates_create(PartContext *context, List *aggregates, List *output_columns,
									  Argument *weight);

#endif
