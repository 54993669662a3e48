/*
 * run_writer.c
 *	  Stores what one participant has made, for any other to read after the next barrier.
 *
 * A chunk names the next one to be read, which must therefore be written first.  So the rows are
 * written from the last to the first.
 */
#include "postgres.h"

#include "runtime/exchange.h"

#define CHUNK_SIZE ((Size) 16 * 1024)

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
