/*
 * scan_source.h
 *	  Takes a node's scan tuples as columns, with no slot in between.
 */
#ifndef SKEWSALT_SCAN_SCAN_SOURCE_H
#define SKEWSALT_SCAN_SCAN_SOURCE_H

#include "scan/sieve.h"

/*
 * What profile() asks the executor for.  Core passes the extra bit on to workers, and ignores it.
 */
#define PROFILE_INSTRUMENTS (INSTRUMENT_ROWS | INSTRUMENT_TIMER | 1 << 30)

typedef struct ScanSource ScanSource;

/* Whether we can take the node's scan tuples as columns, and run its expressions. */
extern bool scan_source_supports(PlanState *node);
extern bool scan_source_supports_expressions(const Plan *plan);

/*
 * A source is made from one node, and serves all that are alike, such as a table's partitions. With
 * gives_tuples, the node must be a heap scan, and the only output is a HeapTuple for each row.
 */
extern ScanSource *scan_source_create(PlanState *node, PlanState *parent, bool gives_tuples);
extern bool scan_source_serves(const ScanSource *source, PlanState *node);

/* To be called once for each node that it will read, the one that it was made from included. */
extern void scan_source_attach(ScanSource *source, PlanState *node);

/*
 * Does for a batch what ExecProcNode() does for a row.  NULL at the end; the batch may be empty.
 * Another node may be passed only after the end or a reset.
 */
extern Batch *scan_source_next(ScanSource *source, PlanState *node, int max_rows);

/* To be called for each node that it serves.  The column is one of the target list's. */
extern void scan_source_add_filter(ScanSource *source, PlanState *node, int column,
								   KeyFilter *filter);

/* Whether one of the node's expressions might raise an error on some row. */
extern bool scan_source_can_fail(const ScanSource *source);

/* Unpins its pages, and makes it ready for a rescan. */
extern void scan_source_reset(ScanSource *source);

/*
 * An output may be a row's ctid or tableoid, as under an UPDATE.  This makes those read the two
 * columns that follow the table's own.
 */
extern List *with_identity_as_columns(List *outputs, int natts);

#endif
