/*
 * index_reader.h
 *	  Collects an Index Only Scan's columns in batches, before its qual and target list see them.
 */
#ifndef SKEWSALT_SCAN_INDEX_READER_H
#define SKEWSALT_SCAN_INDEX_READER_H

#include "nodes/execnodes.h"

#include "batch/batch.h"

typedef struct IndexReader IndexReader;

/* Whether the node is an Index Only Scan of a btree that stores values as the scan returns them. */
extern bool index_reader_supports(PlanState *node);

/* It will fill those of the batch's columns that have arrays. */
extern IndexReader *index_reader_create(Batch *batch);

/* Moves on to the next visible rows and returns their number, which is zero at the end. */
extern int index_reader_advance(IndexReader *reader, IndexOnlyScanState *node, int max_rows);

extern void index_reader_release(IndexReader *reader);

#endif
