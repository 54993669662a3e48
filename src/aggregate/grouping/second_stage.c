/*
 * second_stage.c
 *	  Finishes a grouping's groups, a partition at a time.
 *
 * When a partition's groups outgrow the table, those already in it are finished as usual, and the
 * rows of the others overflow to a private exchange, to be finished next.  Every pass finishes at
 * least one group, so this ends even if all keys hash alike.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "aggregate/grouping/grouping.h"

#define MAX_OVERFLOW_PARTITIONS 64

typedef struct Overflow
{
	struct Overflow *parent;
	MemoryContext context;
	Store *store;
	Exchange **exchanges; /* one for each feed */
	int npartitions;
	int depth;
	int next_partition;
} Overflow;

void
feed_read(Feed *feed, Store *store, Run run, RowSink sink)
{
	const GroupShape *shape = &feed->grouping->shape;
	uint32 hashes[BATCH_ROWS];
	Selection all;
	Batch *batch;

	if (run.nrows == 0)
		return;
	if (feed->reader == NULL)
		feed->reader = run_reader_create(feed->layout);
	run_reader_start(feed->reader, store, run);
	while ((batch = run_reader_next(feed->reader)) != NULL)
	{
		select_all(&all, batch->nrows);
		if (feed->kind == FEED_UNREPEATED)
			feed->repeat(feed->argument, feed->repeats_into, batch->columns, &all, sink);
		else
		{
			keys_hash(shape->keys, shape->nkeys, batch->columns, &all, hashes);
			sink(feed, batch->columns, &all, hashes);
		}
	}
}

/* Whatever leaves the table is partial states, so this adds nothing to the feed that is split. */
static void
preaggregate_rows(Feed *feed, const Column *columns, const Selection *selection,
				  const uint32 *hashes)
{
	if (!group_table_has_room(feed->grouping->table, selection->count))
		grouping_flush(feed->grouping);
	feed_insert(feed, columns, selection, hashes);
}

/* Walks the slices of a feed's oversized partitions, and works on those that we claim. */
static void
split_feed(Feed *feed, const uint64 *bytes, uint64 total_bytes)
{
	Store *store = feed->grouping->options.store;
	Meter *meter = store->team->meter;
	WorkQueue *slices = work_queue_create(
		store->team, feed->kind == FEED_UNREPEATED ? "value slices" : "group slices");
	uint32 slice_number = 0;
	uint32 claimed;

	/* Only the walk tells how many slices there are, so a claim may lie past the last. */
	work_queue_claim(slices, PG_UINT32_MAX, &claimed);
	for (int i = 0; i < feed->exchange->npartitions; i++)
	{
		Run rest = exchange_partition(feed->exchange, i).rows;
		uint64 slice_rows;

		if (!feed->was_split[i])
			continue;
		slice_rows = rest.nrows / salt_count((double) bytes[i] / (double) total_bytes) + 1;
		for (bool first = true; rest.nrows > 0; first = false)
		{
			Run slice = run_cut(store, &rest, slice_rows, SIZE_MAX);

			if (slice_number++ != claimed)
				continue;
			meter->own->splits += first;
			meter_begin_unit(meter);
			feed_read(feed, store, slice, preaggregate_rows);
			meter_end_unit(meter);
			work_queue_claim(slices, PG_UINT32_MAX, &claimed);
		}
	}
}

void
split_oversized_partitions(Grouping *grouping, FeedKind kind, bool take_part)
{
	int npartitions = grouping->options.npartitions;
	uint64 bytes[MAX_PARTITIONS] = {0};
	uint64 total = 0;
	uint64 limit;
	bool *was_split;
	List *feeds = NIL;

	/* The feeds are split alike, since unrepeated rows that could meet must stay together. */
	foreach_ptr(Feed, feed, grouping->table_is_final ? NIL : grouping->feeds)
	{
		if (feed->kind != kind)
			continue;
		feeds = lappend(feeds, feed);
		for (int i = 0; i < npartitions; i++)
		{
			bytes[i] += exchange_partition(feed->exchange, i).bytes;
			total += exchange_partition(feed->exchange, i).bytes;
		}
	}
	if (total == 0)
		return;

	limit = oversize_limit(bytes, npartitions);
	was_split = palloc(npartitions * sizeof(bool));
	for (int i = 0; i < npartitions; i++)
		was_split[i] = bytes[i] > limit;
	foreach_ptr(Feed, feed, feeds)
	{
		feed->was_split = was_split;
		if (take_part)
			split_feed(feed, bytes, total);
	}
	if (take_part)
		first_stage_finish(grouping);
}

static Partition
unsplit_partition(const Feed *feed, int index)
{
	return feed->was_split && feed->was_split[index] ? (Partition){0} :
													   exchange_partition(feed->exchange, index);
}

/* A unit is a partition.  The largest go first, as they may hold a hot group with no salt. */
void
second_stage_start(Grouping *grouping, Size table_limit)
{
	SecondStage *stage = &grouping->second;
	int npartitions = grouping->options.npartitions;
	uint64 rows[MAX_PARTITIONS] = {grouping->always_has_group || grouping->table_is_final};

	foreach_ptr(const Feed, feed, grouping->feeds)
	{
		for (int i = 0; i < npartitions; i++)
			rows[i] += unsplit_partition(feed, i).rows.nrows +
					   (feed->rows_taken ? feed->rows_taken[i] : 0);
	}
	grouping->table->memory_limit = table_limit;
	stage->units = palloc(npartitions * sizeof(PartitionIndex));
	stage->nunits = order_by_size(rows, npartitions, stage->units);
}

static void
overflow_push(Grouping *grouping)
{
	const GroupingOptions *options = &grouping->options;
	Team *team = options->team;
	Budget budget = team->shared->budget;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt overflow", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Overflow *overflow = palloc0(sizeof(Overflow));
	uint64 wanted = grouping->second.pass_rows / grouping->table->count + 2;

	budget.store = 0;
	overflow->context = context;
	overflow->store = store_create(team_create_solo(budget, team->meter));
	overflow->npartitions = (int) Min(wanted, Min(options->npartitions, MAX_OVERFLOW_PARTITIONS));
	overflow->parent = grouping->second.overflow;
	overflow->depth = overflow->parent ? overflow->parent->depth + 1 : 1;
	overflow->exchanges = palloc(list_length(grouping->feeds) * sizeof(Exchange *));
	foreach_ptr(Feed, feed, grouping->feeds)
		overflow->exchanges[foreach_current_index(feed)] = exchange_create(
			overflow->store, feed->layout, overflow->npartitions, options->nexchanges);
	MemoryContextSwitchTo(caller);
	grouping->second.overflow = overflow;
}

static void
overflow_pop(Grouping *grouping)
{
	Overflow *overflow = grouping->second.overflow;

	grouping->second.overflow = overflow->parent;
	store_close(overflow->store);
	MemoryContextDelete(overflow->context);
}

/* One partition of the shared exchanges if source is NULL, else of that overflow. */
static Run
source_run(const Feed *feed, const Overflow *source, int partition)
{
	return source ? exchange_partition(source->exchanges[feed->number], partition).rows :
					unsplit_partition(feed, partition).rows;
}

static void
aggregate_or_overflow(Feed *feed, const Column *columns, const Selection *selection,
					  const uint32 *hashes)
{
	Grouping *grouping = feed->grouping;
	SecondStage *stage = &grouping->second;
	PartitionIndex partitions[BATCH_ROWS];
	Selection found;
	Selection missing;

	if (!stage->overflowing && group_table_has_room(grouping->table, selection->count))
	{
		feed_insert(feed, columns, selection, hashes);
		return;
	}
	if (!stage->overflowing)
		overflow_push(grouping);
	stage->overflowing = true;
	group_table_find(grouping->table, columns, selection, hashes, &found, &missing);
	feed_apply(feed, columns, &found);
	foreach_selected(row, &missing)
		partitions[row] = partition_of(hash_at_depth(hashes[row], stage->overflow->depth), 0,
									   stage->overflow->npartitions);
	exchange_write(stage->overflow->exchanges[feed->number], columns, &missing, partitions);
}

static void
aggregate_partition(Grouping *grouping, Overflow *source, int partition)
{
	SecondStage *stage = &grouping->second;

	group_table_reset(grouping->table);
	stage->overflowing = false;
	stage->pass_rows = 0;
	foreach_ptr(Feed, feed, grouping->feeds)
		stage->pass_rows += source_run(feed, source, partition).nrows;
	foreach_ptr(Feed, feed, grouping->feeds)
	{
		feed_read(feed, source ? source->store : grouping->options.store,
				  source_run(feed, source, partition), aggregate_or_overflow);

		/* The feed of presorted addresses has no share of the staging, so it needs this one's. */
		if (stage->overflowing)
			exchange_seal(stage->overflow->exchanges[feed->number]);
	}

	/* Unrepeated rows overflow into another feed than their own. */
	for (int i = 0; i < list_length(grouping->feeds) && stage->overflowing; i++)
		exchange_seal(stage->overflow->exchanges[i]);
}

/* The rows that overflowed in the current unit come before another unit. */
bool
second_stage_fill_table(Grouping *grouping)
{
	SecondStage *stage = &grouping->second;
	Meter *meter = grouping->options.team->meter;
	uint32 unit;

	while (stage->overflow && stage->overflow->next_partition == stage->overflow->npartitions)
		overflow_pop(grouping);
	if (stage->overflow)
		aggregate_partition(grouping, stage->overflow, stage->overflow->next_partition++);
	else
	{
		meter_end_unit(meter);
		if (!work_queue_claim(stage->queue, stage->nunits, &unit))
			return false;
		meter_begin_unit(meter);
		if (!grouping->table_is_final)
			aggregate_partition(grouping, NULL, stage->units[unit]);
		if (grouping->always_has_group && grouping->table->count == 0)
			group_table_insert(grouping->table, NULL, &(Selection){.count = 1}, &(uint32){0});
	}
	meter_note_memory(meter);
	return true;
}

void
second_stage_stop(Grouping *grouping)
{
	while (grouping->second.overflow)
		overflow_pop(grouping);

	/* An aggregate may have registered a callback that releases what its state holds. */
	ReScanExprContext(grouping->table->state_memory);
}
