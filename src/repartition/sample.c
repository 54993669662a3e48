/*
 * sample.c
 *	  Chooses a SaltedExchange's ranges from a sample of its spooled rows.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "repartition/sample.h"
#include "sort/sort_rows.h"

/* This many sampled rows put a range's size within a few percent of its aim. */
#define SAMPLES_PER_RANGE 2000
#define MAX_SAMPLES 200000

static uint32
choose_sample_size(const Exchange *spool, int nranges, Size memory)
{
	uint64 rows = 1;
	uint64 bytes = 0;
	Size row_size = spool->layout->ncolumns * BUFFER_BYTES_PER_VALUE + SORT_BYTES_PER_ROW;

	for (int i = 0; i < spool->npartitions; i++)
	{
		rows += exchange_partition(spool, i).rows.nrows;
		bytes += exchange_partition(spool, i).bytes;
	}
	row_size += bytes / rows;
	return Min(Min((uint64) nranges * SAMPLES_PER_RANGE, MAX_SAMPLES),
			   Min(memory / row_size + 1, rows));
}

/* Fills the sample evenly from as few of the spool's partitions as hold enough rows. */
static void
draw_sample(Exchange *spool, RunReader *reader, RowBuffer *sample, Size memory)
{
	pg_prng_state random;
	uint64 unread = 0;
	int npartitions = 0;

	while (npartitions < spool->npartitions && unread < sample->capacity)
		unread += exchange_partition(spool, npartitions++).rows.nrows;

	pg_prng_seed(&random, 0);
	for (int i = 0; i < npartitions; i++)
	{
		const Batch *batch;

		run_reader_start(reader, spool->store, exchange_partition(spool, i).rows);
		while ((batch = run_reader_next(reader)) != NULL)
		{
			for (RowIndex row = 0; row < batch->nrows && sample->values->used < memory; row++)
			{
				if (pg_prng_uint64_range(&random, 1, unread--) <= sample->capacity - sample->nrows)
					row_buffer_append(sample, batch->columns, &row, 1);
			}
		}
	}
}

SharedPointer
share_sampled_bounds(SortKeys *keys, int nranges, Exchange *spool, RunReader *reader)
{
	Team *team = spool->store->team;
	Size memory = team->shared->budget.tables;
	RowBuffer *sample = row_buffer_create(spool->layout->types, spool->layout->ncolumns);
	RangeBounds *bounds;
	SharedPointer shared;

	row_buffer_resize(sample, choose_sample_size(spool, nranges, memory / 2));
	draw_sample(spool, reader, sample, memory);
	bounds = ranges_choose(keys, sample, (RangeOptions){.nranges = nranges});
	shared = team_alloc(team, bounds->size);
	memcpy(team_address(team, shared), bounds, bounds->size);

	meter_note_memory(team->meter);
	row_buffer_release(sample);
	pfree(bounds);
	return shared;
}
