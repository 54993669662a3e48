/*
 * sample.c
 *	  Draws the rows from which ranges are chosen.
 */
#include "postgres.h"

#include "sort/sample.h"

Sample
sample_create(const ColumnType *types, int ncolumns, double share, Size memory)
{
	Sample sample = {.rows = row_buffer_create(types, ncolumns), .share = share, .memory = memory};

	pg_prng_seed(&sample.random, 0);
	return sample;
}

void
sample_rows(Sample *sample, const Column *columns, const Selection *selection)
{
	for (int i = 0; i < selection->count && sample->rows->values->used < sample->memory; i++)
	{
		if (pg_prng_double(&sample->random) < sample->share)
			row_buffer_append(sample->rows, columns, &selection->rows[i], 1);
	}
}

void
sample_run(Sample *sample, RunReader *reader, Store *store, Run run)
{
	const Batch *batch;
	Selection all;

	run_reader_start(reader, store, run);
	while (sample->rows->values->used < sample->memory && (batch = run_reader_next(reader)) != NULL)
	{
		select_all(&all, batch->nrows);
		sample_rows(sample, batch->columns, &all);
	}
}

SharedPointer
sample_share_ranges(const Sample *sample, SortKeys *keys, int nranges, Team *team)
{
	RangeBounds *bounds = ranges_choose(keys, sample->rows, (RangeOptions){.nranges = nranges});
	SharedPointer shared = team_alloc(team, bounds->size);

	memcpy(team_address(team, shared), bounds, bounds->size);
	meter_note_memory(team->meter);
	pfree(bounds);
	return shared;
}
