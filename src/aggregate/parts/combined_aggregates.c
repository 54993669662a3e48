/*
 * combined_aggregates.c
 *	  The part for aggregates whose partial states can be combined.
 *
 * Their states live in the grouping's tables, so its two stages do nearly all the work.
 */
#include "postgres.h"

#include "aggregate/grouping/grouping.h"
#include "aggregate/parts/part.h"

static void
start(Part *part, Size sort_memory)
{
}

static void
add(Part *part, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	first_stage_add(part->feed, columns, selection, hashes);
}

static int
finish(Part *part, int count, Batch *output, Arena *arena)
{
	const Feed *feed = part->feed;
	MemoryContext caller = MemoryContextSwitchTo(arena->context);

	foreach_ptr(Accumulator, accumulator, feed->accumulators)
	{
		if (accumulator->output_column != NO_COLUMN)
			accumulator_finish(accumulator, feed->grouping->table, count,
							   output->columns[accumulator->output_column], arena);
	}
	MemoryContextSwitchTo(caller);
	return count;
}

Part *
combined_aggregates_create(PartContext *context, const ColumnType *types, int ncolumns,
						   List *accumulators)
{
	static const PartMethods methods = {start, add, part_does_nothing, finish, part_does_nothing};
	Part *part = palloc0(sizeof(Part));

	part->methods = &methods;
	part->feed = grouping_add_feed(context->groups, types, ncolumns, accumulators);
	return part;
}
