/*
 * presort.c
 *	  Has the whole team sort a hot group's rows, so that its owner need only read them.
 *
 * A partition that would keep its owner busy after all the others are done is taken out of the
 * exchange, and cut into ranges of the group's keys and the aggregates' order.  Participants claim
 * the ranges, sort them, and read them back a batch at a time.  A hot partition that outgrows
 * memory gets the same even without workers, since its ranges can each be sorted in memory.
 *
 * A group at either end of a batch may go on in the next batch, or the next range.  Its rows there
 * are a segment, which is stored in order.  Any other group is small, and goes back to the
 * partition, as do the ranges that hold only whole groups.
 *
 * A segment's address goes to the owner as a row of a second feed.  So it finds its group as any
 * row does, even through an overflow, and the owner sorts just the addresses.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/nodeFuncs.h"
#include "utils/typcache.h"

#include "aggregate/sorted/sorted.h"
#include "sort/range_split.h"

/* The columns of an address, after those of its group. */
enum
{
	ADDRESS_POSITION, /* the number of its range, then of its segment there */
	ADDRESS_RUN		  /* a Run, as a bytea */
};

#define SEGMENT_BITS 48

struct Presort
{
	Grouping *grouping;
	Feed *rows;
	Feed *addresses;
	SortKeys *keys;
	RowLayout *segment_layout; /* the inputs alone */
	GroupRows *collected;	   /* the addresses of the table's groups */

	/* The rest lasts for one scan. */
	MemoryContext sort_context;
	Sorter *sorter;
	RangeSplit *split;

	RunReader *reader; /* NULL until there is one to read */
	GroupId group;	   /* that is being read */
	int next_row;	   /* of the reader's batch */
};

/* A range that is being sorted. */
typedef struct RangeOutput
{
	PartitionIndex partitions[BATCH_ROWS]; /* all the same */
	int64 next_position;
	Batch *sorted;
	Batch *segment; /* a view of some of its rows */
	Batch *address;
} RangeOutput;

/* The groups' keys, then the order within a group.  NULL if a key can only be hashed. */
static SortKeys *
create_sort_keys(const PartContext *context, const SortKeySpec *order, int norder)
{
	const GroupShape *shape = &context->groups->shape;
	SortKeySpec *specs = palloc((shape->nkeys + norder) * sizeof(SortKeySpec));

	for (int k = 0; k < shape->nkeys; k++)
	{
		Oid type = exprType((Node *) ((Argument *) list_nth(context->group_row, k))->expr);
		TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);

		/* Only a comparison would tell whether the fields of an anonymous record have an order. */
		if (type == RECORDOID || type == RECORDARRAYOID || !OidIsValid(entry->lt_opr) ||
			entry->eq_opr != list_nth_oid(context->key_operators, k))
			return NULL;
		specs[k] = (SortKeySpec){k, entry->lt_opr, shape->keys[k].collation, .any_order = true};
	}
	for (int k = 0; k < norder; k++)
	{
		specs[shape->nkeys + k] = order[k];
		specs[shape->nkeys + k].column += shape->ncolumns;
	}
	return sort_keys_create(specs, shape->nkeys + norder);
}

Presort *
presort_create(PartContext *context, Feed *feed, const SortKeySpec *keys, int nkeys)
{
	const RowLayout *layout = feed->layout;
	int first_input = list_length(context->group_row);
	SortKeys *sort_keys = nkeys > 0 ? create_sort_keys(context, keys, nkeys) : NULL;
	List *address =
		list_make2(supplied_argument(INT8OID, InvalidOid), supplied_argument(BYTEAOID, InvalidOid));
	SortKeySpec order = {.column = ADDRESS_POSITION, .sort_operator = Int8LessOperator};
	Presort *self;

	if (sort_keys == NULL || layout->ncolumns > MaxTupleAttributeNumber)
		return NULL;
	self = palloc_copy((Presort){context->groups, feed, .keys = sort_keys});
	self->segment_layout =
		row_layout_create(layout->types + first_input, layout->ncolumns - first_input);
	self->collected = group_rows_create(context->groups, address, &order, 1);
	self->addresses =
		grouping_add_collector(context->groups, list_concat_copy(context->group_row, address), 0,
							   group_rows_put, self->collected);

	/* That feed is written only once the others are sealed, so it needs no share of the staging. */
	context->nexchanges--;
	return self;
}

void
presort_start(Presort *self, Size memory)
{
	Team *team = self->grouping->options.team;
	MemoryContext caller;

	group_rows_start(self->collected, memory);
	self->rows->rows_taken = team_object(
		team, "presorted rows", self->grouping->options.npartitions * sizeof(uint64), NULL);
	self->reader = NULL;

	/* The ranges are sorted while the tables are empty. */
	self->sort_context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt presort", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(self->sort_context);
	self->sorter =
		sorter_create(self->rows->layout, self->keys, team->shared->budget.tables / 2, team->meter);
	MemoryContextSwitchTo(caller);
	self->split = range_split_create(self->rows->exchange, self->keys, self->grouping->shape.nkeys,
									 self->sorter);
}

void
presort_plan(Presort *self)
{
	const HotSet *hot = self->grouping->options.hot;
	Exchange *exchange = self->rows->exchange;
	bool has_hot_key[MAX_PARTITIONS] = {0};

	for (int i = 0; i < hot->planned_count; i++)
		has_hot_key[partition_of(hot->hashes[i], 0, exchange->npartitions)] = true;
	range_split_plan(self->split, has_hot_key, true);
	if (range_split_count(self->split) == 0)
		return;

	/* So few partitions are hot that their samples are not worth a phase. */
	range_split_sample(self->split);
	for (int i = 0; i < exchange->npartitions; i++)
	{
		if (range_split_count_of(self->split, i) > 0)
			self->rows->rows_taken[i] = exchange_take(exchange, i).rows.nrows;
	}
}

/* Stores the sorted rows from start up to end, which are of one group, and tells its owner. */
static void
store_segment(Presort *self, RangeOutput *output, int start, int end)
{
	int group_columns = self->grouping->shape.ncolumns;
	const Column *address = output->address->columns + group_columns;
	bytea *value = palloc(VARHDRSZ + sizeof(Run));
	Selection one = {.count = 1};
	Run run;

	batch_slice(output->segment, output->sorted, start, end - start);
	run = run_write(self->grouping->options.store, self->segment_layout,
					output->segment->columns + group_columns, end - start);

	SET_VARSIZE(value, VARHDRSZ + sizeof(Run));
	memcpy(VARDATA(value), &run, sizeof(Run));
	memcpy(output->address->columns, output->segment->columns, group_columns * sizeof(Column));
	address[ADDRESS_POSITION].values[0] = Int64GetDatum(output->next_position++);
	address[ADDRESS_RUN].values[0] = PointerGetDatum(value);
	exchange_write(self->addresses->exchange, output->address->columns, &one, output->partitions);
	pfree(value);
}

static void
store_batch(Presort *self, RangeOutput *output, const EqualKeys *equal_keys)
{
	int nkeys = self->grouping->shape.nkeys;
	int nrows = output->sorted->nrows;
	int second_group = 1;
	int last_group = nrows - 1;
	Selection between;

	while (second_group < nrows && equal_keys[second_group] >= nkeys)
		second_group++;
	store_segment(self, output, 0, second_group);
	if (second_group == nrows)
		return;

	while (equal_keys[last_group] >= nkeys)
		last_group--;
	store_segment(self, output, last_group, nrows);

	between.count = 0;
	for (int row = second_group; row < last_group; row++)
		between.rows[between.count++] = row;
	exchange_write(self->rows->exchange, output->sorted->columns, &between, output->partitions);
}

static void
sort_range(Presort *self, RunReader *reader, Piece piece, RangeOutput *output)
{
	EqualKeys equal_keys[BATCH_ROWS];
	Selection all;
	const Batch *batch;

	run_reader_start(reader, self->grouping->options.store, piece.contents.rows);
	while ((batch = run_reader_next(reader)) != NULL)
	{
		select_all(&all, batch->nrows);
		if (piece.whole_groups)
			exchange_write(self->rows->exchange, batch->columns, &all, output->partitions);
		else
			sorter_put(self->sorter, batch->columns, &all);
	}
	if (piece.whole_groups)
		return;

	sorter_sort(self->sorter);
	while ((output->sorted->nrows = (int) sorter_read(self->sorter, output->sorted->columns,
													  equal_keys, BATCH_ROWS)) > 0)
		store_batch(self, output, equal_keys);
	sorter_reset(self->sorter);
}

static void
sort_ranges(Presort *self)
{
	Team *team = self->grouping->options.team;
	WorkQueue *queue = work_queue_create(team, "ranges to presort");
	MemoryContext caller = MemoryContextSwitchTo(self->sort_context);
	RunReader *reader = run_reader_create(self->rows->layout);
	RangeOutput output = {.sorted = batch_create(self->rows->layout->ncolumns),
						  .segment = batch_create_view(self->rows->layout->ncolumns),
						  .address = batch_create(self->addresses->layout->ncolumns)};
	uint32 index;

	while (work_queue_claim(queue, range_split_count(self->split), &index))
	{
		Piece piece = range_split_piece(self->split, (int) index);

		if (piece.contents.rows.nrows == 0)
			continue;
		for (int row = 0; row < BATCH_ROWS; row++)
			output.partitions[row] = piece.partition;
		output.next_position = (int64) index << SEGMENT_BITS;
		meter_begin_unit(team->meter);
		sort_range(self, reader, piece, &output);
		meter_end_unit(team->meter);
	}
	exchange_seal(self->rows->exchange);
	exchange_seal(self->addresses->exchange);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(self->sort_context);
}

void
presort_run(Presort *self, int second_phase)
{
	Team *team = self->grouping->options.team;

	if (range_split_count(self->split) == 0)
		return;
	if (team->phase == second_phase)
	{
		range_split_route(self->split);
		team_finish_phase(team);
	}
	if (team->phase == second_phase + 1)
	{
		sort_ranges(self);
		team_finish_phase(team);
	}
}

/* Reads the first rows of the group's next segment, if it has one. */
static bool
open_next_segment(Presort *self)
{
	int row = group_rows_next(self->collected, self->group);
	const Datum *runs = self->collected->output->columns[ADDRESS_RUN].values;
	Run run;

	if (row < 0)
		return false;
	memcpy(&run, VARDATA_ANY(DatumGetPointer(runs[row])), sizeof(Run));

	if (self->reader == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->grouping->options.team->context);

		self->reader = run_reader_create(self->segment_layout);
		MemoryContextSwitchTo(caller);
	}
	run_reader_start(self->reader, self->grouping->options.store, run);
	run_reader_next(self->reader);
	self->next_row = 0;
	return true;
}

const Column *
presort_begin_group(Presort *self, GroupId group)
{
	self->group = group;
	return open_next_segment(self) ? self->reader->batch->columns : NULL;
}

int
presort_next(Presort *self)
{
	if (self->next_row == self->reader->batch->nrows)
	{
		self->next_row = 0;
		if (run_reader_next(self->reader) == NULL && !open_next_segment(self))
			return -1;
	}
	return self->next_row++;
}

void
presort_reset(Presort *self)
{
	group_rows_reset(self->collected);
}
