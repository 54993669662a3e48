/*
 * slab.c
 *	  Consecutive sorted rows in memory, over which window functions are computed.
 */
#include "postgres.h"

#include "window/slab.h"

Slab *
slab_create(const ColumnType *types, int ncolumns)
{
	Slab *slab = palloc0(sizeof(Slab));
	ColumnType *all_types = palloc((ncolumns + 1) * sizeof(ColumnType));

	memcpy(all_types, types, ncolumns * sizeof(ColumnType));
	all_types[ncolumns] = column_type(INT2OID);
	slab->rows = row_buffer_create(all_types, ncolumns + 1);
	slab->equal_keys = palloc(0);
	slab->layout = row_layout_create(all_types, ncolumns + 1);
	slab->reader = run_reader_create(slab->layout);
	return slab;
}

void
slab_reset(Slab *slab, uint32 capacity)
{
	row_buffer_reset(slab->rows);
	slab->own = (RowSpan){0};
	slab->common_keys = 0;
	if (capacity > slab->rows->capacity)
	{
		row_buffer_resize(slab->rows, capacity);
		slab->equal_keys = repalloc(slab->equal_keys, capacity * sizeof(EqualKeys));
	}
}

void
slab_find_common_keys(Slab *slab)
{
	EqualKeys least = PG_UINT16_MAX;

	for (Size row = 1; row < slab->rows->nrows; row++)
		least = Min(least, slab->equal_keys[row]);
	slab->common_keys = least;
}

static Column
stored_equal_keys(const Slab *slab)
{
	return slab->rows->columns[slab->rows->ncolumns - 1];
}

Run
slab_write(Slab *slab, Store *store)
{
	Column stored = stored_equal_keys(slab);

	for (uint32 row = 0; row < slab->rows->nrows; row++)
		stored.values[row] = Int16GetDatum((int16) slab->equal_keys[row]);
	memset(stored.nulls, false, slab->rows->nrows);
	return run_write(store, slab->layout, slab->rows->columns, slab->rows->nrows);
}

void
slab_append(Slab *slab, Store *store, Run run)
{
	uint32 first = slab->rows->nrows;
	const Batch *batch;
	Selection all;

	Assert(first + run.nrows <= slab->rows->capacity);
	run_reader_start(slab->reader, store, run);
	while ((batch = run_reader_next(slab->reader)) != NULL)
	{
		select_all(&all, batch->nrows);
		row_buffer_append(slab->rows, batch->columns, all.rows, all.count);
	}
	for (uint32 row = first; row < slab->rows->nrows; row++)
		slab->equal_keys[row] = DatumGetInt16(stored_equal_keys(slab).values[row]);
}
