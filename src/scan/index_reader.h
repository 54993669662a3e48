/*
 * index_reader.h
 *	  Collects a btree's tuples in batches, in a form that the deformer can read.
 */
#ifndef SKEWSALT_SCAN_INDEX_READER_H
#define SKEWSALT_SCAN_INDEX_READER_H

#include "access/genam.h"

#include "scan/heap_reader.h"

/* Whether the node is an Index Only Scan of a btree that stores values as the scan returns them. */
extern bool index_reader_supports(PlanState *node);

/* As heap_reader_advance(). */
extern int index_reader_advance(HeapReader *reader, IndexOnlyScanState *node, int max_rows);

/*
 * Takes the visible tuple that the scan has just returned, and as many of those after it as need no
 * visit to the heap.  The step is -1 for a backward scan, and otherwise 1.
 */
extern void take_index_tuples(HeapReader *reader, IndexScanDesc scan, int step, int max_rows,
							  Buffer *map_page);

#endif
