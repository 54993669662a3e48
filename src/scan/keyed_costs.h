/*
 * keyed_costs.h
 *	  What it costs to look a join's keys up in an index.
 */
#ifndef SKEWSALT_SCAN_KEYED_COSTS_H
#define SKEWSALT_SCAN_KEYED_COSTS_H

#include "scan/index_way.h"

/* Measured against a Seq Scan of cached pages that is read in batches, with a key filter. */
#define LISTING_COST (3 * cpu_tuple_cost)
#define SEARCH_COST (80 * cpu_tuple_cost)

/* The keys are listed only if that costs at most this part of reading the tables whole. */
#define MAX_LISTING_SHARE 0.25

typedef struct Estimate
{
	Cost cost;
	int nkeys;
	int nhot;
} Estimate;

/* For so many searches, index entries, and rows fetched from so many of the table's pages. */
extern Cost lookup_cost(double nkeys, double entries, double fetched, double pages,
						double table_pages);

/* The way's keys must have been listed. */
extern Estimate estimate_way(const TableScan *scan, const IndexWay *way);
extern Cost whole_cost(const TableScan *scan);

#endif
