/*
 * input.h
 *	  Reads a child plan in batches.
 */
#ifndef SKEWSALT_BATCH_INPUT_H
#define SKEWSALT_BATCH_INPUT_H

#include "batch/expr.h"
#include "batch/heap_reader.h"

typedef struct BatchInput
{
	PlanState *child;
	Batch *batch; /* in the shape of the child's target list */
	ColumnType *types;
	Arena *values; /* lasts as long as the batch; what callers add here shrinks later batches */
	int batch_size;
	bool exhausted;

	/* Set if we apply the child's qual and target list to its scan tuples ourselves. */
	bool bypasses_slots;
	HeapReader *heap; /* if the child is a Seq Scan, else it is a BatchNode */
	Batch *scanned;
	List *conditions;
	List *outputs;
	Bitmapset *condition_columns;
	Bitmapset *output_columns;
	Selection selection;
} BatchInput;

/* Initializes the child plan and lists it in the parent's custom_ps. */
extern BatchInput *batch_input_create(CustomScanState *parent, Plan *child, int eflags);

/* Returns at least one row, or NULL at the end.  The batch lasts until the next call. */
extern Batch *batch_input_next(BatchInput *input);

extern void batch_input_rescan(BatchInput *input, Bitmapset *changed_params);
extern void batch_input_end(BatchInput *input);

#endif
