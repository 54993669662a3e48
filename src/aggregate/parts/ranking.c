/*
 * ranking.c
 *	  Selects by rank among the distinct values of each group, for percentiles in one order.
 *
 * A cold group's values go to its owner, which sorts them.  A hot group's are salted by range: they
 * go to an exchange with a partition for each range, and the owner gets only how many each range
 * has.  From those tallies it knows which ranges hold the ranks that it needs, and reads no others.
 *
 * The arithmetic, and the order of the checks, follow core's final functions.  Those cannot be
 * called, since they read their own sort of every row.
 */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "aggregate/parts/part.h"
#include "batch/numeric_sum.h"

#define MIN_SAMPLES_PER_RANGE 4

/* The columns that follow the group's.  A tally has a range and no value. */
enum
{
	VALUE,
	COUNT,
	RANGE
};

/* Each fraction takes the values just below and above it, which may be the same. */
#define RANKS_PER_FRACTION 2

typedef struct Percentile
{
	bool continuous;
	bool takes_array;
	Oid value_type;
	ExprState *argument;
	int output_column;

	/* Set by percentile_load().  A NULL argument has no fractions. */
	bool argument_is_null;
	ArrayType *array;
	int nfractions;
	Datum *fractions;
	bool *nulls;
} Percentile;

typedef struct RangeTally
{
	int64 nvalues;
	bool wanted;
} RangeTally;

typedef struct RankState
{
	int64 nvalues;
	RangeTally *ranges; /* NULL for a cold group */
} RankState;

typedef struct Ranking
{
	Part part;
	PartContext *context;
	Grouping *groups; /* the node's */
	Sample *sample;
	SortKeys *order; /* of the columns that follow the group's */
	ColumnType value_type;
	List *percentiles;
	Feed *feed;
	GroupRows *sorted;
	Column no_ranges; /* all NULL */

	/* The rest lasts for one scan. */
	int max_ranges;
	pg_atomic_uint64 *bounds; /* the team's RangeBounds, or zero until one has chosen them */
	int nranges;			  /* zero until this participant has loaded them */
	Ranges *ranges;
	Exchange *ranged_values;
	GroupTable *tallies; /* of this participant's hot rows */
	Batch *tally_rows;
	Column *columns;
	int range; /* that is being read */
	Size largest_value;
	bool prepared; /* for the groups that are in the table */

	/* What all the percentiles need of one group; nranks is -1 until they are loaded. */
	int nranks;
	int64 *ranks;
	int *ascending; /* positions in ranks[] */
	Datum *ranked_values;
} Ranking;

static Percentile *
percentile_create(const Aggref *aggregate, PlanState *node)
{
	Percentile *percentile = palloc0(sizeof(Percentile));

	check_execute_permission(OBJECT_AGGREGATE, aggregate->aggfnoid);
	percentile->continuous = aggregate->aggfnoid != F_PERCENTILE_DISC_FLOAT8_ANYELEMENT &&
							 aggregate->aggfnoid != F_PERCENTILE_DISC__FLOAT8_ANYELEMENT;
	percentile->takes_array = linitial_oid(aggregate->aggargtypes) != FLOAT8OID;
	percentile->value_type = lsecond_oid(aggregate->aggargtypes);
	percentile->argument = ExecInitExpr(linitial(aggregate->aggdirectargs), node);
	percentile->output_column = aggregate->aggno;
	return percentile;
}

static double
checked_fraction(const Percentile *percentile, int i)
{
	double fraction = DatumGetFloat8(percentile->fractions[i]);

	if (!(fraction >= 0 && fraction <= 1))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("percentile value %g is not between 0 and 1", fraction));
	return fraction;
}

/* Evaluates the direct argument, which is the same for every group. */
static void
percentile_load(Percentile *percentile, ExprContext *econtext)
{
	Datum argument =
		ExecEvalExprSwitchContext(percentile->argument, econtext, &percentile->argument_is_null);

	percentile->nfractions = 0;
	if (percentile->argument_is_null)
		return;

	if (percentile->takes_array)
		percentile->array = DatumGetArrayTypePCopy(argument);
	else
		percentile->array =
			construct_array(&argument, 1, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE);
	deconstruct_array(percentile->array, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE,
					  &percentile->fractions, &percentile->nulls, &percentile->nfractions);

	/* A lone fraction is checked even for a group with no values. */
	if (!percentile->takes_array)
		checked_fraction(percentile, 0);
}

/* Weights can make a count too large for a double, which may then round it up. */
static int64
clamp_rank(double rank, int64 last)
{
	return rank < (double) last ? (int64) rank : last;
}

/* Ranks count from zero, and nvalues must not be zero. */
static void
percentile_ranks(const Percentile *percentile, int64 nvalues, int64 *ranks)
{
	for (int i = 0; i < percentile->nfractions; i++, ranks += RANKS_PER_FRACTION)
	{
		double fraction = percentile->nulls[i] ? 0 : checked_fraction(percentile, i);

		if (percentile->continuous)
		{
			ranks[0] = clamp_rank(floor(fraction * (double) (nvalues - 1)), nvalues - 1);
			ranks[1] = clamp_rank(ceil(fraction * (double) (nvalues - 1)), nvalues - 1);
		}
		else
			ranks[0] = ranks[1] =
				Max(clamp_rank(ceil(fraction * (double) nvalues), nvalues), 1) - 1;
	}
}

static Datum
value_at_fraction(const Percentile *percentile, int i, int64 nvalues, const Datum *ranked_values)
{
	Datum below = ranked_values[(Size) i * RANKS_PER_FRACTION];
	Datum above = ranked_values[(Size) i * RANKS_PER_FRACTION + 1];
	double position = DatumGetFloat8(percentile->fractions[i]) * (double) (nvalues - 1);
	double proportion = position - floor(position);
	Datum gap;

	if (!percentile->continuous || percentile->nulls[i] || proportion == 0)
		return below;
	if (percentile->value_type == FLOAT8OID)
		return Float8GetDatum(DatumGetFloat8(below) +
							  proportion * (DatumGetFloat8(above) - DatumGetFloat8(below)));

	gap = DirectFunctionCall2(interval_mi, above, below);
	return DirectFunctionCall2(
		interval_pl, DirectFunctionCall2(interval_mul, gap, Float8GetDatum(proportion)), below);
}

static NullableDatum
percentile_result(const Percentile *percentile, int64 nvalues, const Datum *ranked_values)
{
	ArrayType *shape = percentile->array;
	Datum *elements;
	int16 length;
	bool by_value;
	char alignment;

	if (percentile->argument_is_null || nvalues == 0)
		return (NullableDatum){.isnull = true};
	if (!percentile->takes_array)
		return (NullableDatum){.value = value_at_fraction(percentile, 0, nvalues, ranked_values)};

	elements = palloc(percentile->nfractions * sizeof(Datum));
	for (int i = 0; i < percentile->nfractions; i++)
		elements[i] = value_at_fraction(percentile, i, nvalues, ranked_values);
	get_typlenbyvalalign(percentile->value_type, &length, &by_value, &alignment);
	return (NullableDatum){
		.value = PointerGetDatum(construct_md_array(
			elements, percentile->nulls, ARR_NDIM(shape), ARR_DIMS(shape), ARR_LBOUND(shape),
			percentile->value_type, length, by_value, alignment))};
}

static inline RankState *
rank_state(const Ranking *ranking, int row)
{
	return (RankState *) (ranking->groups->table->states[row] + ranking->feed->offset);
}

static void
add_to_range(const Ranking *ranking, GroupTable *table, RankState *state, int range, int64 nvalues)
{
	if (state->ranges == NULL)
		state->ranges =
			MemoryContextAllocZero(states_memory(table), ranking->max_ranges * sizeof(RangeTally));
	add_to_count(&state->ranges[range].nvalues, nvalues);
}

/* The values are not in the table, so its limit does not bound a batch of results. */
static void
note_largest_value(Ranking *ranking, Column values, const Selection *selection)
{
	Size largest = ranking->largest_value;

	if (ranking->value_type.length > 0)
		return;
	foreach_selected(row, selection)
		largest = Max(largest, value_size(values.values[row], ranking->value_type.length));
	ranking->context->ranked_bytes +=
		(largest - ranking->largest_value) * Max(ranking->nranks, RANKS_PER_FRACTION);
	ranking->largest_value = largest;
}

static void
collect_rows(void *argument, const Column *columns, const Selection *selection)
{
	Ranking *ranking = argument;
	GroupTable *table = ranking->groups->table;
	const Column *extra = columns + ranking->groups->shape.ncolumns;
	Selection values = {.count = 0};

	foreach_selected(row, selection)
	{
		RankState *state = rank_state(ranking, row);
		int64 count = DatumGetInt64(extra[COUNT].values[row]);

		if (!extra[RANGE].nulls[row])
			add_to_range(ranking, table, state, DatumGetInt16(extra[RANGE].values[row]), count);
		else if (!extra[VALUE].nulls[row])
			values.rows[values.count++] = row;
		else
			continue;
		add_to_count(&state->nvalues, count);
	}
	note_largest_value(ranking, extra[VALUE], &values);
	group_rows_put(ranking->sorted, columns, &values);
}

static void
start(Part *part, Size memory)
{
	Ranking *ranking = (Ranking *) part;
	const GroupingOptions *options = &ranking->groups->options;
	RowLayout *layout = ranking->feed->layout;
	Team *team = options->team;

	ranking->max_ranges = Min(salt_count(1), options->npartitions);
	ranking->bounds = team_object(team, "value ranges", sizeof(pg_atomic_uint64), clear_atomics);
	ranking->nranges = 0;
	ranking->ranged_values =
		exchange_create(options->store, layout, ranking->max_ranges, options->nexchanges);
	ranking->tallies = group_table_create(ranking->groups->shape, sizeof(RankState), memory / 2);
	ranking->tally_rows = batch_create(layout->ncolumns);
	ranking->columns = palloc(layout->ncolumns * sizeof(Column));
	ranking->nranks = -1;
	group_rows_start(ranking->sorted, memory);
}

/* The first participant to publish its bounds decides for the team. */
static void
agree_on_ranges(Ranking *ranking)
{
	Team *team = ranking->groups->options.team;
	SharedPointer agreed = pg_atomic_read_u64(ranking->bounds);
	const RangeBounds *bounds;

	if (agreed == 0)
	{
		int most = Max((int) ranking->sample->rows->nrows / MIN_SAMPLES_PER_RANGE, 1);
		SharedPointer proposal = sample_share_ranges(ranking->sample, ranking->order,
													 Min(most, ranking->max_ranges), team);

		if (pg_atomic_compare_exchange_u64(ranking->bounds, &agreed, proposal))
			agreed = proposal;
	}
	pg_read_barrier();

	bounds = team_address(team, agreed);
	ranking->nranges = bounds->nranges;
	ranking->ranges = ranges_load(ranking->order, bounds);
}

/* Sends each hot group's owner a row for each of its ranges. */
static void
flush_tallies(Ranking *ranking)
{
	GroupTable *table = ranking->tallies;
	const GroupShape *shape = &ranking->groups->shape;
	const Column *columns = ranking->tally_rows->columns;
	const Column *extra = columns + shape->ncolumns;
	uint32 hashes[BATCH_ROWS];
	Selection all;
	Selection present;

	column_fill(extra[VALUE], BATCH_ROWS, 0, true);
	for (uint32 seen = 0; seen < table->count; seen += all.count)
	{
		select_all(&all, group_table_list(table, seen, BATCH_ROWS));
		group_table_read(table, all.count, columns);
		keys_hash(shape->keys, shape->nkeys, columns, &all, hashes);

		for (int range = 0; range < ranking->nranges; range++)
		{
			for (int i = 0; i < all.count; i++)
				extra[COUNT].values[i] =
					Int64GetDatum(((RankState *) table->states[i])->ranges[range].nvalues);
			column_fill(extra[RANGE], all.count, Int16GetDatum((int16) range), false);
			select_true(&present, &all, extra[COUNT]);
			feed_write(ranking->feed, columns, &present, hashes);
		}
	}
	group_table_reset(table);
}

static void
add_hot_rows(Ranking *ranking, const Column *columns, const Selection *selection,
			 const uint32 *hashes)
{
	GroupTable *table = ranking->tallies;
	const Column *extra = columns + ranking->groups->shape.ncolumns;
	PartitionIndex partitions[BATCH_ROWS];

	if (!group_table_has_room(table, 0))
		flush_tallies(ranking);
	group_table_insert(table, columns, selection, hashes);
	ranges_route(ranking->ranges, extra, selection, partitions);

	foreach_selected(row, selection)
		add_to_range(ranking, table, (RankState *) table->states[row], partitions[row],
					 DatumGetInt64(extra[COUNT].values[row]));
	exchange_write(ranking->ranged_values, columns, selection, partitions);
}

static void
add(Part *part, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	Ranking *ranking = (Ranking *) part;
	const HotSet *hot_set = ranking->groups->options.hot;
	int first_extra = ranking->groups->shape.ncolumns;
	Selection ranged = {.count = 0};
	Selection direct = {.count = 0};

	if (ranking->nranges == 0)
		agree_on_ranges(ranking);
	memcpy(ranking->columns, columns, (first_extra + RANGE) * sizeof(Column));
	ranking->columns[first_extra + RANGE] = ranking->no_ranges;

	/* A NULL is not ranked, but still goes to the owner, as its group may have no other row. */
	foreach_selected(row, selection)
	{
		bool is_ranged = ranking->nranges > 1 && !columns[first_extra + VALUE].nulls[row] &&
						 hot_set_find(hot_set, hashes[row]) >= 0;
		Selection *list = is_ranged ? &ranged : &direct;

		list->rows[list->count++] = row;
	}
	feed_write(ranking->feed, ranking->columns, &direct, hashes);
	if (ranged.count > 0)
		add_hot_rows(ranking, ranking->columns, &ranged, hashes);
}

static void
seal(Part *part)
{
	Ranking *ranking = (Ranking *) part;

	flush_tallies(ranking);
	exchange_seal(ranking->ranged_values);
}

static void
load_percentiles(Ranking *ranking)
{
	ranking->nranks = 0;
	foreach_ptr(Percentile, percentile, ranking->percentiles)
	{
		percentile_load(percentile, ranking->context->evaluator->econtext);
		ranking->nranks += percentile->nfractions * RANKS_PER_FRACTION;
	}
	ranking->ranks = palloc(ranking->nranks * sizeof(int64));
	ranking->ascending = palloc(ranking->nranks * sizeof(int));
	ranking->ranked_values = palloc0(ranking->nranks * sizeof(Datum));
	for (int i = 0; i < ranking->nranks; i++)
		ranking->ascending[i] = i;
}

static int
compare_by_rank(const void *a, const void *b, void *ranks)
{
	int64 left = ((const int64 *) ranks)[*(const int *) a];
	int64 right = ((const int64 *) ranks)[*(const int *) b];

	return (left > right) - (left < right);
}

/* Sets ranks[] to count among the group's sorted values, and marks the ranges that those need. */
static void
find_ranks(Ranking *ranking, RankState *state)
{
	int64 *next = ranking->ranks;
	RangeTally *range = state->ranges;
	int64 passed = 0;
	int64 skipped = 0;

	foreach_ptr(Percentile, percentile, ranking->percentiles)
	{
		percentile_ranks(percentile, state->nvalues, next);
		next += (Size) percentile->nfractions * RANKS_PER_FRACTION;
	}
	qsort_arg(ranking->ascending, ranking->nranks, sizeof(int), compare_by_rank, ranking->ranks);

	for (int i = 0; i < ranking->nranks && range != NULL; i++)
	{
		int64 *rank = &ranking->ranks[ranking->ascending[i]];

		for (; *rank >= passed + range->nvalues; range++)
		{
			passed += range->nvalues;
			skipped += range->wanted ? 0 : range->nvalues;
		}
		range->wanted = true;
		*rank -= skipped;
	}
}

/* A RowSink, for the values of one range. */
static void
sort_wanted_values(Feed *feed, const Column *columns, const Selection *selection,
				   const uint32 *hashes)
{
	Ranking *ranking = feed->argument;
	Selection found;
	Selection missing;
	Selection wanted = {.count = 0};

	group_table_find(ranking->groups->table, columns, selection, hashes, &found, &missing);
	foreach_selected(row, &found)
	{
		if (rank_state(ranking, row)->ranges[ranking->range].wanted)
			wanted.rows[wanted.count++] = row;
	}
	group_rows_put(ranking->sorted, columns, &wanted);
}

/* Adds to the sort those ranges of the hot groups that hold a wanted rank. */
static void
prepare(Ranking *ranking)
{
	GroupTable *table = ranking->groups->table;
	bool wanted[MAX_PARTITIONS] = {0};

	if (ranking->nranks < 0)
		load_percentiles(ranking);

	for (uint32 seen = 0; group_table_list(table, seen, 1) > 0; seen++)
	{
		RankState *state = rank_state(ranking, 0);

		if (state->ranges == NULL)
			continue;
		find_ranks(ranking, state);
		for (int range = 0; range < ranking->max_ranges; range++)
			wanted[range] |= state->ranges[range].wanted;
	}
	for (ranking->range = 0; ranking->range < ranking->max_ranges; ranking->range++)
	{
		if (wanted[ranking->range])
			feed_read(ranking->feed, ranking->ranged_values->store,
					  exchange_partition(ranking->ranged_values, ranking->range).rows,
					  sort_wanted_values);
	}
}

static void
select_values(Ranking *ranking, GroupId group, Arena *arena)
{
	const Column *columns = ranking->sorted->output->columns;
	int row = -1;
	int64 passed = 0;

	for (int i = 0; i < ranking->nranks; i++)
	{
		int position = ranking->ascending[i];

		while (row < 0 || passed <= ranking->ranks[position])
		{
			if ((row = group_rows_next(ranking->sorted, group)) < 0)
				elog(ERROR, "missing row in percentile");
			passed += DatumGetInt64(columns[COUNT].values[row]);
		}
		ranking->ranked_values[position] =
			arena_copy(arena, columns[VALUE].values[row], ranking->value_type);
	}
}

static int
finish(Part *part, int count, Batch *output, Arena *arena)
{
	Ranking *ranking = (Ranking *) part;
	MemoryContext caller;

	/* Preparing overwrites states[], which held the table's first groups. */
	if (!ranking->prepared)
	{
		prepare(ranking);
		group_table_list(ranking->groups->table, 0, count);
		ranking->prepared = true;
	}

	caller = MemoryContextSwitchTo(arena->context);
	for (int row = 0; row < count; row++)
	{
		RankState *state = rank_state(ranking, row);
		const Datum *values = ranking->ranked_values;

		if (state->nvalues > 0)
		{
			find_ranks(ranking, state);
			select_values(ranking, group_of_row(ranking->groups->table, row), arena);
		}
		foreach_ptr(Percentile, percentile, ranking->percentiles)
		{
			NullableDatum result = percentile_result(percentile, state->nvalues, values);

			output->columns[percentile->output_column].values[row] = result.value;
			output->columns[percentile->output_column].nulls[row] = result.isnull;
			values += (Size) percentile->nfractions * RANKS_PER_FRACTION;
		}
	}
	MemoryContextSwitchTo(caller);
	return count;
}

static void
reset(Part *part)
{
	Ranking *ranking = (Ranking *) part;

	group_rows_reset(ranking->sorted);
	ranking->largest_value = 0;
	ranking->prepared = false;
}

Part *
ranking_create(PartContext *context, List *aggregates, Sample *sample)
{
	Ranking *ranking =
		palloc_copy((Ranking){{start, add, seal, finish, reset}, context, context->groups, sample});
	const Aggref *first = linitial(aggregates);
	List *inputs = list_make2(supplied_argument(lsecond_oid(first->aggargtypes), InvalidOid),
							  supplied_argument(INT8OID, InvalidOid));
	List *row = lappend(list_concat_copy(context->group_row, inputs),
						supplied_argument(INT2OID, InvalidOid));

	ranking->order = sort_keys_create(aggregate_order(first), 1);
	ranking->value_type = row_types(inputs)[VALUE];
	ranking->sorted = group_rows_create(context->groups, inputs, aggregate_order(first), 1);
	ranking->no_ranges = column_create();
	column_fill(ranking->no_ranges, BATCH_ROWS, 0, true);
	foreach_ptr(Aggref, aggregate, aggregates)
		ranking->percentiles =
			lappend(ranking->percentiles, percentile_create(aggregate, context->evaluator->node));
	ranking->feed =
		grouping_add_collector(context->groups, row, sizeof(RankState), collect_rows, ranking);
	context->parts = lappend(context->parts, ranking);
	context->nexchanges++;
	context->nsorts++;
	return &ranking->part;
}
