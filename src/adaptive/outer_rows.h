/*
 * outer_rows.h
 *	  The OuterRows node, which stands for the outer side in each method of an AdaptiveJoin.
 */
#ifndef SKEWSALT_ADAPTIVE_OUTER_ROWS_H
#define SKEWSALT_ADAPTIVE_OUTER_ROWS_H

#include "nodes/extensible.h"

#include "batch/batch.h"

/* Where the node gets its rows.  next() behaves as BatchNode.next_batch does. */
typedef struct RowFeed
{
	Batch *(*next)(void *owner, int max_rows);
	void *owner;
} RowFeed;

/* The plan's custom_private holds the number of an executor parameter. */
extern const CustomScanMethods outer_rows_scan_methods;

/* Gives the feed to the next OuterRows node with this parameter that is initialized. */
extern void offer_row_feed(EState *estate, int param, RowFeed *feed);

#endif
