/*
 * row_queue.h
 *	  Hands out an input's rows in any portions, and can read ahead to count those to come.
 */
#ifndef SKEWSALT_ADAPTIVE_ROW_QUEUE_H
#define SKEWSALT_ADAPTIVE_ROW_QUEUE_H

#include "scan/input.h"

typedef struct RowQueue
{
	BatchInput *input;
	bool input_ended;
	uint64 nrows; /* read from the input, and not yet handed out */

	const Batch *current; /* the input's own batch, or the copy that was last taken from copies */
	int position;
	bool current_is_copy;
	List *copies;  /* of Batch, in order */
	Arena *memory; /* of the copies; NULL until the first is made */
	Batch *view;
} RowQueue;

extern RowQueue *row_queue_create(BatchInput *input);
extern void row_queue_rescan(RowQueue *queue, Bitmapset *changed_params);

/* If the queue is empty, reads up to max_rows rows into it.  Returns false at the input's end. */
extern bool row_queue_fill(RowQueue *queue, int max_rows);

/* Reads up to max_rows at a time, until it holds nrows, the input ends or the budget is used up. */
extern void row_queue_read_ahead(RowQueue *queue, double nrows, int max_rows);

/* Takes from 1 to max_rows rows of a queue that is not empty.  They last until any next call. */
extern Batch *row_queue_take(RowQueue *queue, int max_rows);

/* Fills and takes.  Returns NULL at the input's end. */
extern Batch *row_queue_next(RowQueue *queue, int max_rows);

#endif
