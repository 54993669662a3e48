/*
 * run_reader.c
 *	  Reads a run of an exchange's rows, and cuts runs into shorter ones.
 */
#include "postgres.h"

#include "runtime/run_reader.h"

RunReader *
run_reader_create(const RowLayout *layout)
{
	RunReader *reader = palloc0(sizeof(RunReader));

	reader->layout = layout;
	reader->buffer_size = BLCKSZ;
	reader->buffer = palloc(reader->buffer_size);
	reader->batch = batch_create(layout->ncolumns);
	return reader;
}

void
run_reader_start(RunReader *reader, Store *store, Run run)
{
	reader->store = store;
	reader->rest = run;
	reader->chunk_rows_left = 0;
}

static char *
buffer_for(RunReader *reader, ChunkRef chunk)
{
	if (chunk.file == IN_MEMORY)
		return NULL;
	if (chunk.size > reader->buffer_size)
	{
		reader->buffer = repalloc(reader->buffer, chunk.size);
		reader->buffer_size = chunk.size;
	}
	return reader->buffer;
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

	reader->next_row = bytes + sizeof(ChunkHeader);
	for (uint64 i = 0; i < rest->skip; i++)
		reader->next_row += stored_row_size(reader->layout, reader->next_row);
	reader->chunk_rows_left = Min(header->nrows - rest->skip, rest->nrows);
	*rest = (Run){.chunk = header->next, .nrows = rest->nrows - reader->chunk_rows_left};
}

int
run_reader_next_rows(RunReader *reader)
{
	RowLayout layout = *reader->layout;
	char *row;
	int count;

	CHECK_FOR_INTERRUPTS();
	if (reader->chunk_rows_left == 0 && reader->rest.nrows > 0)
		open_chunk(reader);

	count = (int) Min(reader->chunk_rows_left, BATCH_ROWS);
	row = reader->next_row;
	for (int i = 0; i < count; i++)
	{
		reader->stored[i] = row;
		row += stored_row_size(&layout, row);
	}
	reader->next_row = row;
	reader->chunk_rows_left -= count;
	meter_add_work(reader->store->team->meter, count);
	return count;
}

Batch *
run_reader_next(RunReader *reader)
{
	Batch *batch = reader->batch;

	batch->nrows = run_reader_next_rows(reader);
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
