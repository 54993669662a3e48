/*
 * sorter.c
 *	  Sorts any number of rows within a memory limit.
 *
 * Rows that fit in memory are sorted by sort_rows().  If they outgrow it, they all move to core's
 * tuplesort, which is several times slower.  Callers avoid that by cutting their rows into ranges.
 */
#include "postgres.h"

#include <limits.h>

#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/tuplesort.h"

#include "sort/row_buffer.h"
#include "sort/sorter.h"

#define MAX_BUFFERED_ROWS (PG_UINT32_MAX / 4)

struct Sorter
{
	TupleDesc row_type;
	SortKeys *keys;
	MemoryContext context;
	Size buffer_memory;
	Size tuplesort_memory; /* a share of its own, as both are in use while the rows move */

	RowBuffer *buffer;
	uint64 *order; /* for as many rows as the buffer has room for; NULL until they are sorted */
	EqualKeys *equal_keys;
	uint32 rows_read;

	Tuplesortstate *tuplesort; /* NULL while the rows fit in the buffer */
	TupleTableSlot *input;
	TupleTableSlot *output; /* the next row to be read, or empty at the end */
	EqualKeys output_equal_keys;
	Column *row; /* the last row that was read from it */
};

Sorter *
sorter_create(TupleDesc row_type, SortKeys *keys, Size memory)
{
	Sorter *sorter = palloc0(sizeof(Sorter));
	ColumnType *types = palloc(row_type->natts * sizeof(ColumnType));

	for (int c = 0; c < row_type->natts; c++)
		types[c] = column_type(TupleDescAttr(row_type, c)->atttypid);
	sorter->row_type = row_type;
	sorter->keys = keys;
	sorter->context = CurrentMemoryContext;
	sorter->tuplesort_memory = memory / 4;
	sorter->buffer_memory = memory - sorter->tuplesort_memory;
	sorter->buffer = row_buffer_create(types, row_type->natts);
	return sorter;
}

static Size
bytes_per_row(const Sorter *sorter)
{
	return sorter->buffer->ncolumns * BUFFER_BYTES_PER_VALUE + SORT_BYTES_PER_ROW;
}

uint64
sorter_capacity(const Sorter *sorter, Size value_size)
{
	return Min(sorter->buffer_memory / (bytes_per_row(sorter) + value_size), MAX_BUFFERED_ROWS);
}

static bool
would_fit(const Sorter *sorter, uint64 nrows, uint64 value_bytes)
{
	return nrows <= MAX_BUFFERED_ROWS &&
		   nrows * bytes_per_row(sorter) + value_bytes <= sorter->buffer_memory;
}

bool
sorter_is_full(const Sorter *sorter, int count)
{
	const RowBuffer *buffer = sorter->buffer;

	return buffer->nrows > 0 &&
		   !would_fit(sorter, (uint64) buffer->nrows + count, buffer->values->used);
}

static void
forget_order(Sorter *sorter)
{
	if (sorter->order)
		pfree(sorter->order);
	sorter->order = NULL;
}

static void
put_in_tuplesort(Sorter *sorter, const Column *columns, uint32 row)
{
	TupleTableSlot *slot = ExecClearTuple(sorter->input);

	CHECK_FOR_INTERRUPTS();
	for (int c = 0; c < sorter->buffer->ncolumns; c++)
	{
		slot->tts_values[c] = columns[c].values[row];
		slot->tts_isnull[c] = columns[c].nulls[row];
	}
	tuplesort_puttupleslot(sorter->tuplesort, ExecStoreVirtualTuple(slot));
}

static void
create_slots(Sorter *sorter)
{
	int ncolumns = sorter->buffer->ncolumns;

	sorter->input = MakeSingleTupleTableSlot(sorter->row_type, &TTSOpsVirtual);
	sorter->output = MakeSingleTupleTableSlot(sorter->row_type, &TTSOpsMinimalTuple);
	sorter->row = palloc(ncolumns * sizeof(Column));
}

static void
move_to_tuplesort(Sorter *sorter)
{
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);
	int nkeys = sorter->keys->count;
	AttrNumber *columns = palloc(nkeys * sizeof(AttrNumber));
	Oid *operators = palloc(nkeys * sizeof(Oid));
	Oid *collations = palloc(nkeys * sizeof(Oid));
	bool *nulls_first = palloc(nkeys * sizeof(bool));

	for (int i = 0; i < nkeys; i++)
	{
		SortKeySpec spec = sorter->keys->keys[i].spec;

		columns[i] = (AttrNumber) (spec.column + 1);
		operators[i] = spec.sort_operator;
		collations[i] = spec.collation;
		nulls_first[i] = spec.nulls_first;
	}
	if (sorter->input == NULL)
		create_slots(sorter);
	sorter->tuplesort = tuplesort_begin_heap(
		sorter->row_type, nkeys, columns, operators, collations, nulls_first,
		(int) Min(sorter->tuplesort_memory / 1024, MAX_KILOBYTES), NULL, TUPLESORT_NONE);
	pfree(columns);
	pfree(operators);
	pfree(collations);
	pfree(nulls_first);
	MemoryContextSwitchTo(caller);

	for (uint32 row = 0; row < sorter->buffer->nrows; row++)
		put_in_tuplesort(sorter, sorter->buffer->columns, row);
	forget_order(sorter);
	row_buffer_release(sorter->buffer);
}

/* Sizes the buffer for that many more rows, unless they would not fit. */
static bool
make_room(Sorter *sorter, int count)
{
	RowBuffer *buffer = sorter->buffer;
	uint64 needed = (uint64) buffer->nrows + count;
	Size value_bytes = buffer->values->used;

	if (!would_fit(sorter, needed, value_bytes))
		return false;
	if (needed > buffer->capacity || !would_fit(sorter, buffer->capacity, value_bytes))
	{
		/* Leave room for the values of the rows to come, taking them to be like those so far. */
		uint64 fitting = sorter_capacity(sorter, value_bytes / needed + 1);

		forget_order(sorter);
		row_buffer_resize(buffer, Max(Min(needed * 2, fitting), needed));
	}
	return true;
}

void
sorter_put(Sorter *sorter, const Column *columns, const Selection *selection)
{
	if (selection->count == 0)
		return;
	if (sorter->tuplesort == NULL && !make_room(sorter, selection->count))
		move_to_tuplesort(sorter);

	if (sorter->tuplesort == NULL)
		row_buffer_append(sorter->buffer, columns, selection->rows, selection->count);
	for (int i = 0; i < selection->count && sorter->tuplesort; i++)
		put_in_tuplesort(sorter, columns, selection->rows[i]);
}

static bool
fetch_output(Sorter *sorter)
{
	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_gettupleslot(sorter->tuplesort, true, false, sorter->output, NULL))
		return false;
	slot_getallattrs(sorter->output);
	return true;
}

uint64
sorter_sort(Sorter *sorter)
{
	RowBuffer *buffer = sorter->buffer;
	TuplesortInstrumentation usage;

	if (sorter->tuplesort == NULL)
	{
		if (sorter->order == NULL)
			sorter->order =
				MemoryContextAllocHuge(sorter->context, buffer->capacity * SORT_BYTES_PER_ROW);
		sorter->equal_keys = (EqualKeys *) (sorter->order + (Size) 2 * buffer->nrows);
		sort_rows(sorter->keys, buffer->columns, buffer->nrows, sorter->order, sorter->equal_keys);
		return 0;
	}

	tuplesort_performsort(sorter->tuplesort);
	fetch_output(sorter);
	sorter->output_equal_keys = 0;
	tuplesort_get_stats(sorter->tuplesort, &usage);
	return usage.spaceType == SORT_SPACE_TYPE_DISK ? usage.spaceUsed * 1024 : 0;
}

static uint32
read_buffer(Sorter *sorter, const Column *columns, EqualKeys *equal_keys, uint32 max_rows)
{
	const RowBuffer *buffer = sorter->buffer;
	const uint64 *order = sorter->order + sorter->rows_read;
	uint32 count = Min(buffer->nrows - sorter->rows_read, max_rows);

	for (int c = 0; c < buffer->ncolumns; c++)
	{
		Column from = buffer->columns[c];
		Column to = columns[c];

		for (uint32 i = 0; i < count; i++)
		{
			to.values[i] = from.values[order[i]];
			to.nulls[i] = from.nulls[order[i]];
		}
	}
	memcpy(equal_keys, sorter->equal_keys + sorter->rows_read, count * sizeof(EqualKeys));
	sorter->rows_read += count;
	return count;
}

/* The buffer is empty, so its arena holds the values that are read. */
static uint32
read_tuplesort(Sorter *sorter, const Column *columns, EqualKeys *equal_keys, uint32 max_rows)
{
	const RowBuffer *buffer = sorter->buffer;
	TupleTableSlot *slot = sorter->output;
	uint32 count = 0;

	arena_reset(buffer->values);
	for (int c = 0; c < buffer->ncolumns; c++)
		sorter->row[c] = (Column){.values = slot->tts_values + c, .nulls = slot->tts_isnull + c};

	for (; count < max_rows && !TTS_EMPTY(slot); count++)
	{
		if (buffer->values->used > sorter->buffer_memory / 2)
			break;
		for (int c = 0; c < buffer->ncolumns; c++)
		{
			columns[c].nulls[count] = slot->tts_isnull[c];
			columns[c].values[count] =
				slot->tts_isnull[c] ?
					0 :
					arena_copy(buffer->values, slot->tts_values[c], buffer->types[c]);
		}
		equal_keys[count] = sorter->output_equal_keys;
		if (fetch_output(sorter))
			sorter->output_equal_keys =
				count_equal_keys(sorter->keys, columns, count, sorter->row, 0);
	}
	return count;
}

uint32
sorter_read(Sorter *sorter, const Column *columns, EqualKeys *equal_keys, uint32 max_rows)
{
	CHECK_FOR_INTERRUPTS();
	if (sorter->tuplesort)
		return read_tuplesort(sorter, columns, equal_keys, max_rows);
	return read_buffer(sorter, columns, equal_keys, max_rows);
}

void
sorter_reset(Sorter *sorter)
{
	RowBuffer *buffer = sorter->buffer;

	if (sorter->tuplesort)
	{
		ExecClearTuple(sorter->output);
		tuplesort_end(sorter->tuplesort);
		sorter->tuplesort = NULL;
	}
	row_buffer_reset(buffer);
	sorter->rows_read = 0;
}
