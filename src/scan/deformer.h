/*
 * deformer.h
 *	  Takes the columns of heap tuples as they are needed, for the rows that still need them.
 */
#ifndef SKEWSALT_SCAN_DEFORMER_H
#define SKEWSALT_SCAN_DEFORMER_H

#include "access/htup_details.h"
#include "nodes/bitmapset.h"

#include "batch/batch.h"

typedef struct Deformer Deformer;

/* It will fill the batch, which has a column for each attribute that is ever asked for. */
extern Deformer *deformer_create(Batch *batch);

/* Moves on to other tuples, one for each of the batch's rows.  Values will point into them. */
extern void deformer_start(Deformer *deformer, TupleDesc row_type, const HeapTupleHeader *tuples);

/*
 * For the selected rows.  Until the next start, each selection must be part of the one before it.
 */
extern void deformer_fill(Deformer *deformer, const Selection *selection, const Bitmapset *columns);

/* Roughly the nanoseconds that it takes to get from one column of a row to a later one. */
extern double deformer_cost(const Deformer *deformer, int from, int to);

#endif
