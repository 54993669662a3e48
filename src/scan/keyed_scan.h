/*
 * keyed_scan.h
 *	  Chooses how a scan that is handed keys reads its table: through an index, or as planned.
 */
#ifndef SKEWSALT_SCAN_KEYED_SCAN_H
#define SKEWSALT_SCAN_KEYED_SCAN_H

#include "batch/key_filter.h"
#include "scan/keyed_reader.h"

/* Measured against a Seq Scan of cached pages that is read in batches, with a key filter. */
#define LISTING_COST (3 * cpu_tuple_cost)
#define SEARCH_COST (80 * cpu_tuple_cost)
#define ENTRY_COST (2 * cpu_tuple_cost)
#define HEAP_ROW_COST (2 * cpu_tuple_cost)

/* The keys are listed only if that costs at most this part of reading the tables whole. */
#define MAX_LISTING_SHARE 0.25

/* A filter on one entry of a scan's target list. */
typedef struct SentFilter
{
	int column;
	KeyFilter *filter;
} SentFilter;

/* What takes the place of a scan.  The expressions are over the reader's tuples. */
typedef struct KeyedScan
{
	KeyedReader *reader;
	TupleDesc row_type;
	List *outputs;
	List *conditions;
} KeyedScan;

/* To be called for each scan of a table that a source's filter reaches.  Its list may yet grow. */
extern void keyed_scan_enroll(PlanState *node, List *const *filters, KeySource *source);

/*
 * To be called before the scan's first row, in a context that lasts until its last.  Returns false
 * if it is to be read as planned.
 */
extern bool keyed_scan_choose(PlanState *node, List *filters, KeyedScan *keyed);

/* Whether a value to search for can be computed without an error, or running a subquery. */
extern bool is_known_value(Node *value);

/* The names of the indexes that the source's keys might be looked up in, for EXPLAIN. */
extern List *keyed_scan_index_names(KeySource *source);
extern char *shown_index_name(Oid index);

#endif
