/*
 * sorter.c
 *	  Sorts any number of rows within a memory limit.
 *
 * Rows that fit in memory are sorted by sort_rows().  Otherwise each bufferful is sorted and
 * written out, and those runs are merged.  That is slower, so a team first cuts them into ranges.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "sort/merge.h"
#include "sort/sorter.h"

#define MAX_BUFFERED_ROWS (PG_UINT32_MAX / 4)

/* It may use as much as the least work_mem, whatever its share. */
#define MIN_SORT_MEMORY ((Size) 64 * 1024)

struct Sorter
{
	const RowLayout *layout;
	SortKeys *keys;
	Meter *meter;
	MemoryContext context;
	Size memory; /* for the buffer or the merge; the rest is for moving rows between them */

	RowBuffer *buffer;
	uint64 *order; /* for as many rows as the buffer has room for; NULL until they are sorted */
	EqualKeys *equal_keys;
	uint32 rows_read;
	Merge *merge; /* NULL while the rows fit in the buffer */
};

Sorter *
sorter_create(const RowLayout *layout, SortKeys *keys, Size memory, Meter *meter)
{
	return palloc_copy((Sorter){.layout = layout,
								.keys = keys,
								.meter = meter,
								.context = CurrentMemoryContext,
								.memory = memory - memory / 4,
								.buffer = row_buffer_create(layout->types, layout->ncolumns)});
}

static Size
bytes_per_row(const Sorter *sorter)
{
	return sorter->buffer->ncolumns * BUFFER_BYTES_PER_VALUE + SORT_BYTES_PER_ROW;
}

uint64
sorter_capacity(const Sorter *sorter, Size value_size)
{
	return Min(sorter->memory / (bytes_per_row(sorter) + value_size), MAX_BUFFERED_ROWS);
}

static bool
would_fit(const Sorter *sorter, uint64 nrows, uint64 value_bytes)
{
	return nrows <= MAX_BUFFERED_ROWS &&
		   nrows * bytes_per_row(sorter) + value_bytes <= Max(sorter->memory, MIN_SORT_MEMORY);
}

static void
forget_order(Sorter *sorter)
{
	if (sorter->order)
		pfree(sorter->order);
	sorter->order = NULL;
}

static void
sort_buffer(Sorter *sorter)
{
	RowBuffer *buffer = sorter->buffer;

	if (sorter->order == NULL)
		sorter->order =
			MemoryContextAllocHuge(sorter->context, buffer->capacity * SORT_BYTES_PER_ROW);
	sorter->equal_keys = (EqualKeys *) (sorter->order + (Size) 2 * buffer->nrows);
	sort_rows(sorter->keys, buffer->columns, buffer->nrows, sorter->order, sorter->equal_keys);
	sorter->rows_read = 0;
	meter_note_memory(sorter->meter);
}

/* Empties the buffer into a run of the merge. */
static void
write_run(Sorter *sorter)
{
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);

	if (sorter->merge == NULL)
		sorter->merge =
			merge_create(sorter->layout, sorter->keys, Max(sorter->memory, MIN_SORT_MEMORY));
	MemoryContextSwitchTo(caller);

	sort_buffer(sorter);
	merge_add_run(sorter->merge, sorter->buffer, sorter->order);
	row_buffer_reset(sorter->buffer);
}

void
sorter_put(Sorter *sorter, const Column *columns, const Selection *selection)
{
	RowBuffer *buffer = sorter->buffer;
	uint64 needed = (uint64) buffer->nrows + selection->count;
	Size value_bytes = buffer->values->used;

	if (selection->count == 0)
		return;
	if (buffer->nrows > 0 && !would_fit(sorter, needed, value_bytes))
	{
		write_run(sorter);
		needed = selection->count;
		value_bytes = 0;
	}
	if (needed > buffer->capacity || !would_fit(sorter, buffer->capacity, value_bytes))
	{
		/* Leave room for the values of the rows to come, taking them to be like those so far. */
		uint64 fitting = sorter_capacity(sorter, value_bytes / needed + 1);

		forget_order(sorter);
		row_buffer_resize(buffer, Max(Min(needed * 2, fitting), needed));
	}
	row_buffer_append(buffer, columns, selection->rows, selection->count);
}

void
sorter_sort(Sorter *sorter)
{
	if (sorter->merge == NULL)
	{
		sort_buffer(sorter);
		return;
	}
	write_run(sorter);
	forget_order(sorter);
	row_buffer_release(sorter->buffer);
	sorter->meter->own->spilled_bytes += merge_start(sorter->merge);
	meter_note_memory(sorter->meter);
}

uint32
sorter_read(Sorter *sorter, const Column *columns, EqualKeys *equal_keys, uint32 max_rows)
{
	uint32 count = Min(sorter->buffer->nrows - sorter->rows_read, max_rows);

	CHECK_FOR_INTERRUPTS();
	if (sorter->merge)
		return merge_read(sorter->merge, columns, equal_keys, max_rows);
	row_buffer_gather(sorter->buffer, sorter->order + sorter->rows_read, count, columns);
	if (equal_keys)
		memcpy(equal_keys, sorter->equal_keys + sorter->rows_read, count * sizeof(EqualKeys));
	sorter->rows_read += count;
	return count;
}

void
sorter_reset(Sorter *sorter)
{
	if (sorter->merge)
		merge_free(sorter->merge);
	sorter->merge = NULL;
	row_buffer_reset(sorter->buffer);
}
