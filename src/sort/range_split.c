/*
 * range_split.c
 *	  Salts an exchange's large partitions by range, so that a team can sort them together.
 *
 * The ranges are chosen only once all the rows are stored.  Rows often arrive in the order of their
 * sort key, such as a time or a serial number, so the first of them say nothing about the rest.
 *
 * A partition is cut on the whole sort key, group keys included.  So nobody needs to know which of
 * its keys is the hot one: that key's rows get most of the ranges because they fill the sample.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "settings.h"
#include "sort/range_split.h"
#include "sort/ranges.h"

/* A range should be a small part of the work, and its sort should stay in the cache. */
#define RANGES_PER_INPUT 256
#define CACHED_ROWS 49152

/* A partition that is just large enough to be split gets no more ranges than this. */
#define RANGES_PER_MIN_SIZE 8

/* A partition is worth copying if it has this many participants' shares, or sorters' worth. */
#define DOMINANT_SHARES 1.25
#define OVERSIZED_SORTS 2

#define MAX_PIECES 32768

/* Reading one row of a spilled chunk costs about as much as reading a few. */
#define SAMPLES_PER_RANGE 32
#define SAMPLES_PER_READ 4

typedef struct SharedPiece
{
	int partition;
	int first_sibling; /* the first of that partition's pieces */
	int nsiblings;
	ChunkRef bounds; /* a RangeBounds, in the first sibling */
	Run slice;		 /* the siblings share out the partition's rows for routing */
	bool whole_groups;
} SharedPiece;

typedef struct SharedSplit
{
	int npieces;
	SharedPointer pieces;
} SharedSplit;

struct RangeSplit
{
	Exchange *source;
	Team *team;
	SortKeys *keys;
	int group_keys;
	const Sorter *sorter;
	SharedSplit *shared;
	Exchange *ranges; /* a partition for each piece; NULL until it is needed */
};

RangeSplit *
range_split_create(Exchange *source, SortKeys *keys, int group_keys, const Sorter *sorter)
{
	Team *team = source->store->team;
	SharedSplit *shared = team_object(team, "range split", sizeof(SharedSplit), NULL);

	return palloc_copy((RangeSplit){source, team, keys, group_keys, sorter, shared});
}

static SharedPiece *
shared_pieces(const RangeSplit *split)
{
	return team_address(split->team, split->shared->pieces);
}

static uint64
divide_up(uint64 dividend, uint64 divisor)
{
	return (dividend + divisor - 1) / divisor;
}

static uint64
count_fitting(const RangeSplit *split, Partition partition)
{
	return sorter_capacity(split->sorter, partition_value_size(split->source, partition));
}

static int
count_ranges(const RangeSplit *split, Partition partition, uint64 input_rows, bool skewed)
{
	uint64 nrows = partition.rows.nrows;
	uint64 fitting = count_fitting(split, partition);
	uint64 for_memory = nrows > fitting ? divide_up(nrows, Min(fitting / 2 + 1, CACHED_ROWS)) : 1;
	uint64 min_bytes = (uint64) skewsalt_split_min_size * 1024 / RANGES_PER_MIN_SIZE + 1;
	uint64 for_balance = 1;
	uint64 open_at_once =
		choose_partition_count(split->team->shared->budget, (double) PG_INT64_MAX, 1);

	if (skewsalt_salt_buckets == 1)
		return 1;
	if (skewed && skewsalt_salt_buckets > 1)
		for_balance = skewsalt_salt_buckets;
	else if (skewed && split->team->shared->planned_size > 1)
		for_balance = Min(divide_up(nrows, Min(input_rows / RANGES_PER_INPUT + 1, CACHED_ROWS)),
						  partition.bytes / min_bytes);
	return (int) Min(Min(Max(for_memory, for_balance), nrows), open_at_once);
}

/* Whether so many ranges would relieve its owner, or let it be sorted in memory after all. */
static bool
is_worth_copying(const RangeSplit *split, Partition partition, int nranges, uint64 input_rows)
{
	uint64 nrows = partition.rows.nrows;
	uint64 fitting = count_fitting(split, partition);
	double shares = (double) nrows * split->team->shared->planned_size / (double) input_rows;

	if (nranges < 2)
		return false;
	return shares >= DOMINANT_SHARES ||
		   (nrows > OVERSIZED_SORTS * fitting && nrows <= nranges * fitting);
}

void
range_split_plan(RangeSplit *split, const bool *has_hot_key, bool only_hot)
{
	int npartitions = split->source->npartitions;
	uint64 bytes[MAX_PARTITIONS] = {0};
	PartitionIndex order[MAX_PARTITIONS];
	int counts[MAX_PARTITIONS];
	uint64 input_rows = 0;
	uint64 limit;
	int npieces = 0;
	int nfilled;

	for (int i = 0; i < npartitions; i++)
	{
		bytes[i] = exchange_partition(split->source, i).bytes;
		input_rows += exchange_partition(split->source, i).rows.nrows;
	}
	limit = npartitions == 1 ? 0 : oversize_limit(bytes, npartitions);
	nfilled = order_by_size(bytes, npartitions, order);

	for (int i = 0; i < nfilled; i++)
	{
		Partition partition = exchange_partition(split->source, order[i]);
		bool skewed =
			bytes[order[i]] > limit ||
			(has_hot_key[order[i]] && bytes[order[i]] / 1024 >= (uint64) skewsalt_split_min_size);

		counts[i] = count_ranges(split, partition, input_rows, skewed);
		counts[i] = Min(counts[i], MAX_PIECES - npieces - (nfilled - 1 - i));
		if (only_hot && !(skewed && is_worth_copying(split, partition, counts[i], input_rows)))
			counts[i] = 0;
		npieces += counts[i];
		split->team->meter->own->splits += counts[i] > 1;
	}

	split->shared->npieces = npieces;
	split->shared->pieces = team_alloc(split->team, (npieces + 1) * sizeof(SharedPiece));
	for (int i = 0, first = 0; i < nfilled; first += counts[i++])
	{
		for (int piece = first; piece < first + counts[i]; piece++)
			shared_pieces(split)[piece] = (SharedPiece){.partition = order[i],
														.first_sibling = first,
														.nsiblings = counts[i],
														.whole_groups = true};
	}
}

int
range_split_count(const RangeSplit *split)
{
	return split->shared->npieces;
}

int
range_split_count_of(const RangeSplit *split, int partition)
{
	const SharedPiece *pieces = shared_pieces(split);

	for (int i = 0; i < split->shared->npieces; i += pieces[i].nsiblings)
	{
		if (pieces[i].partition == partition)
			return pieces[i].nsiblings;
	}
	return 0;
}

/* Adds about that many of the run's rows to the sample, from all along it, and steps past them. */
static void
sample_slice(Store *store, RunReader *reader, Run *rest, uint64 nrows, int wanted, Sample *sample)
{
	for (uint64 reads = divide_up(wanted, SAMPLES_PER_READ); nrows > 0; reads--)
	{
		Run stretch = run_cut(store, rest, divide_up(nrows, reads), SIZE_MAX);

		nrows -= stretch.nrows;
		stretch.nrows = Min(stretch.nrows, (uint64) Min(wanted, SAMPLES_PER_READ));
		sample_run(sample, reader, store, stretch);
	}
}

/* Cuts the siblings' partition into their slices, and chooses their bounds. */
static void
choose_bounds(RangeSplit *split, SharedPiece *siblings)
{
	const RowLayout *layout = split->source->layout;
	Partition partition = exchange_partition(split->source, siblings->partition);
	uint64 fitting = count_fitting(split, partition);
	int count = siblings->nsiblings;
	int per_slice = (int) Min(fitting / count + 1, SAMPLES_PER_RANGE);
	Sample sample =
		sample_create(layout->types, layout->ncolumns, 1, split->team->shared->budget.tables / 2);
	RangeOptions options = {.nranges = count, .group_keys = split->group_keys, .split_ties = true};
	RunReader *reader = run_reader_create(layout);
	Run rest = partition.rows;
	RangeBounds *bounds;

	for (int i = 0; i < count; i++)
	{
		siblings[i].slice = rest;
		siblings[i].slice.nrows = rest.nrows / (count - i);
		sample_slice(split->source->store, reader, &rest, siblings[i].slice.nrows, per_slice,
					 &sample);
	}

	bounds = ranges_choose(split->keys, sample.rows, options);
	for (int i = 0; i < bounds->nranges; i++)
		siblings[i].whole_groups = range_has_whole_groups(bounds, i);
	siblings->bounds = store_put(split->source->store, bounds, bounds->size);
	meter_note_memory(split->team->meter);
}

static MemoryContext
create_scratch(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "skewsalt ranges", ALLOCSET_SMALL_SIZES);
}

void
range_split_sample(RangeSplit *split)
{
	WorkQueue *queue = work_queue_create(split->team, "pieces to sample");
	SharedPiece *pieces = shared_pieces(split);
	MemoryContext scratch = create_scratch();
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	uint32 index;

	while (work_queue_claim(queue, split->shared->npieces, &index))
	{
		if (pieces[index].nsiblings > 1 && pieces[index].first_sibling == (int) index)
		{
			choose_bounds(split, &pieces[index]);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	store_flush(split->source->store);
}

/* Only one partition's ranges are being filled at a time, so they can share all the staging. */
static Exchange *
ranges_exchange(RangeSplit *split)
{
	if (split->ranges == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(split->team->context);

		split->ranges =
			exchange_create(split->source->store, split->source->layout, split->shared->npieces, 1);
		MemoryContextSwitchTo(caller);
	}
	return split->ranges;
}

static void
route_slice(RangeSplit *split, RunReader *reader, const SharedPiece *piece, Ranges *ranges)
{
	PartitionIndex targets[BATCH_ROWS];
	Selection all;
	const Batch *batch;

	meter_begin_unit(split->team->meter);
	run_reader_start(reader, split->source->store, piece->slice);
	while ((batch = run_reader_next(reader)) != NULL)
	{
		select_all(&all, batch->nrows);
		ranges_route(ranges, batch->columns, &all, targets);
		for (int row = 0; row < batch->nrows; row++)
			targets[row] += piece->first_sibling;
		exchange_write(split->ranges, batch->columns, &all, targets);
	}
	meter_end_unit(split->team->meter);
}

void
range_split_route(RangeSplit *split)
{
	WorkQueue *queue = work_queue_create(split->team, "slices to route");
	const SharedPiece *pieces = shared_pieces(split);
	MemoryContext scratch = create_scratch();
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const SharedPiece *loaded = NULL;
	RunReader *reader = NULL;
	Ranges *ranges = NULL;
	uint32 index;

	while (work_queue_claim(queue, split->shared->npieces, &index))
	{
		const SharedPiece *first = &pieces[pieces[index].first_sibling];

		if (first->nsiblings == 1)
			continue;
		if (first != loaded)
		{
			exchange_seal(ranges_exchange(split));
			exchange_set_open_partitions(split->ranges, first->nsiblings);
			MemoryContextReset(scratch);
			ranges = ranges_load(split->keys, store_get(split->source->store, first->bounds));
			reader = run_reader_create(split->source->layout);
			loaded = first;
		}
		route_slice(split, reader, &pieces[index], ranges);
	}
	if (loaded)
		exchange_seal(split->ranges);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

Piece
range_split_piece(RangeSplit *split, int index)
{
	const SharedPiece *piece = &shared_pieces(split)[index];

	return (Piece){.contents = piece->nsiblings == 1 ?
								   exchange_partition(split->source, piece->partition) :
								   exchange_partition(ranges_exchange(split), index),
				   .partition = piece->partition,
				   .whole_groups = piece->whole_groups};
}
