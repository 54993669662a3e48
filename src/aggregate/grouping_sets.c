/*
 * grouping_sets.c
 *	  Gives a node's parts their rows once for each grouping set.
 *
 * All the sets share one grouping, and so one budget.  Its keys are those of the query, NULL where
 * a set lacks them, and then the set's number.  That tells a real NULL from a missing key, and a
 * set from its duplicate.  A total is simply a hot group, which is salted like any other.
 *
 * Repeating every row would multiply the work.  So a part that keeps states first gets its rows in
 * a private table by all the keys, the finest table.  Only what leaves that table is repeated: its
 * partial states, and the rows for which the first stage found it useless.
 *
 * Distinct values often are too many for that table.  But two rows can be duplicates, in whichever
 * set, only if their values are equal.  So they cross the exchange once, partitioned by value, and
 * are repeated by the partition's owner.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "aggregate/pipeline.h"

/* Of the rows that leave a finest table, one in this many is looked at to find hot groups. */
#define OBSERVED_SHARE 16

struct GroupingSets
{
	PartContext *context;
	const AggregatePlan *plan;
	int nkeys;			 /* of the query; the set's number follows them */
	Column missing;		 /* all NULL */
	Column numbers;		 /* of the set that is being given its rows */
	Argument *no_number; /* zeros, for rows that are not yet in any set */
};

typedef struct EverySet
{
	Part part;
	GroupingSets *sets;
	Part *inner;
	Feed *unrepeated_rows; /* if the inner part is a distinct set */
	Feed *unrepeated_states;

	/* For one scan, and only if the inner part has a feed. */
	Grouping *finest;
	Feed *finest_feed;
} EverySet;

GroupingSets *
grouping_sets_create(PartContext *context, const AggregatePlan *plan)
{
	GroupingSets *sets =
		palloc_copy((GroupingSets){context, plan, list_length(plan->keys), column_create(),
								   column_create(), supplied_argument(INT4OID, InvalidOid)});

	column_fill(sets->missing, BATCH_ROWS, 0, true);
	sets->no_number->values = column_create();
	return sets;
}

/* Sets the leading columns of in_set to the keys that the rows have in one set, and hashes it. */
static void
take_keys(GroupingSets *sets, int set, const GroupShape *shape, const Column *columns,
		  const Selection *selection, Column *in_set, uint32 *hashes)
{
	CHECK_FOR_INTERRUPTS();
	for (int key = 0; key < sets->nkeys; key++)
		in_set[key] = sets->missing;
	foreach_int(key, (List *) list_nth(sets->plan->sets, set))
		in_set[key] = columns[key];
	foreach_selected(row, selection)
		sets->numbers.values[row] = Int32GetDatum(set);
	in_set[sets->nkeys] = sets->numbers;
	keys_hash(shape->keys, shape->nkeys, in_set, selection, hashes);
}

/* A distinct set's grouping has its values as further keys. */
static void
hash_further_keys(const GroupingSets *sets, const GroupShape *shape, const Column *columns,
				  const Selection *selection, uint32 *hashes)
{
	int first = sets->nkeys + 1;

	keys_hash_more(shape->keys + first, shape->nkeys - first, columns + first, selection, hashes);
}

static Column *
copy_columns(const Column *columns, int count)
{
	return memcpy(palloc(count * sizeof(Column)), columns, count * sizeof(Column));
}

/* A Repeater. */
static void
repeat_rows(void *argument, Feed *feed, const Column *columns, const Selection *selection,
			RowSink sink)
{
	GroupingSets *sets = argument;
	Column *in_set = copy_columns(columns, feed->layout->ncolumns);
	uint32 hashes[BATCH_ROWS];

	for (int set = 0; set < list_length(sets->plan->sets); set++)
	{
		take_keys(sets, set, &feed->grouping->shape, columns, selection, in_set, hashes);
		sink(feed, in_set, selection, hashes);
	}
	pfree(in_set);
}

/* Looks for hot groups of the node among rows that are not yet repeated. */
static void
observe_groups(GroupingSets *sets, const Column *columns, const Selection *selection)
{
	const Grouping *groups = sets->context->groups;
	Column *in_set = palloc(groups->shape.nkeys * sizeof(Column));
	uint32 hashes[BATCH_ROWS];
	Selection sample = {.count = 0};

	for (int i = 0; i < selection->count; i += OBSERVED_SHARE)
		sample.rows[sample.count++] = selection->rows[i];
	for (int set = 0; set < list_length(sets->plan->sets); set++)
	{
		take_keys(sets, set, &groups->shape, columns, &sample, in_set, hashes);
		hot_set_observe(groups->options.hot, in_set, &sample, hashes);
	}
	pfree(in_set);
}

/* With a limit on salts, a group's values must stay in few partitions, and so are repeated here. */
static void
leave_finest_table(void *argument, Feed *feed, const Column *columns, const Selection *selection)
{
	EverySet *self = argument;
	uint32 hashes[BATCH_ROWS] = {0};

	observe_groups(self->sets, columns, selection);
	if (self->unrepeated_rows == NULL || feed->grouping->options.salts > 0)
	{
		repeat_rows(self->sets, feed, columns, selection, first_stage_add);
		return;
	}
	hash_further_keys(self->sets, &feed->grouping->shape, columns, selection, hashes);
	feed_write(feed == self->inner->feed ? self->unrepeated_rows : self->unrepeated_states, columns,
			   selection, hashes);
}

static void
start(Part *part, Size sort_memory)
{
	EverySet *self = (EverySet *) part;
	Feed *feed = self->inner->feed;

	if (feed == NULL)
		return;
	self->finest_feed = grouping_start_upstream(feed, leave_finest_table, self);
	self->finest = self->finest_feed->grouping;

	/* A hot pair that left the table would swell its value's partition. */
	if (self->unrepeated_rows)
		self->finest->options.hot = feed->grouping->options.hot;
}

static void
add_to_inner_part(EverySet *self, const Column *columns, const Selection *selection)
{
	GroupingSets *sets = self->sets;
	Column *in_set = copy_columns(columns, list_length(self->part.row));
	uint32 hashes[BATCH_ROWS];

	for (int set = 0; set < list_length(sets->plan->sets); set++)
	{
		take_keys(sets, set, &sets->context->groups->shape, columns, selection, in_set, hashes);
		self->inner->add(self->inner, in_set, selection, hashes);
	}
	pfree(in_set);
}

static void
add(Part *part, const Column *columns, const Selection *selection, const uint32 *key_hashes)
{
	EverySet *self = (EverySet *) part;
	uint32 hashes[BATCH_ROWS];

	if (self->finest == NULL)
	{
		add_to_inner_part(self, columns, selection);
		return;
	}
	memcpy(hashes, key_hashes, sizeof(hashes));
	hash_further_keys(self->sets, &self->finest->shape, columns, selection, hashes);
	if (self->finest->options.hot)
		hot_set_observe(self->finest->options.hot, columns, selection, hashes);
	first_stage_add(self->finest_feed, columns, selection, hashes);
}

static void
seal(Part *part)
{
	EverySet *self = (EverySet *) part;

	if (self->finest)
		grouping_flush(self->finest);
	if (self->inner->seal)
		self->inner->seal(self->inner);
}

Part *
in_every_set(GroupingSets *sets, Part *part, List *key_row)
{
	EverySet *self = palloc0(sizeof(EverySet));

	self->part = (Part){start, add, seal, .filter = part->filter};
	self->part.row = list_concat(lappend(list_copy(key_row), sets->no_number),
								 list_copy_tail(part->row, sets->nkeys + 1));
	self->sets = sets;
	self->inner = part;
	sets->context->parts = lappend(sets->context->parts, self);
	sets->context->ntables += part->feed != NULL;
	if (part->feed && part->feed->grouping != sets->context->groups)
	{
		self->unrepeated_rows = grouping_add_unrepeated(part->feed, repeat_rows, sets);
		self->unrepeated_states =
			grouping_add_unrepeated(linitial(part->feed->grouping->feeds), repeat_rows, sets);
		sets->context->nexchanges += 2;
	}
	return &self->part;
}

static HotKey *
total_as_hot_key(const GroupingSets *sets, int set)
{
	HotKey *total = palloc0(sizeof(HotKey));

	foreach_ptr(Node, key, sets->plan->keys)
		total->values = lappend(total->values, makeNullConst(exprType(key), -1, InvalidOid));
	total->values = lappend(total->values, makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
													 Int32GetDatum(set), false, true));
	return total;
}

HotSet *
grouping_sets_hot_set(const GroupingSets *sets, Team *team, double expected_rows)
{
	const GroupShape *shape = &sets->context->groups->shape;
	List *totals = NIL;

	foreach_ptr(List, set, sets->plan->sets)
	{
		if (set == NIL)
			totals = lappend(totals, total_as_hot_key(sets, foreach_current_index(set)));
	}
	return hot_set_create(team, (HotSetOptions){.keys = shape->keys,
												.nkeys = shape->nkeys,
												.planned = totals,
												.expected_rows = expected_rows / OBSERVED_SHARE});
}

void
grouping_sets_add_totals(GroupingSets *sets)
{
	Grouping *groups = sets->context->groups;
	Column *columns = palloc(groups->shape.ncolumns * sizeof(Column));
	Selection one = {.count = 1};
	uint32 hashes[BATCH_ROWS];

	for (int c = 0; c < groups->shape.ncolumns; c++)
		columns[c] = sets->missing;
	foreach_ptr(List, set, sets->plan->sets)
	{
		if (set != NIL)
			continue;
		take_keys(sets, foreach_current_index(set), &groups->shape, columns, &one, columns, hashes);
		group_table_insert(groups->table, columns, &one, hashes);
	}
}

void
grouping_sets_finish(const GroupingSets *sets, const Column *group_columns, int count,
					 const Column *results)
{
	const Datum *numbers = group_columns[sets->nkeys].values;

	foreach_ptr(List, by_set, sets->plan->grouping_values)
	{
		Datum *values = results[foreach_current_index(by_set)].values;

		for (int row = 0; row < count; row++)
			values[row] = Int32GetDatum(list_nth_int(by_set, DatumGetInt32(numbers[row])));
	}
}
