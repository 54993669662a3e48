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
#include "utils/memutils.h"

#include "aggregate/first_stage.h"
#include "aggregate/second_stage.h"
#include "stats/hot_keys.h"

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

static void
start_reading(Feed *feed, Store *store, Run run)
{
	if (feed->reader == NULL && run.nrows > 0)
		feed->reader = run_reader_create(feed->layout);
	if (feed->reader)
		run_reader_start(feed->reader, store, run);
}

static const Column *
read_rows(Feed *feed, Selection *all, uint32 *hashes)
{
	const GroupShape *shape = &feed->grouping->shape;
	Batch *batch = feed->reader ? run_reader_next(feed->reader) : NULL;

	if (batch == NULL)
		return NULL;
	select_all(all, batch->nrows);
	keys_hash(shape->keys, shape->nkeys, batch->columns, all, hashes);
	return batch->columns;
}

static void
preaggregate_slice(Feed *feed, Run slice)
{
	Grouping *grouping = feed->grouping;
	const Column *columns;
	uint32 hashes[BATCH_ROWS];
	Selection all;

	start_reading(feed, grouping->options.store, slice);
	while ((columns = read_rows(feed, &all, hashes)) != NULL)
	{
		if (!group_table_has_room(grouping->table, all.count))
			grouping_flush(grouping);
		group_table_insert(grouping->table, columns, &all, hashes);
		feed_apply(feed, columns, &all);
	}
}

/* Walks the slices of a feed's oversized partitions, and works on those that we claim. */
static void
split_feed(Feed *feed, bool take_part)
{
	Store *store = feed->grouping->options.store;
	Meter *meter = store->team->meter;
	int npartitions = feed->exchange->npartitions;
	uint64 bytes[MAX_PARTITIONS] = {0};
	uint64 total = 0;
	WorkQueue *slices;
	uint32 slice_number = 0;
	uint32 claimed;

	for (int i = 0; i < npartitions; i++)
		total += bytes[i] = exchange_partition(feed->exchange, i).bytes;
	feed->split_above = oversize_limit(bytes, npartitions);
	if (!take_part)
		return;

	/* Only the walk tells how many slices there are, so a claim may lie past the last. */
	slices = work_queue_create(store->team, "oversized slices");
	work_queue_claim(slices, PG_UINT32_MAX, &claimed);
	for (int i = 0; i < npartitions; i++)
	{
		Run rest = exchange_partition(feed->exchange, i).rows;
		uint64 slice_rows;

		if (bytes[i] <= feed->split_above)
			continue;
		slice_rows = rest.nrows / salt_count((double) bytes[i] / (double) total) + 1;
		for (bool first = true; rest.nrows > 0; first = false)
		{
			Run slice = run_cut(store, &rest, slice_rows, SIZE_MAX);

			if (slice_number++ != claimed)
				continue;
			meter->own->splits += first;
			meter_begin_unit(meter);
			preaggregate_slice(feed, slice);
			meter_end_unit(meter);
			work_queue_claim(slices, PG_UINT32_MAX, &claimed);
		}
	}
}

/*
 * An oversized partition holds a hot key that was noticed late.  Its slices go through the first
 * stage again.  That writes only partial states, so everyone agrees on which partitions these are,
 * including a participant that came too late to take part.
 */
void
split_oversized_partitions(Grouping *grouping, bool take_part)
{
	ListCell *cell;

	if (grouping->table_is_final)
		return;
	foreach(cell, grouping->feeds)
	{
		if (((Feed *) lfirst(cell))->kind == FEED_ACCUMULATED)
			split_feed(lfirst(cell), take_part);
	}
	if (take_part)
		first_stage_finish(grouping);
}

static Partition
unsplit_partition(const Feed *feed, int index)
{
	Partition partition = exchange_partition(feed->exchange, index);

	return partition.bytes > feed->split_above ? (Partition){0} : partition;
}

/* A unit is a partition.  The largest go first, as they may hold a hot group with no salt. */
void
second_stage_start(Grouping *grouping, Size table_limit)
{
	SecondStage *stage = &grouping->second;
	int npartitions = grouping->options.npartitions;
	uint64 rows[MAX_PARTITIONS] = {grouping->always_has_group || grouping->table_is_final};
	ListCell *cell;

	foreach(cell, grouping->feeds)
	{
		for (int i = 0; i < npartitions; i++)
			rows[i] += unsplit_partition(lfirst(cell), i).rows.nrows;
	}
	grouping->table->memory_limit = table_limit;
	stage->units = palloc(npartitions * sizeof(PartitionIndex));
	stage->nunits = order_by_size(rows, npartitions, stage->units);
}

static Overflow *
overflow_create(Grouping *grouping, uint64 nrows)
{
	const GroupingOptions *options = &grouping->options;
	Team *team = options->store->team;
	Budget budget = team->shared->budget;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt overflow", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Overflow *overflow = palloc0(sizeof(Overflow));
	uint64 wanted = nrows / grouping->table->count + 2;
	ListCell *cell;

	budget.store = 0;
	overflow->context = context;
	overflow->store = store_create(team_create_solo(budget, team->meter));
	overflow->npartitions = (int) Min(wanted, Min(options->npartitions, MAX_OVERFLOW_PARTITIONS));
	overflow->parent = grouping->second.overflow;
	overflow->depth = overflow->parent ? overflow->parent->depth + 1 : 1;
	overflow->exchanges = palloc(list_length(grouping->feeds) * sizeof(Exchange *));
	foreach(cell, grouping->feeds)
		overflow->exchanges[foreach_current_index(cell)] =
			exchange_create(overflow->store, ((Feed *) lfirst(cell))->layout, overflow->npartitions,
							options->nexchanges);
	MemoryContextSwitchTo(caller);
	return grouping->second.overflow = overflow;
}

static void
overflow_write(Overflow *overflow, int feed, const Column *columns, const Selection *selection,
			   const uint32 *hashes)
{
	PartitionIndex partitions[BATCH_ROWS];

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];

		partitions[row] =
			partition_of(hash_at_depth(hashes[row], overflow->depth), 0, overflow->npartitions);
	}
	exchange_write(overflow->exchanges[feed], columns, selection, partitions);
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
source_run(Grouping *grouping, const Overflow *source, int feed, int partition)
{
	if (source)
		return exchange_partition(source->exchanges[feed], partition).rows;
	return unsplit_partition(list_nth(grouping->feeds, feed), partition).rows;
}

static void
aggregate_partition(Grouping *grouping, Overflow *source, int partition)
{
	GroupTable *table = grouping->table;
	int nfeeds = list_length(grouping->feeds);
	Overflow *overflow = NULL;
	uint64 nrows = 0;

	for (int i = 0; i < nfeeds; i++)
		nrows += source_run(grouping, source, i, partition).nrows;

	for (int i = 0; i < nfeeds; i++)
	{
		Feed *feed = list_nth(grouping->feeds, i);
		const Column *columns;
		uint32 hashes[BATCH_ROWS];
		Selection all;
		Selection found;
		Selection missing;

		start_reading(feed, source ? source->store : grouping->options.store,
					  source_run(grouping, source, i, partition));
		while ((columns = read_rows(feed, &all, hashes)) != NULL)
		{
			if (overflow == NULL && group_table_has_room(table, all.count))
			{
				group_table_insert(table, columns, &all, hashes);
				feed_apply(feed, columns, &all);
				continue;
			}
			if (overflow == NULL)
				overflow = overflow_create(grouping, nrows);
			group_table_find(table, columns, &all, hashes, &found, &missing);
			feed_apply(feed, columns, &found);
			overflow_write(overflow, i, columns, &missing, hashes);
		}
		if (overflow)
			exchange_seal(overflow->exchanges[i]);
	}
}

static void
add_empty_group(GroupTable *table)
{
	Selection one = {.count = 1};
	uint32 hash = 0;

	Assert(table->shape.ncolumns == 0);
	group_table_insert(table, NULL, &one, &hash);
}

/* Fills the table from the rows that overflowed in the current unit.  False if none is left. */
static bool
continue_unit(Grouping *grouping)
{
	SecondStage *stage = &grouping->second;

	while (stage->overflow && stage->overflow->next_partition == stage->overflow->npartitions)
		overflow_pop(grouping);
	if (stage->overflow == NULL)
		return false;
	group_table_reset(grouping->table);
	aggregate_partition(grouping, stage->overflow, stage->overflow->next_partition++);
	return true;
}

static bool
begin_unit(Grouping *grouping)
{
	SecondStage *stage = &grouping->second;
	Meter *meter = grouping->options.store->team->meter;
	uint32 unit;

	meter_end_unit(meter);
	if (!work_queue_claim(stage->queue, stage->nunits, &unit))
		return false;
	meter_begin_unit(meter);
	if (!grouping->table_is_final)
	{
		group_table_reset(grouping->table);
		aggregate_partition(grouping, NULL, stage->units[unit]);
	}
	if (grouping->always_has_group && grouping->table->count == 0)
		add_empty_group(grouping->table);
	return true;
}

bool
second_stage_fill_table(Grouping *grouping)
{
	if (!continue_unit(grouping) && !begin_unit(grouping))
		return false;
	meter_note_memory(grouping->options.store->team->meter);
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
