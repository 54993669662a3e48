/*
 * ranges.c
 *	  Divides keys into ranges that hold about equal numbers of rows.
 *
 * A bound is the greatest key of its range, and the last range has none.  Equal keys always share a
 * range, so after a hot key the remaining ranges divide the remaining rows.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "batch/arena.h"
#include "repartition/ranges.h"

/* This many sampled keys put a range's size within a few percent of its aim. */
#define SAMPLES_PER_RANGE 2000
#define MAX_SAMPLES 200000

/* A key is an array of these, one for each key column. */
typedef NullableDatum *Key;

struct Ranges
{
	int nranges;
	int nkeys;
	int *columns;
	ColumnType *types;
	SortSupportData *orders;
	MemoryContext scratch; /* for whatever the comparisons leak */

	int nbounds;
	Key *bounds;
};

Ranges *
ranges_create(const RepartitionPlan *plan, const ColumnType *row_types)
{
	Ranges *ranges = palloc0(sizeof(Ranges));

	ranges->nranges = plan->npartitions;
	ranges->nkeys = list_length(plan->key_columns);
	ranges->columns = palloc(ranges->nkeys * sizeof(int));
	ranges->types = palloc(ranges->nkeys * sizeof(ColumnType));
	ranges->orders = palloc0(ranges->nkeys * sizeof(SortSupportData));
	ranges->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt ranges", ALLOCSET_SMALL_SIZES);
	for (int i = 0; i < ranges->nkeys; i++)
	{
		ranges->columns[i] = list_nth_int(plan->key_columns, i);
		ranges->types[i] = row_types[ranges->columns[i]];
		ranges->orders[i].ssup_cxt = CurrentMemoryContext;
		ranges->orders[i].ssup_collation = list_nth_oid(plan->key_collations, i);
		PrepareSortSupportFromOrderingOp(list_nth_oid(plan->key_operators, i), &ranges->orders[i]);
	}
	return ranges;
}

static int
compare_keys(const Ranges *ranges, const NullableDatum *a, const NullableDatum *b)
{
	MemoryContext caller = MemoryContextSwitchTo(ranges->scratch);
	int order = 0;

	for (int i = 0; i < ranges->nkeys && order == 0; i++)
		order = ApplySortComparator(a[i].value, a[i].isnull, b[i].value, b[i].isnull,
									&ranges->orders[i]);
	MemoryContextSwitchTo(caller);
	if (!ranges->scratch->isReset)
		MemoryContextReset(ranges->scratch);
	return order;
}

static int
compare_sampled_keys(const void *a, const void *b, void *ranges)
{
	return compare_keys(ranges, *(const Key *) a, *(const Key *) b);
}

static void
fetch_key(const Ranges *ranges, const Batch *batch, int row, Key key)
{
	for (int i = 0; i < ranges->nkeys; i++)
	{
		Column column = batch->columns[ranges->columns[i]];

		key[i] = (NullableDatum){.value = column.values[row], .isnull = column.nulls[row]};
	}
}

static Key
copy_key(const Ranges *ranges, const Batch *batch, int row, Arena *arena)
{
	Key key = arena_alloc(arena, ranges->nkeys * sizeof(NullableDatum), MAXIMUM_ALIGNOF);

	fetch_key(ranges, batch, row, key);
	for (int i = 0; i < ranges->nkeys; i++)
	{
		if (!key[i].isnull)
			key[i].value = arena_copy(arena, key[i].value, ranges->types[i]);
	}
	return key;
}

/* How many keys to sample.  A whole row's size stands in for its key's. */
static int
choose_sample_size(const Ranges *ranges, const Exchange *spool, Size memory)
{
	uint64 rows = 1;
	uint64 bytes = 0;
	Size key_size;

	for (int i = 0; i < spool->npartitions; i++)
	{
		rows += exchange_partition(spool, i).rows.nrows;
		bytes += exchange_partition(spool, i).bytes;
	}
	key_size = sizeof(Key) + ranges->nkeys * sizeof(NullableDatum) + bytes / rows;
	return (int) Min(Min(ranges->nranges * SAMPLES_PER_RANGE, MAX_SAMPLES), memory / key_size + 1);
}

/* Draws evenly from as few of the spool's partitions as hold enough rows.  Returns the count. */
static int
draw_sample(const Ranges *ranges, Exchange *spool, RunReader *reader, Key *sample, int wanted,
			Arena *arena)
{
	Size memory = spool->store->team->shared->budget.tables;
	pg_prng_state random;
	uint64 unread = 0;
	int npartitions = 0;
	int count = 0;

	while (npartitions < spool->npartitions && unread < (uint64) wanted)
		unread += exchange_partition(spool, npartitions++).rows.nrows;

	pg_prng_seed(&random, 0);
	for (int i = 0; i < npartitions; i++)
	{
		const Batch *batch;

		run_reader_start(reader, spool->store, exchange_partition(spool, i).rows);
		while ((batch = run_reader_next(reader)) != NULL)
		{
			for (int row = 0; row < batch->nrows && arena->used < memory; row++)
			{
				if (pg_prng_uint64_range(&random, 1, unread--) <= (uint64) (wanted - count))
					sample[count++] = copy_key(ranges, batch, row, arena);
			}
		}
	}
	return count;
}

/* Moves the bounds to the front of the sorted sample, and returns their number. */
static int
pick_bounds(const Ranges *ranges, Key *sample, int count)
{
	int nbounds = 0;

	for (int start = 0; nbounds < ranges->nranges - 1 && start < count;)
	{
		int aim = start + Max((count - start) / (ranges->nranges - nbounds), 1);
		int first_equal = aim - 1;
		int end = aim;

		while (first_equal > start &&
			   compare_keys(ranges, sample[first_equal - 1], sample[aim - 1]) == 0)
			first_equal--;
		while (end < count && compare_keys(ranges, sample[end], sample[aim - 1]) == 0)
			end++;

		/* The run of equal keys at the aim goes to whichever side leaves the smaller error. */
		if (first_equal > start && aim - first_equal < end - aim)
			end = first_equal;
		sample[nbounds++] = sample[end - 1];
		start = end;
	}
	return nbounds;
}

static SharedPointer
share_bounds(const Ranges *ranges, Team *team, const Key *bounds, int nbounds)
{
	const ColumnType *types = ranges->types;
	Size size = sizeof(int);
	SharedPointer shared;
	char *cursor;

	for (int bound = 0; bound < nbounds; bound++)
	{
		for (int i = 0; i < ranges->nkeys; i++)
			size += datumEstimateSpace(bounds[bound][i].value, bounds[bound][i].isnull,
									   types[i].by_value, types[i].length);
	}

	shared = team_alloc(team, size);
	cursor = team_address(team, shared);
	*(int *) cursor = nbounds;
	cursor += sizeof(int);
	for (int bound = 0; bound < nbounds; bound++)
	{
		for (int i = 0; i < ranges->nkeys; i++)
			datumSerialize(bounds[bound][i].value, bounds[bound][i].isnull, types[i].by_value,
						   types[i].length, &cursor);
	}
	return shared;
}

SharedPointer
ranges_choose_bounds(Ranges *ranges, Exchange *spool, RunReader *reader)
{
	Team *team = spool->store->team;
	int wanted = choose_sample_size(ranges, spool, team->shared->budget.tables / 2);
	Key *sample = palloc(wanted * sizeof(Key));
	Arena *arena = arena_create();
	int count = draw_sample(ranges, spool, reader, sample, wanted, arena);
	SharedPointer bounds;

	qsort_interruptible(sample, count, sizeof(Key), compare_sampled_keys, ranges);
	bounds = share_bounds(ranges, team, sample, pick_bounds(ranges, sample, count));

	meter_note_memory(team->meter);
	arena_reset(arena);
	pfree(sample);
	return bounds;
}

void
ranges_load_bounds(Ranges *ranges, Team *team, SharedPointer bounds)
{
	char *cursor = team_address(team, bounds);

	ranges->nbounds = *(int *) cursor;
	cursor += sizeof(int);
	ranges->bounds = palloc(ranges->nbounds * sizeof(Key));
	for (int bound = 0; bound < ranges->nbounds; bound++)
	{
		Key key = ranges->bounds[bound] = palloc(ranges->nkeys * sizeof(NullableDatum));

		for (int i = 0; i < ranges->nkeys; i++)
			key[i].value = datumRestore(&cursor, &key[i].isnull);
	}
}

void
ranges_route(Ranges *ranges, const Batch *batch, PartitionIndex *partitions)
{
	Key key = palloc(ranges->nkeys * sizeof(NullableDatum));

	for (int row = 0; row < batch->nrows; row++)
	{
		int low = 0;
		int high = ranges->nbounds;

		CHECK_FOR_INTERRUPTS();
		fetch_key(ranges, batch, row, key);
		while (low < high)
		{
			int middle = (low + high) / 2;

			if (compare_keys(ranges, key, ranges->bounds[middle]) <= 0)
				high = middle;
			else
				low = middle + 1;
		}
		partitions[row] = (PartitionIndex) low;
	}
	pfree(key);
}
