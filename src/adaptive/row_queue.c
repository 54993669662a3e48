/*
 * row_queue.c
 *	  Hands out an input's rows in any portions, and can read ahead to count those to come.
 *
 * Rows normally stay in the input's batch.  Only reading ahead copies them, since the input reuses
 * its arrays.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "adaptive/row_queue.h"

RowQueue *
row_queue_create(BatchInput *input)
{
	RowQueue *queue = palloc0(sizeof(RowQueue));

	queue->input = input;
	queue->view = batch_create_view(input->ncolumns);
	return queue;
}

static void
forget_rows(RowQueue *queue)
{
	queue->nrows = 0;
	queue->current = NULL;
	queue->copies = NIL;
	if (queue->memory && queue->memory->used > 0)
		arena_reset(queue->memory);
}

void
row_queue_rescan(RowQueue *queue, Bitmapset *changed_params)
{
	batch_input_rescan(queue->input, changed_params);
	forget_rows(queue);
	queue->input_ended = false;
}

static const Batch *
read_batch(RowQueue *queue, int max_rows)
{
	const Batch *batch;

	/* An input's batches grow fourfold each time. */
	queue->input->batch_size = Min(queue->input->batch_size, max_rows / 4);
	batch = batch_input_next(queue->input);
	queue->input_ended = batch == NULL;
	queue->nrows += batch ? batch->nrows : 0;
	return batch;
}

bool
row_queue_fill(RowQueue *queue, int max_rows)
{
	if (queue->nrows == 0 && !queue->input_ended)
	{
		forget_rows(queue);
		queue->current = read_batch(queue, max_rows);
		queue->position = 0;
		queue->current_is_copy = false;
	}
	return queue->nrows > 0;
}

/* Appends a copy of a batch's rows, from the first one on. */
static void
keep_rows(RowQueue *queue, const Batch *batch, int first)
{
	MemoryContext caller = MemoryContextSwitchTo(queue->memory->context);
	Batch *copy = batch_create_view(batch->ncolumns);

	copy->nrows = batch->nrows - first;
	for (int i = 0; i < batch->ncolumns; i++)
	{
		ColumnType type = queue->input->types[i];
		Column *column = &copy->columns[i];

		column->values = arena_alloc(queue->memory, copy->nrows * sizeof(Datum), sizeof(Datum));
		column->nulls = arena_alloc(queue->memory, copy->nrows * sizeof(bool), sizeof(bool));
		memcpy(column->values, batch->columns[i].values + first, copy->nrows * sizeof(Datum));
		memcpy(column->nulls, batch->columns[i].nulls + first, copy->nrows * sizeof(bool));
		for (int row = 0; row < copy->nrows && !type.by_value; row++)
		{
			if (!column->nulls[row])
				column->values[row] = arena_copy(queue->memory, column->values[row], type);
		}
	}
	queue->copies = lappend(queue->copies, copy);
	MemoryContextSwitchTo(caller);
}

static bool
wants_more(const RowQueue *queue, double nrows)
{
	return (double) queue->nrows < nrows && !queue->input_ended &&
		   (queue->memory == NULL ||
			MemoryContextMemAllocated(queue->memory->context, false) < get_hash_memory_limit() / 2);
}

void
row_queue_read_ahead(RowQueue *queue, double nrows, int max_rows)
{
	if (!wants_more(queue, nrows))
		return;

	if (queue->memory == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(queue));

		queue->memory = arena_create();
		MemoryContextSwitchTo(caller);
	}
	if (queue->current && !queue->current_is_copy)
	{
		keep_rows(queue, queue->current, queue->position);
		queue->current = NULL;
	}
	while (wants_more(queue, nrows))
	{
		const Batch *batch = read_batch(queue, max_rows);

		if (batch)
			keep_rows(queue, batch, 0);
	}
}

Batch *
row_queue_take(RowQueue *queue, int max_rows)
{
	Batch *view = queue->view;

	Assert(queue->nrows > 0);
	if (queue->current == NULL)
	{
		queue->current = linitial(queue->copies);
		queue->copies = list_delete_first(queue->copies);
		queue->position = 0;
		queue->current_is_copy = true;
	}

	batch_slice(view, queue->current, queue->position, max_rows);
	queue->position += view->nrows;
	queue->nrows -= view->nrows;
	if (queue->position == queue->current->nrows)
		queue->current = NULL;
	return view;
}

Batch *
row_queue_next(RowQueue *queue, int max_rows)
{
	return row_queue_fill(queue, max_rows) ? row_queue_take(queue, max_rows) : NULL;
}
