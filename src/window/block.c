/*
 * block.c
 *	  Consecutive sorted rows in memory, over which window functions are computed.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "runtime/run_writer.h"
#include "window/block.h"

Block *
block_create(const ColumnType *types, int ncolumns)
{
	Block *block = palloc0(sizeof(Block));
	ColumnType *stored_types = palloc((ncolumns + 1) * sizeof(ColumnType));

	memcpy(stored_types, types, ncolumns * sizeof(ColumnType));
	stored_types[ncolumns] = column_type(INT2OID);
	block->rows = row_buffer_create(stored_types, ncolumns + 1);
	block->equal_keys = palloc(0);
	block->layout = row_layout_create(stored_types, ncolumns + 1);
	block->reader = run_reader_create(block->layout);
	return block;
}

void
block_reset(Block *block, uint32 capacity)
{
	row_buffer_reset(block->rows);
	block->own = (RowSpan){0};
	if (capacity > block->rows->capacity)
	{
		row_buffer_resize(block->rows, capacity);
		block->equal_keys = repalloc(block->equal_keys, capacity * sizeof(EqualKeys));
	}
}

bool
block_fill(Block *block, Sorter *sorter, uint32 max_rows)
{
	block_reset(block, max_rows);
	block->rows->nrows = sorter_read(sorter, block->rows->columns, block->equal_keys, max_rows);
	block->own.end = (int) block->rows->nrows;
	return block->own.end > 0;
}

static Column
stored_equal_keys(const Block *block)
{
	return block->rows->columns[block->rows->ncolumns - 1];
}

Run
block_write(Block *block, Store *store)
{
	Column stored = stored_equal_keys(block);

	for (uint32 row = 0; row < block->rows->nrows; row++)
		stored.values[row] = Int16GetDatum((int16) block->equal_keys[row]);
	memset(stored.nulls, false, block->rows->nrows);
	return run_write(store, block->layout, block->rows->columns, block->rows->nrows);
}

void
block_append(Block *block, Store *store, Run run)
{
	uint32 first = block->rows->nrows;
	const Batch *batch;
	Selection all;

	Assert(first + run.nrows <= block->rows->capacity);
	run_reader_start(block->reader, store, run);
	while ((batch = run_reader_next(block->reader)) != NULL)
	{
		select_all(&all, batch->nrows);
		row_buffer_append(block->rows, batch->columns, all.rows, all.count);
	}
	for (uint32 row = first; row < block->rows->nrows; row++)
		block->equal_keys[row] = DatumGetInt16(stored_equal_keys(block).values[row]);
}
