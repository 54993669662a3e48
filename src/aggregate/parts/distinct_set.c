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

#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "aggregate/accumulators/accumulator_kinds.h"
#include "aggregate/grouping/grouping.h"
#include "aggregate/parts/distinct_set.h"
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
} DistinctSet;

/* Lists the pairs of a table as rows for the consumers. */
typedef struct PairReader
{
	DistinctSet *set;
	Batch *pairs; /* in the shape of the table, then the count */
	Column *rows; /* the same columns, in the consumers' order */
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
	options.hot = hot_set_create(options.store->team,
								 (HotSetOptions){.keys = set->pairs->shape.keys,
												 .nkeys = set->pairs->shape.nkeys,
												 .threshold = adaptive_threshold(),
												 .expected_rows = options.expected_rows});
	grouping_start(set->pairs, options);
	parts_start(set->spec.consumers, sort_memory);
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

static int
finish(Part *part, int count, Batch *output, Arena *arena)
{
	return parts_finish(((DistinctSet *) part)->spec.consumers, count, output, arena);
}

static void
reset(Part *part)
{
	parts_reset(((DistinctSet *) part)->spec.consumers);
}

/* A table's keys must lead, so the values go between the group's keys and its other columns. */
static GroupShape
shape_pairs(DistinctSet *set, List *group_row)
{
	GroupShape group = set->groups->shape;
	GroupShape shape = {.nkeys = group.nkeys + list_length(set->spec.values)};
	ListCell *value;
	ListCell *equality;

	shape.keys = palloc(shape.nkeys * sizeof(KeyColumn));
	memcpy(shape.keys, group.keys, group.nkeys * sizeof(KeyColumn));
	forboth(value, set->spec.values, equality, set->spec.operators)
		key_column_init(&shape.keys[group.nkeys + foreach_current_index(value)],
						lfirst_oid(equality),
						exprCollation((Node *) ((Argument *) lfirst(value))->expr), KEY_LEFT);

	set->part.row = list_concat(list_copy_head(group_row, group.nkeys), set->spec.values);
	set->part.row = list_concat(set->part.row, list_copy_tail(group_row, group.nkeys));
	shape.types = row_types(set->part.row, 0);
	shape.ncolumns = list_length(set->part.row);
	return shape;
}

Part *
distinct_set_create(PartContext *context, DistinctSetSpec spec)
{
	static const PartMethods methods = {start, add, seal, finish, reset};
	DistinctSet *set = palloc0(sizeof(DistinctSet));
	List **row = &set->part.row;

	set->part.methods = &methods;
	set->part.filter = spec.filter;
	set->spec = spec;
	set->groups = context->groups;
	set->pairs = grouping_create(shape_pairs(set, context->group_row));
	if (spec.counts)
		set->counter = accumulator_create(
			NULL, (AccumulatorInput){NIL, NO_COLUMN, row_position(row, spec.weight)}, NULL, NULL);
	set->part.feed = grouping_add_feed(set->pairs, row_types(*row, 0), list_length(*row),
									   spec.counts ? list_make1(set->counter) : NIL);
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
distinct_set_split(Part *part, bool take_part)
{
	split_oversized_partitions(((DistinctSet *) part)->pairs, FEED_UNREPEATED, take_part);
}

void
distinct_set_hand_on(Part *part)
{
	DistinctSet *set = (DistinctSet *) part;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt pairs", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	PairReader *reader = pair_reader_create(set);
	Sample *wanted_sample = set->spec.sample;

	MemoryContextSwitchTo(caller);

	second_stage_start(set->pairs, set->pairs->options.table_limit);
	while (second_stage_fill_table(set->pairs))
	{
		if (wanted_sample && set->pairs->table->count > 0)
		{
			MemoryContextSwitchTo(scratch);
			*wanted_sample = take_sample(reader);
			MemoryContextSwitchTo(caller);
			wanted_sample = NULL;
		}
		while (read_pairs(reader))
			parts_add(set->spec.consumers, reader->rows, &reader->all, reader->group_hashes);
	}
	parts_seal(set->spec.consumers);
	group_table_release(set->pairs->table);
	MemoryContextDelete(scratch);
}

void
distinct_set_stop(Part *part)
{
	second_stage_stop(((DistinctSet *) part)->pairs);
}
