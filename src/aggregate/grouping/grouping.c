/*
 * grouping.c
 *	  What both stages of a grouping share: its feeds, and the form of a partial state.
 *
 * A row of partial states is the group's columns, all its states as one value, then the payloads.
 */
#include "postgres.h"

#include "aggregate/grouping/grouping.h"

static Feed *
add_feed(Grouping *grouping, FeedKind kind, List *row)
{
	RowLayout *layout = row_layout_create(row_types(row), list_length(row));
	Feed *feed = palloc_copy((Feed){grouping, list_length(grouping->feeds), kind, layout});

	grouping->feeds = lappend(grouping->feeds, feed);
	return feed;
}

/* Returns the offset of a new state in each group's entry. */
static Size
reserve_state(Grouping *grouping, Size size)
{
	grouping->state_size += MAXALIGN(size);
	return grouping->state_size - MAXALIGN(size);
}

Grouping *
grouping_create(GroupShape shape)
{
	Grouping *grouping = palloc_copy((Grouping){shape});

	add_feed(grouping, FEED_PARTIAL_STATES, NIL);
	return grouping;
}

Feed *
grouping_add_feed(Grouping *grouping, List *row, List *accumulators)
{
	Feed *feed = add_feed(grouping, FEED_ACCUMULATED, row);

	feed->accumulators = accumulators;
	foreach_ptr(Accumulator, accumulator, accumulators)
	{
		if (accumulator_borrow_state(accumulator, accumulators))
			continue;
		accumulator->offset = reserve_state(grouping, accumulator->kind->state_size);
		grouping->accumulators = lappend(grouping->accumulators, accumulator);
	}
	return feed;
}

Feed *
grouping_add_collector(Grouping *grouping, List *row, Size state_size, Collector collect,
					   void *argument)
{
	Feed *feed = add_feed(grouping, FEED_COLLECTED, row);

	feed->collect = collect;
	feed->argument = argument;
	feed->offset = reserve_state(grouping, state_size);
	return feed;
}

Feed *
grouping_add_unrepeated(Feed *repeats_into, Repeater repeat, void *argument)
{
	Feed *feed = add_feed(repeats_into->grouping, FEED_UNREPEATED, NIL);

	feed->repeats_into = repeats_into;
	feed->repeat = repeat;
	feed->argument = argument;
	return feed;
}

static RowLayout *
partial_state_layout(const Grouping *grouping)
{
	int ncolumns = grouping->shape.ncolumns;
	ColumnType *types =
		palloc((ncolumns + 1 + list_length(grouping->accumulators)) * sizeof(ColumnType));

	memcpy(types, grouping->shape.types, ncolumns * sizeof(ColumnType));
	if (grouping->accumulators != NIL)
		types[ncolumns++] =
			(ColumnType){.length = (int) grouping->state_size, .alignment = MAXIMUM_ALIGNOF};
	foreach_ptr(Accumulator, accumulator, grouping->accumulators)
	{
		if (accumulator->kind->export_payload)
			types[ncolumns++] = accumulator->payload_type;
	}
	return row_layout_create(types, ncolumns);
}

void
grouping_start(Grouping *grouping, GroupingOptions options)
{
	grouping->options = options;
	grouping->table =
		group_table_create(grouping->shape, grouping->state_size, options.table_limit);
	grouping->wrote_rows = grouping->table_is_final = false;
	grouping->first = (FirstStage){0};
	grouping->second = (SecondStage){.queue = work_queue_create(options.team, "group units")};
	((Feed *) linitial(grouping->feeds))->layout = partial_state_layout(grouping);

	foreach_ptr(Feed, feed, grouping->feeds)
	{
		if (feed->repeats_into)
			feed->layout = feed->repeats_into->layout;
		feed->exchange =
			exchange_create(options.store, feed->layout, options.npartitions, options.nexchanges);
		feed->reader = NULL;
		feed->was_split = NULL;
		feed->rows_taken = NULL;
	}
}

static Feed *
add_upstream_feed(Grouping *upstream, Feed *downstream)
{
	Feed *feed = palloc_copy(*downstream);

	feed->grouping = upstream;
	feed->downstream = downstream;
	upstream->feeds = lappend(upstream->feeds, feed);
	return feed;
}

Feed *
grouping_start_upstream(Feed *feed, Outlet outlet, void *argument)
{
	const Grouping *downstream = feed->grouping;
	Grouping *grouping = palloc_copy((Grouping){.shape = downstream->shape,
												.accumulators = downstream->accumulators,
												.state_size = downstream->state_size,
												.options = downstream->options,
												.outlet = outlet,
												.outlet_argument = argument});

	/* Hot groups get their salt downstream. */
	grouping->options.hot = NULL;
	grouping->options.leaves_hot_whole = false;
	grouping->table =
		group_table_create(grouping->shape, grouping->state_size, grouping->options.table_limit);
	add_upstream_feed(grouping, linitial(downstream->feeds));
	return add_upstream_feed(grouping, feed);
}

void
feed_write(Feed *feed, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	Grouping *grouping = feed->grouping;
	int npartitions = grouping->options.npartitions;
	int salts = grouping->options.salts;
	PartitionIndex partitions[BATCH_ROWS];
	uint32 unsalted[BATCH_ROWS];

	if (selection->count == 0)
		return;
	if (feed->downstream)
	{
		grouping->outlet(grouping->outlet_argument, feed->downstream, columns, selection);
		return;
	}
	if (salts > 0)
		keys_hash(grouping->shape.keys, grouping->options.unsalted_keys, columns, selection,
				  unsalted);

	foreach_selected(row, selection)
		partitions[row] =
			salts == 0 ?
				partition_of(hashes[row], 0, npartitions) :
				partition_of(unsalted[row], partition_of(hashes[row], 0, salts), npartitions);
	accumulators_unpack(feed->accumulators, columns, selection);
	exchange_write(feed->exchange, columns, selection, partitions);
	grouping->wrote_rows = true;
}

void
grouping_flush(Grouping *grouping)
{
	GroupTable *table = grouping->table;
	Feed *partials = linitial(grouping->feeds);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt flush", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const Column *columns = batch_create(partials->layout->ncolumns)->columns;
	Arena *payloads = arena_create();
	uint32 hashes[BATCH_ROWS];
	Selection all;
	int limit = 0;

	MemoryContextSwitchTo(caller);
	meter_note_memory(grouping->options.team->meter);
	for (uint32 seen = 0; seen < table->count; seen += all.count)
	{
		limit = next_batch_size(limit, payloads->used);
		arena_reset(payloads);

		select_all(&all, group_table_list(table, seen, limit));
		group_table_read(table, all.count, columns);
		accumulators_export(grouping->accumulators, table, columns + grouping->shape.ncolumns, &all,
							payloads);
		keys_hash(grouping->shape.keys, grouping->shape.nkeys, columns, &all, hashes);
		feed_write(partials, columns, &all, hashes);
	}
	MemoryContextDelete(scratch);
	group_table_release(table);
}

void
feed_apply(Feed *feed, const Column *columns, const Selection *selection)
{
	Grouping *grouping = feed->grouping;

	switch (feed->kind)
	{
		case FEED_PARTIAL_STATES:
			accumulators_merge(grouping->accumulators, grouping->table,
							   columns + grouping->shape.ncolumns, selection);
			break;
		case FEED_ACCUMULATED:
			accumulators_update(feed->accumulators, grouping->table, columns, selection);
			break;
		case FEED_COLLECTED:
			feed->collect(feed->argument, columns, selection);
			break;
		case FEED_UNREPEATED:
			elog(ERROR, "rows are in no grouping set");
	}
}

void
feed_insert(Feed *feed, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	if (selection->count == 0)
		return;
	group_table_insert(feed->grouping->table, columns, selection, hashes);
	feed_apply(feed, columns, selection);
}
