/*
 * grouping.c
 *	  What both stages of a grouping share: its feeds, and the form of a partial state.
 *
 * A row of partial states is the group's columns, all its states as one value, then the payloads.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "aggregate/grouping.h"

Grouping *
grouping_create(GroupShape shape)
{
	Grouping *grouping = palloc0(sizeof(Grouping));

	grouping->shape = shape;
	grouping_add_feed(grouping, shape.types, shape.ncolumns, NIL, false);
	return grouping;
}

Feed *
grouping_add_feed(Grouping *grouping, const ColumnType *types, int ncolumns, List *accumulators,
				  bool preaggregates)
{
	Feed *feed = palloc0(sizeof(Feed));
	ListCell *cell;

	feed->grouping = grouping;
	feed->layout = row_layout_create(types, ncolumns);
	feed->accumulators = accumulators;
	feed->preaggregates = preaggregates;
	grouping->feeds = lappend(grouping->feeds, feed);

	foreach(cell, accumulators)
	{
		Accumulator *accumulator = lfirst(cell);

		accumulator->offset = grouping->state_size;
		grouping->state_size += MAXALIGN(accumulator->methods->state_size);
	}
	if (preaggregates)
		grouping->accumulators = list_concat(grouping->accumulators, accumulators);
	return feed;
}

static RowLayout *
partial_state_layout(const Grouping *grouping)
{
	int ncolumns = grouping->shape.ncolumns;
	ColumnType *types =
		palloc((ncolumns + 1 + list_length(grouping->accumulators)) * sizeof(ColumnType));
	ListCell *cell;

	memcpy(types, grouping->shape.types, ncolumns * sizeof(ColumnType));
	if (grouping->accumulators != NIL)
		types[ncolumns++] =
			(ColumnType){.length = (int) grouping->state_size, .alignment = MAXIMUM_ALIGNOF};
	foreach(cell, grouping->accumulators)
	{
		Accumulator *accumulator = lfirst(cell);

		if (accumulator->methods->export_payload)
			types[ncolumns++] = accumulator->payload_type;
	}
	return row_layout_create(types, ncolumns);
}

void
grouping_start(Grouping *grouping, GroupingOptions options)
{
	Feed *partials = linitial(grouping->feeds);
	ListCell *feed_cell;
	ListCell *cell;

	grouping->options = options;
	grouping->table =
		group_table_create(grouping->shape, grouping->state_size, options.table_limit);
	grouping->wrote_rows = grouping->table_is_final = false;
	grouping->open_unit = -1;
	grouping->overflow = NULL;
	partials->layout = partial_state_layout(grouping);
	grouping->exported = batch_create(partials->layout->ncolumns);
	grouping->payloads = arena_create();

	foreach(feed_cell, grouping->feeds)
	{
		Feed *feed = lfirst(feed_cell);

		feed->exchange =
			exchange_create(options.store, feed->layout, options.npartitions, options.nexchanges);
		feed->reader = NULL;
		feed->split_above = PG_UINT64_MAX;
		foreach(cell, feed->accumulators)
			((Accumulator *) lfirst(cell))->table = grouping->table;
	}
	first_stage_start(grouping);
}

void
grouping_stop(Grouping *grouping)
{
	second_stage_stop(grouping);
	ReScanExprContext(grouping->table->state_memory);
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
	if (salts > 0)
		keys_hash(grouping->shape.keys, grouping->options.unsalted_keys, columns, selection,
				  unsalted);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];

		partitions[row] =
			salts == 0 ?
				partition_of(hashes[row], 0, npartitions) :
				partition_of(unsalted[row], partition_of(hashes[row], 0, salts), npartitions);
	}
	exchange_write(feed->exchange, columns, selection, partitions);
	grouping->wrote_rows = true;
}

static void
export_states(Grouping *grouping, int count, const Column *columns)
{
	MemoryContext caller = MemoryContextSwitchTo(grouping->payloads->context);
	const Column *payload = columns + 1;
	ListCell *cell;

	for (int i = 0; i < count; i++)
		columns[0].values[i] = PointerGetDatum(grouping->table->states[i]);
	foreach(cell, grouping->accumulators)
	{
		Accumulator *accumulator = lfirst(cell);

		if (accumulator->methods->export_payload)
			accumulator->methods->export_payload(accumulator,
												 states_in(grouping->table, accumulator->offset),
												 count, *payload++, grouping->payloads);
	}
	MemoryContextSwitchTo(caller);
}

void
grouping_flush(Grouping *grouping)
{
	GroupTable *table = grouping->table;
	const Column *columns = grouping->exported->columns;
	uint32 hashes[BATCH_ROWS];
	Selection all;
	int limit = 0;

	meter_note_memory(grouping->options.store->team->meter);
	for (uint32 seen = 0; seen < table->count; seen += all.count)
	{
		limit = next_batch_size(limit, grouping->payloads->used);
		arena_reset(grouping->payloads);

		select_all(&all, group_table_list(table, seen, limit));
		group_table_read(table, all.count, columns);
		if (grouping->accumulators != NIL)
			export_states(grouping, all.count, columns + grouping->shape.ncolumns);
		keys_hash(grouping->shape.keys, grouping->shape.nkeys, columns, &all, hashes);
		feed_write(linitial(grouping->feeds), columns, &all, hashes);
	}
	arena_reset(grouping->payloads);
	group_table_release(table);
}

static void
merge_states(Grouping *grouping, const Column *columns, const Selection *selection)
{
	const Column *payload = columns + 1;
	ListCell *cell;

	foreach(cell, grouping->accumulators)
	{
		Accumulator *accumulator = lfirst(cell);
		const AccumulatorMethods *methods = accumulator->methods;

		methods->merge(accumulator, states_in(grouping->table, accumulator->offset),
					   columns[0].values, methods->export_payload ? *payload++ : (Column){0},
					   selection);
	}
}

void
feed_apply(Feed *feed, const Column *columns, const Selection *selection)
{
	Grouping *grouping = feed->grouping;

	if (feed == linitial(grouping->feeds))
		merge_states(grouping, columns + grouping->shape.ncolumns, selection);
	else
		accumulators_update(feed->accumulators, grouping->table, columns, selection);
}
