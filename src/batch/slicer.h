/*
 * slicer.h
 *	  Hands out a batch in slices that are small enough to compute on.
 *
 * Two things make a few rows take much memory: toasted values, which are measured beforehand, and
 * computed values, which are known only by computing them.  So a slice whose results overflow the
 * arena is taken back, and its rows come again in smaller slices.
 */
#ifndef SKEWSALT_BATCH_SLICER_H
#define SKEWSALT_BATCH_SLICER_H

#include "nodes/bitmapset.h"

#include "batch/arena.h"

typedef struct Slicer
{
	Arena *values;			  /* for what is computed from a slice; lasts as long as the slice */
	Bitmapset *sized_columns; /* varlenas whose detoasted size limits a slice */
	Batch *whole;
	Batch *view;
	int first_row; /* of the current slice */
	int nrows;
	int max_rows;
} Slicer;

/* The batches may have up to ncolumns. */
extern Slicer *slicer_create(int ncolumns, Bitmapset *sized_columns);

/* Moves on to another batch, or to none if it is NULL. */
extern void slicer_start(Slicer *slicer, Batch *batch);

/* Returns at least one row, or NULL when the batch is used up. */
extern Batch *slicer_next(Slicer *slicer);

/*
 * Expressions that are evaluated between these calls may be cut short.  If the second returns
 * false, their results are void and the slice has been taken back.
 */
extern void slicer_begin_computing(Slicer *slicer);
extern bool slicer_end_computing(Slicer *slicer);

#endif
