/*
 * runs.c
 *	  Reads, cuts and writes runs of stored rows.
 */
#include "postgres.h"

#include "runtime/exchange.h"

/* One chunk may hold only a few rows, so a batch is made from as many as fit in this. */
#define MAX_BATCH_BYTES ((Size) 32 * 1024)

#define CHUNK_SIZE ((Size) 16 * 1024)

RunReader *
run_reader_create(const RowLayout *layout)
{
	RunReader *reader = palloc0(sizeof(RunReader));

	reader->layout = layout;
	reader->buffer = palloc(0);
	reader->batch = batch_create(layout->ncolumns);
	return reader;
}

void
run_reader_start(RunReader *reader, Store *store, Run run)
{
	reader->store = store;
	reader->rest = run;
	reader->batch_bytes = Min(store->team->shared->budget.total / 32, MAX_BATCH_BYTES);
	reader->chunk_rows_left = 0;
}

/* It grows only for a batch's first chunk from a file, when it holds no current row. */
static char *
buffer_for(RunReader *reader, ChunkRef chunk)
{
	Size needed = Max(chunk.size, reader->batch_bytes);

	if (chunk.file == IN_MEMORY)
		return NULL;
	if (needed > reader->buffer_size)
	{
		reader->buffer = repalloc(reader->buffer, needed);
		reader->buffer_size = needed;
	}
	return reader->buffer + reader->opened_bytes;
}

static void
open_chunk(RunReader *reader)
{
	Run *rest = &reader->rest;
	char *bytes =
		store_read(reader->store, rest->chunk, rest->chunk.size, buffer_for(reader, rest->chunk));
	const ChunkHeader *header = (const ChunkHeader *) bytes;

	/* Stepping from row to row would otherwise wait for each cache line in turn. */
	for (uint32 offset = 0; offset < rest->chunk.size && rest->chunk.file == IN_MEMORY;
		 offset += 64)
		prefetch(bytes + offset);

	reader->has_read_file |= rest->chunk.file != IN_MEMORY;
	reader->opened_bytes += rest->chunk.size;
	reader->next_row = bytes + sizeof(ChunkHeader);
	for (uint64 i = 0; i < rest->skip; i++)
		reader->next_row += stored_row_size(reader->layout, reader->next_row);
	reader->chunk_rows_left = Min(header->nrows - rest->skip, rest->nrows);
	*rest = (Run){.chunk = header->next, .nrows = rest->nrows - reader->chunk_rows_left};
}

/* Returns false at the end, and if the next chunk is too large to join the current rows. */
static bool
has_rows(RunReader *reader)
{
	if (reader->chunk_rows_left == 0 && reader->rest.nrows > 0 &&
		(reader->opened_bytes == 0 ||
		 reader->opened_bytes + reader->rest.chunk.size <= reader->batch_bytes))
		open_chunk(reader);
	return reader->chunk_rows_left > 0;
}

/* Puts the next rows' addresses in stored[] and returns their number, which is zero at the end. */
static int
find_next_rows(RunReader *reader)
{
	RowLayout layout = *reader->layout;
	int count = 0;

	CHECK_FOR_INTERRUPTS();
	if (reader->chunk_rows_left == 0)
	{
		reader->opened_bytes = 0;
		reader->has_read_file = false;
	}

	while (count < BATCH_ROWS && has_rows(reader))
	{
		int end = count + (int) Min(reader->chunk_rows_left, (uint64) (BATCH_ROWS - count));
		char *row = reader->next_row;

		reader->chunk_rows_left -= end - count;
		for (; count < end; count++)
		{
			reader->stored[count] = row;
			row += stored_row_size(&layout, row);
		}
		reader->next_row = row;
	}
	meter_add_work(reader->store->team->meter, count);
	return count;
}

Batch *
run_reader_next(RunReader *reader)
{
	Batch *batch = reader->batch;

	batch->nrows = find_next_rows(reader);
	if (batch->nrows == 0)
		return NULL;
	rows_decode(reader->layout, reader->stored, batch->nrows, batch->columns);
	return batch;
}

Run
run_cut(Store *store, Run *run, uint64 max_rows, Size max_bytes)
{
	Run first = {.chunk = run->chunk, .skip = run->skip};
	Size bytes = 0;

	if (max_rows >= run->nrows && max_bytes == SIZE_MAX)
	{
		first.nrows = run->nrows;
		run->nrows = 0;
	}

	while (run->nrows > 0 && first.nrows < max_rows)
	{
		ChunkHeader buffer;
		const ChunkHeader *header =
			(const ChunkHeader *) store_read(store, run->chunk, sizeof(buffer), (char *) &buffer);
		uint64 count = Min(Min(header->nrows - run->skip, run->nrows), max_rows - first.nrows);

		CHECK_FOR_INTERRUPTS();
		bytes += run->chunk.size;
		if (bytes > max_bytes && first.nrows > 0)
			break;

		first.nrows += count;
		run->nrows -= count;
		run->skip += count;
		if (run->skip == header->nrows)
			*run = (Run){.chunk = header->next, .nrows = run->nrows};
	}
	return first;
}

/* Puts the rows before those of the run. */
static void
prepend_chunk(Store *store, const RowLayout *layout, const Column *columns, const RowIndex *rows,
			  int count, const Size *sizes, Size chunk_size, Run *run)
{
	char *chunk = palloc0(MAXALIGN(chunk_size));
	char *stored[BATCH_ROWS];
	char *next = chunk + sizeof(ChunkHeader);

	*(ChunkHeader *) chunk = (ChunkHeader){.next = run->chunk, .nrows = count};
	for (int i = 0; i < count; i++)
	{
		stored[i] = next;
		next += sizes[i];
	}
	rows_encode(layout, columns, rows, count, sizes, stored);

	run->chunk = store_reserve(store, MAXALIGN(chunk_size));
	run->nrows += count;
	store_write(store, run->chunk, chunk);
	pfree(chunk);
}

/* A chunk names the next one to be read, so the rows are written from the last to the first. */
Run
run_write(Store *store, const RowLayout *layout, const Column *columns, uint32 nrows)
{
	Column *batch = palloc(layout->ncolumns * sizeof(Column));
	Size sizes[BATCH_ROWS];
	Selection all;
	Run run = {0};

	while (nrows > 0)
	{
		CHECK_FOR_INTERRUPTS();
		select_all(&all, (int) Min(nrows, BATCH_ROWS));
		nrows -= all.count;
		for (int c = 0; c < layout->ncolumns; c++)
			batch[c] = (Column){columns[c].values + nrows, columns[c].nulls + nrows};
		rows_measure(layout, batch, all.rows, all.count, sizes);

		for (int end = all.count, start; end > 0; end = start)
		{
			Size size = sizeof(ChunkHeader) + sizes[end - 1];

			for (start = end - 1; start > 0 && size + sizes[start - 1] <= CHUNK_SIZE; start--)
				size += sizes[start - 1];
			prepend_chunk(store, layout, batch, all.rows + start, end - start, sizes + start, size,
						  &run);
		}
	}
	pfree(batch);
	return run;
}
