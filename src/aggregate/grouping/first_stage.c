/*
 * first_stage.c
 *	  Aggregates rows as they are read, for as long as that saves work.
 *
 * The table starts small enough for the cache, and grows while it reduces its rows well.  Then it
 * freezes: it keeps the groups that came first, which are likely to be the common ones.  If few
 * cold rows find their group there, it is flushed.  It reopens at once if it did well while it was
 * open, as on clustered input, and otherwise after a pause that doubles each time.  Hot groups are
 * in the table in every mode, which is their salt: each participant has a partial state of its own.
 */
#include "postgres.h"

#include <math.h>

#include "aggregate/grouping/grouping.h"

#define INITIAL_GROUP_LIMIT 32768
#define INITIAL_PAUSE_ROWS (256 * 1024)

/* Cold rows for each group, at which a table is worth flushing and refilling, and worth growing. */
#define GOOD_REDUCTION 2
#define GROWTH_REDUCTION 4

/* A row found saves about this many times what a lookup costs. */
#define SAVING_PER_LOOKUP 4
#define FROZEN_WINDOW_ROWS 8192

static void
set_mode(Grouping *grouping, TableMode mode)
{
	grouping->first.mode = mode;
	grouping->first.rows_seen = grouping->first.rows_found = 0;
}

static double
hot_rows_seen(const Grouping *grouping)
{
	const HotSet *hot = grouping->options.hot;

	if (hot == NULL || hot->rows == 0 || grouping->options.leaves_hot_whole)
		return 0;
	return (double) grouping->first.rows_seen *
		   Min((double) hot->hot_rows / (double) hot->rows, 1.0);
}

static void
review_open_table(Grouping *grouping)
{
	const GroupingOptions *options = &grouping->options;
	double groups = grouping->table->count;
	double reduction;

	if (groups < ldexp(INITIAL_GROUP_LIMIT, grouping->first.growths) &&
		group_table_has_room(grouping->table, BATCH_ROWS))
		return;

	/*
	 * Grow if the table has done well so far.  Evenly spread rows meet their groups again only once
	 * it has most of them, so also grow while the planner's estimates promise that it will do well,
	 * unless it has already failed to.
	 */
	reduction = ((double) grouping->first.rows_seen - hot_rows_seen(grouping)) / groups;
	if (group_table_has_room(grouping->table, grouping->table->count) &&
		(reduction >= GROWTH_REDUCTION ||
		 (grouping->first.pauses == 0 && groups < options->expected_groups * 1.5 &&
		  options->expected_rows >= options->expected_groups * GROWTH_REDUCTION * 2)))
	{
		grouping->first.growths++;
		return;
	}
	grouping->first.reduced_well = reduction >= GOOD_REDUCTION;
	set_mode(grouping, TABLE_FROZEN);
}

static void
review_frozen_table(Grouping *grouping)
{
	double hot_rows = hot_rows_seen(grouping);

	if (grouping->first.rows_seen < FROZEN_WINDOW_ROWS)
		return;
	if (((double) grouping->first.rows_found - hot_rows) * SAVING_PER_LOOKUP >=
		(double) grouping->first.rows_seen - hot_rows)
	{
		set_mode(grouping, TABLE_FROZEN);
		return;
	}

	grouping_flush(grouping);
	if (!grouping->first.reduced_well)
	{
		grouping->first.pauses++;
		grouping->first.growths = 0;
	}
	set_mode(grouping, grouping->first.reduced_well ? TABLE_OPEN : TABLE_HOT);
}

static void
review_mode(Grouping *grouping)
{
	if (grouping->first.mode == TABLE_OPEN)
		review_open_table(grouping);
	else if (grouping->first.mode == TABLE_FROZEN)
		review_frozen_table(grouping);
	else if ((double) grouping->first.rows_seen >=
			 ldexp(INITIAL_PAUSE_ROWS, grouping->first.pauses - 1))
		set_mode(grouping, TABLE_OPEN);

	/* A table that takes no new group can still outgrow its memory, through its states. */
	if (grouping->first.mode != TABLE_OPEN && !group_table_has_room(grouping->table, 0))
	{
		grouping_flush(grouping);
		if (grouping->first.mode == TABLE_FROZEN && grouping->first.reduced_well)
			set_mode(grouping, TABLE_OPEN);
	}
}

void
first_stage_add(Feed *feed, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	Grouping *grouping = feed->grouping;
	Selection hot;
	Selection cold;
	Selection found;
	Selection missing;

	if (grouping->options.leaves_hot_whole)
	{
		hot_set_separate(grouping->options.hot, selection, hashes, &hot, &cold);
		feed_write(feed, columns, &hot, hashes);
		selection = &cold;
	}

	grouping->first.rows_seen += selection->count;
	if (grouping->first.mode == TABLE_OPEN)
		feed_insert(feed, columns, selection, hashes);
	else
	{
		if (grouping->first.mode == TABLE_FROZEN)
		{
			group_table_find(grouping->table, columns, selection, hashes, &found, &missing);
			feed_apply(feed, columns, &found);
			grouping->first.rows_found += found.count;
			selection = &missing;
		}
		if (grouping->options.hot)
		{
			hot_set_separate(grouping->options.hot, selection, hashes, &hot, &cold);
			feed_insert(feed, columns, &hot, hashes);
			selection = &cold;
		}
		feed_write(feed, columns, selection, hashes);
	}
	review_mode(grouping);
}

void
first_stage_finish(Grouping *grouping)
{
	grouping->table_is_final = grouping->options.team->area == NULL && !grouping->wrote_rows;
	if (grouping->table_is_final)
		return;

	grouping_flush(grouping);
	foreach_ptr(Feed, feed, grouping->feeds)
		exchange_seal(feed->exchange);
}
