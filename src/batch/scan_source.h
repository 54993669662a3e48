/*
 * scan_source.h
 *	  Takes a node's scan tuples as columns, with no slot in between.
 */
#ifndef SKEWSALT_BATCH_SCAN_SOURCE_H
#define SKEWSALT_BATCH_SCAN_SOURCE_H

#include "batch/expr.h"

typedef struct ScanSource ScanSource;

/* Whether the node is a heap Seq Scan or a BatchNode, with expressions that we can run. */
extern bool scan_source_supports(PlanState *node);

/* A source is made from one node, and serves all that are alike, such as a table's partitions. */
extern ScanSource *scan_source_create(PlanState *node, PlanState *parent);
extern bool scan_source_serves(const ScanSource *source, PlanState *node);

/*
 * Does for a batch what ExecProcNode() does for a row.  NULL at the end; the batch may be empty.
 * Another node may be passed only after the end or a release.
 */
extern Batch *scan_source_next(ScanSource *source, PlanState *node, int max_rows);

/* Unpins its pages, and makes it ready for a rescan. */
extern void scan_source_release(ScanSource *source);

#endif
