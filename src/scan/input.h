/*
 * input.h
 *	  Reads a child plan in batches.
 */
#ifndef SKEWSALT_SCAN_INPUT_H
#define SKEWSALT_SCAN_INPUT_H

#include "batch/slicer.h"
#include "scan/scan_source.h"

typedef struct BatchInput
{
	PlanState *child;
	int ncolumns; /* of the child's target list */
	ColumnType *types;
	Slicer *slicer; /* cuts what the child gives into the batches that we hand out */
	Arena *values;	/* the slicer's, for what the caller computes from a batch */
	int batch_size;
	uint64 nbatches;
	bool exhausted;
	bool gives_tuples; /* its batches have one column, of HeapTuples, in place of the child's */
	bool filtered;	   /* its rows depend on a key filter, so they must not be kept over a rescan */

	/* The nodes that we read: the child, or its members if it is an Append that we drive. */
	AppendState *append;
	int nmembers;
	PlanState **members;
	ScanSource **sources; /* NULL for a member whose rows are copied from slots */
	bool member_done;

	Batch *copied;
	Arena *copied_values;
	Sieve *copied_sieve;
} BatchInput;

/* Initializes the child plan and lists it in the parent's custom_ps. */
extern BatchInput *batch_input_create(CustomScanState *parent, Plan *child, int eflags);

/*
 * The same for a parent that puts the rows in slots, and can take whole tuples: see gives_tuples.
 */
extern BatchInput *batch_input_create_for_slots(CustomScanState *parent, Plan *child, int eflags);

/* batch_input_create() in two steps. */
extern PlanState *init_child(CustomScanState *parent, Plan *child, int eflags);
extern BatchInput *batch_input_over(CustomScanState *parent, PlanState *child);

/*
 * Allows the input to drop the rows whose value in a zero-based column fails the filter, as far
 * down the plan as it can.  It may also return any of them.  To be called before the first batch is
 * read.
 */
extern void batch_input_add_filter(BatchInput *input, int column, KeyFilter *filter);

/*
 * Returns at least one row, or NULL at the end.  The batch lasts until the next call.  Unless it
 * has only one row, its values are small even when detoasted.  To bound what it computes from them
 * too, the caller puts that between slicer_begin_computing() and slicer_end_computing().
 */
extern Batch *batch_input_next(BatchInput *input);

/* Whether reading more rows than are wanted might raise an error. */
extern bool batch_input_can_fail(const BatchInput *input);

extern void batch_input_rescan(BatchInput *input, Bitmapset *changed_params);
extern void batch_input_end(BatchInput *input);

#endif
