/*
 * batch_node.h
 *	  A CustomScan node that makes batches, and hands out rows to a parent that needs them.
 */
#ifndef SKEWSALT_SCAN_BATCH_NODE_H
#define SKEWSALT_SCAN_BATCH_NODE_H

#include "nodes/execnodes.h"

#include "batch/key_filter.h"

typedef struct BatchNode BatchNode;

struct BatchNode
{
	CustomScanState css;

	/*
	 * Returns from 1 to max_rows rows in the shape of custom_scan_tlist, or NULL at the end.  Only
	 * the columns that the plan's qual and target list read must be filled; the caller applies
	 * those two.  The batch lasts until the next call, and the caller does not change it.
	 */
	Batch *(*next_batch)(BatchNode *node, int max_rows);

	/*
	 * Optional.  Tells the node, before it runs, that its parent has no use for the rows whose
	 * value in a column of custom_scan_tlist fails the filter.  The node may pass that on to an
	 * input.
	 */
	void (*accept_filter)(BatchNode *node, int column, KeyFilter *filter);

	Bitmapset *output_columns; /* the columns that must be filled */

	/* For a parent that takes rows. */
	Batch *current;
	int next_row;
	int batch_size;
	int *copied_columns;
	int ncopied;
};

extern void batch_node_init(BatchNode *node, Batch *(*next_batch)(BatchNode *, int) );
extern void batch_node_forget_batch(BatchNode *node);

/* Sets those columns of a virtual slot that the node must fill. */
extern TupleTableSlot *batch_node_store_row(const BatchNode *node, const Batch *batch, int row,
											TupleTableSlot *slot);

/* Every BatchNode's ExecCustomScan callback. */
extern TupleTableSlot *batch_node_next_row(CustomScanState *state);

extern bool is_batch_node(const PlanState *node);

/* Adds an expression to a target list, even if an equal one is there. */
extern List *append_column(List *tlist, void *expr);

/* A target list of Vars that refer to those entries by position. */
extern List *refer_to_columns(List *tlist, int varno);

#endif
