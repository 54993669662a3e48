/*
 * row_buffer.c
 *	  Rows in private memory, as columns that grow to any length.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "sort/row_buffer.h"

RowBuffer *
row_buffer_create(const ColumnType *types, int ncolumns)
{
	RowBuffer *buffer = palloc0(sizeof(RowBuffer));

	buffer->ncolumns = ncolumns;
	buffer->types = types;
	buffer->columns = palloc0(ncolumns * sizeof(Column));
	buffer->values = arena_create();
	buffer->context = CurrentMemoryContext;
	return buffer;
}

static void *
resize(RowBuffer *buffer, void *array, Size size)
{
	return array ? repalloc_huge(array, size) : MemoryContextAllocHuge(buffer->context, size);
}

void
row_buffer_resize(RowBuffer *buffer, uint32 capacity)
{
	Assert(capacity > 0 && capacity >= buffer->nrows);
	for (Column *column = buffer->columns; column < buffer->columns + buffer->ncolumns; column++)
	{
		column->values = resize(buffer, column->values, capacity * sizeof(Datum));
		column->nulls = resize(buffer, column->nulls, capacity * sizeof(bool));
	}
	buffer->capacity = capacity;
}

void
row_buffer_append(RowBuffer *buffer, const Column *columns, const RowIndex *rows, int count)
{
	if (count == 0)
		return;
	if (buffer->nrows + count > buffer->capacity)
		row_buffer_resize(buffer, Max(buffer->nrows + count, buffer->capacity * 2));

	for (int c = 0; c < buffer->ncolumns; c++)
	{
		ColumnType type = buffer->types[c];
		Column to = {.values = buffer->columns[c].values + buffer->nrows,
					 .nulls = buffer->columns[c].nulls + buffer->nrows};

		if (columns[c].values == NULL)
			continue;
		column_gather(to, columns[c], rows, count);
		for (int i = 0; i < count && !type.by_value; i++)
		{
			if (!to.nulls[i])
				to.values[i] = arena_copy(buffer->values, to.values[i], type);
		}
	}
	buffer->nrows += count;
}

void
row_buffer_gather(const RowBuffer *buffer, const uint64 *rows, uint32 count, const Column *columns)
{
	for (int c = 0; c < buffer->ncolumns; c++)
	{
		Column from = buffer->columns[c];
		Column to = columns[c];

		for (uint32 i = 0; i < count; i++)
		{
			to.values[i] = from.values[rows[i]];
			to.nulls[i] = from.nulls[rows[i]];
		}
	}
}

void
row_buffer_reset(RowBuffer *buffer)
{
	arena_reset(buffer->values);
	buffer->nrows = 0;
}

void
row_buffer_release(RowBuffer *buffer)
{
	row_buffer_reset(buffer);
	for (int c = 0; c < buffer->ncolumns && buffer->capacity > 0; c++)
	{
		pfree(buffer->columns[c].values);
		pfree(buffer->columns[c].nulls);
		buffer->columns[c] = (Column){0};
	}
	buffer->capacity = 0;
}

void
append_value(StringInfo bytes, NullableDatum value, ColumnType type)
{
	int size = (int) datumEstimateSpace(value.value, value.isnull, type.by_value, type.length);
	char *cursor;

	enlargeStringInfo(bytes, size);
	cursor = bytes->data + bytes->len;
	datumSerialize(value.value, value.isnull, type.by_value, type.length, &cursor);
	bytes->len += size;
}
