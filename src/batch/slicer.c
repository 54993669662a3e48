/*
 * slicer.c
 *	  Hands out a batch in slices that are small enough to compute on.
 */
#include "postgres.h"

#include "access/detoast.h"

#include "batch/slicer.h"

/* How many times smaller a slice gets after an overflow. */
#define RETRY_DIVISOR 16

Slicer *
slicer_create(int ncolumns, Bitmapset *sized_columns)
{
	Slicer *slicer = palloc0(sizeof(Slicer));

	slicer->values = arena_create();
	slicer->sized_columns = sized_columns;
	slicer->view = batch_create_view(ncolumns);
	slicer->max_rows = BATCH_ROWS;
	return slicer;
}

void
slicer_start(Slicer *slicer, Batch *batch)
{
	slicer->whole = batch;
	slicer->first_row = slicer->nrows = 0;
}

static inline Size
detoasted_size(Column column, int row)
{
	const char *bytes = DatumGetPointer(column.values[row]);

	if (column.nulls[row])
		return 0;
	if (likely(VARATT_IS_SHORT(bytes) && !VARATT_IS_EXTERNAL(bytes)))
		return VARSIZE_SHORT(bytes);
	return toast_raw_datum_size(column.values[row]);
}

/* Goes down each column, which is faster than going across each row. */
static Size
detoasted_bytes(const Slicer *slicer, int first_row, int nrows)
{
	Size bytes = 0;

	for (int c = -1; (c = bms_next_member(slicer->sized_columns, c)) >= 0;)
	{
		Column column = slicer->whole->columns[c];

		for (int row = first_row; row < first_row + nrows; row++)
			bytes += detoasted_size(column, row);
	}
	return bytes;
}

static int
count_fitting_rows(const Slicer *slicer, int max_rows)
{
	Size bytes = 0;
	int nrows = 0;

	/* Rows that follow a cut are likely to be wide too, so they are not all measured first. */
	if (slicer->first_row == 0 && detoasted_bytes(slicer, 0, max_rows) <= BATCH_VALUE_BYTES)
		return max_rows;

	while (nrows < max_rows)
	{
		bytes += detoasted_bytes(slicer, slicer->first_row + nrows, 1);
		if (bytes > BATCH_VALUE_BYTES)
			break;
		nrows++;
	}
	return Max(nrows, 1);
}

/* Sizes the next slice by what the last one computed. */
static void
finish_slice(Slicer *slicer)
{
	Size fitting = slicer->nrows * BATCH_VALUE_BYTES / Max(slicer->values->used, 1);

	if (slicer->nrows > 0)
		slicer->max_rows = (int) Max(Min(fitting, Min(slicer->max_rows * 4, BATCH_ROWS)), 1);
	slicer->first_row += slicer->nrows;
	slicer->nrows = 0;
	arena_reset(slicer->values);
}

Batch *
slicer_next(Slicer *slicer)
{
	Batch *whole = slicer->whole;

	finish_slice(slicer);
	if (whole == NULL || slicer->first_row == whole->nrows)
		return slicer->whole = NULL;

	slicer->nrows =
		count_fitting_rows(slicer, Min(slicer->max_rows, whole->nrows - slicer->first_row));
	if (slicer->nrows == whole->nrows)
		return whole;

	slicer->view->ncolumns = whole->ncolumns;
	return batch_slice(slicer->view, whole, slicer->first_row, slicer->nrows);
}

void
slicer_begin_computing(Slicer *slicer)
{
	slicer->values->may_overflow = slicer->nrows > 1;
}

bool
slicer_end_computing(Slicer *slicer)
{
	slicer->values->may_overflow = false;
	if (!slicer->values->overflowed)
		return true;

	slicer->max_rows = Max(slicer->nrows / RETRY_DIVISOR, 1);
	slicer->nrows = 0;
	return false;
}
