/*
 * keyed_scan.h
 *	  Chooses how a scan that is handed keys reads its table: through an index, or as planned.
 */
#ifndef SKEWSALT_SCAN_KEYED_SCAN_H
#define SKEWSALT_SCAN_KEYED_SCAN_H

#include "scan/keyed_reader.h"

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
extern bool keyed_scan_choose(PlanState *node, List *filters, Oid starting_user, KeyedScan *keyed);

/* The names of the indexes that the source's keys might be looked up in, for EXPLAIN. */
extern List *keyed_scan_index_names(KeySource *source);
extern char *shown_index_name(Oid index);

#endif
