/*
 * distinct_set.c
 *	  The distinct values that some arguments take in each group.
 *
 * This is a grouping of its own, by the group's keys and the values.  So a group is salted by a
 * hash of its values, and the sets in different partitions are disjoint.  Each distinct pair then
 * enters the first stage of the node's grouping once.  Cold groups are salted too: that costs
 * little, and no key has to be known as hot before its first row is routed.
 */
#include "postgres.h"

#include "aggregate/parts/part.h"
#include "settings.h"

#define SAMPLE_SIZE 4096.0
#define MAX_SAMPLED_BYTES 1024

typedef struct DistinctSet
{
	Part part; /* its row has the shape of pairs, then the weight */
	DistinctSetSpec spec;
	Grouping *groups;	  /* the node's */
	Grouping *pairs;	  /* by the group's keys and the values */
	Accumulator *counter; /* or NULL */
	Feed *accumulated;	  /* of the groups, or NULL */
	List *rankings;		  /* Part */
	Sample sample;		  /* for those */
} DistinctSet;

/* Lists the pairs of a table as rows for the aggregates. */
typedef struct PairReader
{
	DistinctSet *set;
	Batch *pairs; /* in the shape of the table, then the count */
	Column *rows; /* the same columns, in the aggregates' order */
	uint32 seen;
	Selection all;
	uint32 group_hashes[BATCH_ROWS];
} PairReader;

static void
start(Part *part, Size sort_memory)
{
	DistinctSet *set = (DistinctSet *) part;
	GroupingOptions options = set->groups->options;

	options.expected_groups = 0;
	options.leaves_hot_whole = false;
	options.salts = skewsalt_salt_buckets;
	options.unsalted_keys = set->groups->shape.nkeys;
	options.hot =
		hot_set_create(options.team, (HotSetOptions){.keys = set->pairs->shape.keys,
													 .nkeys = set->pairs->shape.nkeys,
													 .expected_rows = options.expected_rows});
	grouping_start(set->pairs, options);
}

static void
add(Part *part, const Column *columns, const Selection *selection, const uint32 *group_hashes)
{
	DistinctSet *set = (DistinctSet *) part;
	int first_value = set->groups->shape.nkeys;
	uint32 hashes[BATCH_ROWS];

	memcpy(hashes, group_hashes, sizeof(hashes));
	keys_hash_more(set->pairs->shape.keys + first_value, list_length(set->spec.values),
				   columns + first_value, selection, hashes);
	hot_set_observe(set->pairs->options.hot, columns, selection, hashes);
	first_stage_add(set->part.feed, columns, selection, hashes);
}

static void
seal(Part *part)
{
	first_stage_finish(((DistinctSet *) part)->pairs);
}

static Oid
ordering_operator(const Aggref *aggregate)
{
	return linitial_node(SortGroupClause, aggregate->aggorder)->sortop;
}

/* Percentiles in the same order share one ranking. */
static void
create_rankings(DistinctSet *set, PartContext *context)
{
	for (List *left = set->spec.percentiles; left != NIL;)
	{
		List *alike = NIL;

		foreach_ptr(Aggref, aggregate, left)
		{
			if (ordering_operator(aggregate) == ordering_operator(linitial(left)))
				alike = lappend(alike, aggregate);
		}
		set->rankings = lappend(set->rankings, ranking_create(context, alike, &set->sample));
		left = list_difference_ptr(left, alike);
	}
}

Part *
distinct_set_create(PartContext *context, DistinctSetSpec spec)
{
	DistinctSet *set = palloc0(sizeof(DistinctSet));
	int nkeys = context->groups->shape.nkeys;
	List *given = list_concat_copy(context->group_row, spec.values);

	/* A table's keys must lead, so the values go between the group's keys and its other columns. */
	List *row = list_concat(list_concat(list_copy_head(context->group_row, nkeys), spec.values),
							list_copy_tail(context->group_row, nkeys));

	set->spec = spec;
	set->groups = context->groups;
	set->pairs =
		grouping_create(row_shape(row, list_concat_copy(context->key_operators, spec.operators)));
	if (spec.counts)
	{
		set->counter = accumulator_create(
			NULL, (AccumulatorInput){NIL, NO_COLUMN, row_position(&row, spec.weight)}, NULL, NULL);
		given = lappend(given, supplied_argument(INT8OID, InvalidOid));
	}
	if (spec.accumulators != NIL)
		set->accumulated = grouping_add_feed(set->groups, given, spec.accumulators);
	create_rankings(set, context);

	set->part = (Part){start, add, seal, .row = row, .filter = spec.filter};
	set->part.feed =
		grouping_add_feed(set->pairs, row, spec.counts ? list_make1(set->counter) : NIL);
	context->parts = lappend(context->parts, set);
	context->ntables++;
	context->nexchanges += list_length(set->pairs->feeds);
	return &set->part;
}

static PairReader *
pair_reader_create(DistinctSet *set)
{
	PairReader *reader = palloc0(sizeof(PairReader));
	GroupShape group = set->groups->shape;
	GroupShape pair = set->pairs->shape;
	const Column *from;
	Column *to;

	reader->set = set;
	reader->pairs = batch_create(pair.ncolumns + 1);
	from = reader->pairs->columns;
	to = reader->rows = palloc((pair.ncolumns + 1) * sizeof(Column));
	memcpy(to, from, (pair.ncolumns + 1) * sizeof(Column));
	memcpy(to + group.nkeys, from + pair.nkeys, (group.ncolumns - group.nkeys) * sizeof(Column));
	memcpy(to + group.ncolumns, from + group.nkeys, (pair.nkeys - group.nkeys) * sizeof(Column));
	return reader;
}

/* Reads the table's next pairs.  At its end, returns false and rewinds. */
static bool
read_pairs(PairReader *reader)
{
	DistinctSet *set = reader->set;
	GroupTable *table = set->pairs->table;
	int count = group_table_list(table, reader->seen, BATCH_ROWS);

	reader->seen = count > 0 ? reader->seen + count : 0;
	if (count == 0)
		return false;
	select_all(&reader->all, count);
	group_table_read(table, count, reader->pairs->columns);
	if (set->counter)
		accumulator_finish(set->counter, table, count,
						   reader->pairs->columns[table->shape.ncolumns], NULL);
	keys_hash(table->shape.keys, set->groups->shape.nkeys, reader->rows, &reader->all,
			  reader->group_hashes);
	return true;
}

/* Pairs are partitioned by hash, so any one table is a fair sample of the hot groups' values. */
static Sample
take_sample(PairReader *reader)
{
	const DistinctSet *set = reader->set;
	const Column *column = &reader->rows[set->groups->shape.ncolumns];
	const ColumnType *type = &((Argument *) linitial(set->spec.values))->type;
	Sample sample =
		sample_create(type, 1, SAMPLE_SIZE / set->pairs->table->count, BATCH_VALUE_BYTES);
	Selection hot;

	while (read_pairs(reader))
	{
		hot.count = 0;
		for (int row = 0; row < reader->all.count; row++)
		{
			if (!column->nulls[row] &&
				hot_set_find(set->groups->options.hot, reader->group_hashes[row]) >= 0 &&
				(type->by_value ||
				 value_size(column->values[row], type->length) <= MAX_SAMPLED_BYTES))
				hot.rows[hot.count++] = row;
		}
		sample_rows(&sample, column, &hot);
	}
	return sample;
}

void
distinct_set_hand_on(Part *part)
{
	DistinctSet *set = (DistinctSet *) part;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt pairs", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	PairReader *reader = pair_reader_create(set);
	bool wants_sample = set->rankings != NIL;

	MemoryContextSwitchTo(caller);

	second_stage_start(set->pairs, set->pairs->options.table_limit);
	while (second_stage_fill_table(set->pairs))
	{
		if (wants_sample && set->pairs->table->count > 0)
		{
			MemoryContextSwitchTo(scratch);
			set->sample = take_sample(reader);
			MemoryContextSwitchTo(caller);
			wants_sample = false;
		}
		while (read_pairs(reader))
		{
			if (set->accumulated)
				first_stage_add(set->accumulated, reader->rows, &reader->all, reader->group_hashes);
			foreach_ptr(Part, ranking, set->rankings)
				ranking->add(ranking, reader->rows, &reader->all, reader->group_hashes);
		}
	}
	foreach_ptr(Part, ranking, set->rankings)
		ranking->seal(ranking);
	group_table_release(set->pairs->table);
	MemoryContextDelete(scratch);
}
