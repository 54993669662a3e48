/*
 * top_filter.h
 *	  Drops groups that cannot be among a query's first rows, before the rest of them is computed.
 */
#ifndef SKEWSALT_AGGREGATE_TOP_FILTER_H
#define SKEWSALT_AGGREGATE_TOP_FILTER_H

#include "aggregate/pipeline.h"

typedef struct TopFilter TopFilter;

/* Returns NULL if no group may be dropped.  Otherwise the filter computes the bound's column. */
extern TopFilter *top_filter_create(Pipeline *pipeline, TopBound bound);

/* Begins a scan, whose memory is the current context. */
extern void top_filter_start(TopFilter *filter);

/*
 * Of the first count groups in the table's states[], keeps those that sort no later than the
 * bound's worth of groups seen so far.  Returns how many are left.
 */
extern int top_filter_apply(TopFilter *filter, int count, Arena *arena);

#endif
