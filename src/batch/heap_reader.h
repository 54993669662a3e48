/*
 * heap_reader.h
 *	  Reads a Seq Scan's heap pages straight into columns.
 */
#ifndef SKEWSALT_BATCH_HEAP_READER_H
#define SKEWSALT_BATCH_HEAP_READER_H

#include "nodes/execnodes.h"

#include "batch/batch.h"

typedef struct HeapReader HeapReader;

extern bool heap_reader_supports(PlanState *node);
extern HeapReader *heap_reader_create(void);

/* Moves on to the next visible tuples and returns their number, which is zero at the end. */
extern int heap_reader_advance(HeapReader *reader, SeqScanState *node, int max_rows);

/* Forgets the current tuples that are not selected. */
extern void heap_reader_keep(HeapReader *reader, const Selection *selection);

/* Fills these zero-based columns from the current tuples.  Values point into pinned pages. */
extern void heap_reader_deform(HeapReader *reader, const Bitmapset *columns, Batch *batch);

extern void heap_reader_release(HeapReader *reader);

#endif
