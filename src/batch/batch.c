/*
 * batch.c
 *	  Column batches and selections of their rows.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "utils/lsyscache.h"

#include "batch/batch.h"

ColumnType
column_type(Oid type)
{
	ColumnType result;
	int16 length;
	char alignment;

	get_typlenbyvalalign(type, &length, &result.by_value, &alignment);
	result.length = length;
	result.alignment = att_align_nominal(1, alignment);
	return result;
}

Column
column_create(void)
{
	return (Column){palloc0(BATCH_ROWS * sizeof(Datum)), palloc0(BATCH_ROWS * sizeof(bool))};
}

/* The two columns may be the same if the rows ascend. */
void
column_gather(Column to, Column from, const RowIndex *rows, int count)
{
	UNROLLED
	for (int i = 0; i < count; i++)
	{
		RowIndex row = rows[i];

		to.values[i] = from.values[row];
		to.nulls[i] = from.nulls[row];
	}
}

void
column_fill(Column column, int nrows, Datum value, bool isnull)
{
	for (int i = 0; i < nrows; i++)
		column.values[i] = value;
	memset(column.nulls, isnull, nrows);
}

Batch *
batch_create_view(int ncolumns)
{
	Batch *batch = palloc0(offsetof(Batch, columns) + ncolumns * sizeof(Column));

	batch->ncolumns = ncolumns;
	return batch;
}

Batch *
batch_slice(Batch *view, const Batch *batch, int first_row, int max_rows)
{
	view->nrows = Min(batch->nrows - first_row, max_rows);
	for (int c = 0; c < view->ncolumns; c++)
	{
		Column column = batch->columns[c];

		view->columns[c] =
			column.values ? (Column){column.values + first_row, column.nulls + first_row} : column;
	}
	return view;
}

Batch *
batch_create(int ncolumns)
{
	Batch *batch = batch_create_view(ncolumns);

	for (int i = 0; i < ncolumns; i++)
		batch->columns[i] = column_create();
	return batch;
}

/*
 * The row limit to use after a limit of nrows led to this many bytes of values.  Starting from
 * zero, batches grow from one row, so that wide values are noticed before they fill memory and a
 * LIMIT does not pay for rows that it never takes.
 */
int
next_batch_size(int nrows, Size value_bytes)
{
	Size fitting = nrows * BATCH_VALUE_BYTES / Max(value_bytes, 1);
	Size grown = Min(nrows * 4, BATCH_ROWS);

	return (int) Max(Min(fitting, grown), 1);
}

void
select_all(Selection *selection, int nrows)
{
	for (int i = 0; i < nrows; i++)
		selection->rows[i] = i;
	selection->count = nrows;
}

/* Keeps the words that are among so many from the first, counting on from the greatest to zero. */
void
select_in_range(Selection *to, const Selection *from, Column column, uint64 first, uint64 count)
{
	int total = from->count;
	Size kept = 0;

	UNROLLED
	for (int i = 0; i < total; i++)
	{
		RowIndex row = from->rows[i];

		to->rows[kept] = row;
		kept += ((column.values[row] - first) | -(uint64) column.nulls[row]) < count;
	}
	to->count = (int) kept;
}

void
select_true(Selection *to, const Selection *from, Column condition)
{
	select_in_range(to, from, condition, 1, PG_UINT64_MAX);
}

void
select_not_null(Selection *to, const Selection *from, Column column)
{
	int total = from->count;
	int count = 0;

	for (int i = 0; i < total; i++)
	{
		RowIndex row = from->rows[i];

		to->rows[count] = row;
		count += !column.nulls[row];
	}
	to->count = count;
}
