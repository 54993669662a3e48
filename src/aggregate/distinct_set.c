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

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "aggregate/accumulator_kinds.h"
#include "aggregate/distinct_set.h"
#include "aggregate/ranking.h"
#include "settings.h"

#define SAMPLE_SIZE 4096
#define MAX_SAMPLED_BYTES 1024

static GroupShape
shape_of_pairs(DistinctSet *set, List *group_row)
{
	GroupShape group = set->groups->shape;
	GroupShape shape = {.nkeys = group.nkeys + list_length(set->values)};
	ListCell *value;
	ListCell *operator;

	shape.keys = palloc(shape.nkeys * sizeof(KeyColumn));
	memcpy(shape.keys, group.keys, group.nkeys * sizeof(KeyColumn));
	forboth(value, set->values, operator, set->operators)
		key_column_init(&shape.keys[group.nkeys + foreach_current_index(value)],
						lfirst_oid(operator),
						exprCollation((Node *) ((Argument *) lfirst(value))->expr), KEY_LEFT);

	set->row = list_concat(list_copy_head(group_row, group.nkeys), set->values);
	set->row = list_concat(set->row, list_copy_tail(group_row, group.nkeys));
	shape.types = row_types(set->row, 0);
	shape.ncolumns = list_length(set->row);
	return shape;
}

void
distinct_set_connect(DistinctSet *set, Grouping *groups, List *group_row, Argument *weight)
{
	List *output_row = list_concat_copy(group_row, set->values);
	ColumnType *output_types = row_types(output_row, 1);
	List *counter = NIL;

	set->groups = groups;
	set->pairs = grouping_create(shape_of_pairs(set, group_row));
	if (set->counts)
		counter = list_make1(accumulator_create(
			NULL, (AccumulatorInput){NIL, NO_COLUMN, row_position(&set->row, weight)}, NULL, NULL));
	set->input =
		grouping_add_feed(set->pairs, row_types(set->row, 0), list_length(set->row), counter, true);
	set->columns = palloc(list_length(set->row) * sizeof(Column));

	output_types[list_length(output_row)] = column_type(INT8OID);
	if (set->accumulators != NIL)
		set->output = grouping_add_feed(groups, output_types, list_length(output_row) + set->counts,
										set->accumulators, true);
}

void
distinct_set_start(DistinctSet *set)
{
	GroupShape group = set->groups->shape;
	GroupShape pair = set->pairs->shape;
	GroupingOptions options = set->groups->options;
	const Column *from;
	Column *to;

	options.expected_groups = 0;
	options.leaves_hot_whole = false;
	options.salts = skewsalt_salt_buckets;
	options.unsalted_keys = group.nkeys;
	options.hot = hot_set_create(options.store->team,
								 (HotSetOptions){.keys = pair.keys,
												 .nkeys = pair.nkeys,
												 .threshold = adaptive_threshold(),
												 .expected_rows = options.expected_rows});
	grouping_start(set->pairs, options);

	set->offered_sample = false;
	set->finished = batch_create(pair.ncolumns + 1);
	set->handed_on = batch_create_view(pair.ncolumns + 1);
	from = set->finished->columns;
	to = set->handed_on->columns;
	memcpy(to, from, (pair.ncolumns + 1) * sizeof(Column));
	memcpy(to + group.nkeys, from + pair.nkeys, (group.ncolumns - group.nkeys) * sizeof(Column));
	memcpy(to + group.ncolumns, from + group.nkeys, list_length(set->values) * sizeof(Column));
}

void
distinct_set_add_rows(DistinctSet *set, const Selection *all_rows, const uint32 *group_hashes)
{
	const Selection *selection = set->filter ? set->filter->passed : all_rows;
	int first_value = set->groups->shape.nkeys;
	uint32 hashes[BATCH_ROWS];

	row_columns(set->row, set->columns);
	memcpy(hashes, group_hashes, all_rows->count * sizeof(uint32));
	keys_hash_more(set->pairs->shape.keys + first_value, list_length(set->values),
				   set->columns + first_value, selection, hashes);
	hot_set_observe(set->pairs->options.hot, set->columns, selection, hashes);
	feed_add_rows(set->input, set->columns, selection, hashes);
}

/* Puts the table's next pairs in handed_on, and returns false at its end. */
static bool
read_pairs(DistinctSet *set, uint32 *seen, Selection *all, uint32 *group_hashes)
{
	GroupTable *table = set->pairs->table;

	select_all(all, group_table_list(table, *seen, BATCH_ROWS));
	*seen += all->count;
	group_table_read(table, all->count, set->finished->columns);
	if (set->counts)
	{
		Accumulator *counter = linitial(set->input->accumulators);

		accumulator_finish(counter, table, all->count,
						   set->finished->columns[table->shape.ncolumns], NULL);
	}
	keys_hash(table->shape.keys, set->groups->shape.nkeys, set->handed_on->columns, all,
			  group_hashes);
	return all->count > 0;
}

/* Pairs are partitioned by hash, so any one table is a fair sample of the distinct values. */
static void
offer_sample(DistinctSet *set)
{
	Column column = set->handed_on->columns[set->groups->shape.ncolumns];
	ColumnType type = ((Argument *) linitial(set->values))->type;
	uint32 step = set->pairs->table->count / SAMPLE_SIZE + 1;
	Datum *sample = palloc(SAMPLE_SIZE * sizeof(Datum));
	int nsampled = 0;
	uint32 candidates = 0;
	uint32 hashes[BATCH_ROWS];
	Selection all;
	ListCell *cell;

	for (uint32 seen = 0; read_pairs(set, &seen, &all, hashes);)
	{
		for (int row = 0; row < all.count; row++)
		{
			if (candidates++ % step == 0 && !column.nulls[row] &&
				hot_set_find(set->groups->options.hot, hashes[row]) >= 0 &&
				(type.by_value || value_size(column.values[row], type.length) <= MAX_SAMPLED_BYTES))
				sample[nsampled++] = column.values[row];
		}
	}
	foreach(cell, set->rankings)
		ranking_offer_sample(lfirst(cell), sample, nsampled);
	set->offered_sample = true;
	pfree(sample);
}

void
distinct_set_run_unit(DistinctSet *set, int unit)
{
	const Column *columns = set->handed_on->columns;
	uint32 hashes[BATCH_ROWS];
	Selection all;
	ListCell *cell;

	second_stage_open_unit(set->pairs, unit);
	while (second_stage_fill_table(set->pairs))
	{
		if (set->rankings != NIL && !set->offered_sample)
			offer_sample(set);
		for (uint32 seen = 0; read_pairs(set, &seen, &all, hashes);)
		{
			if (set->output)
				feed_add_rows(set->output, columns, &all, hashes);
			foreach(cell, set->rankings)
				ranking_add_rows(lfirst(cell), columns, &all, hashes);
		}
	}
}
