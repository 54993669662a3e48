/*
 * scan_source.h
 *	  Takes a node's scan tuples as columns, with no slot in between.
 */
#ifndef SKEWSALT_BATCH_SCAN_SOURCE_H
#define SKEWSALT_BATCH_SCAN_SOURCE_H

#include "batch/expr.h"

typedef struct ScanSource ScanSource;

/* Returns NULL unless the node is a heap Seq Scan or a BatchNode, with expressions we can run. */
extern ScanSource *scan_source_create(PlanState *node, PlanState *parent, Arena *values);

/* Does for a batch what ExecProcNode() does for a row.  NULL at the end; the batch may be empty. */
extern Batch *scan_source_next(ScanSource *source, int max_rows);

/* Unpins its pages, and makes it ready for a rescan. */
extern void scan_source_release(ScanSource *source);

#endif
