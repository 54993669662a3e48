/*
 * top_filter.h
 *	  Drops groups that cannot be among a query's first rows, before the rest of them is computed.
 */
#ifndef SKEWSALT_AGGREGATE_TOP_FILTER_H
#define SKEWSALT_AGGREGATE_TOP_FILTER_H

#include "aggregate/aggregate_plan.h"
#include "batch/batch.h"

typedef struct TopFilter TopFilter;

extern TopFilter *top_filter_create(TopBound bound, Oid type, Oid collation);

/* Selects the rows that sort no later than the bound's worth of values seen so far. */
extern void top_filter_select(TopFilter *filter, Column column, int nrows, Selection *kept);

#endif
