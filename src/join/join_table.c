/*
 * join_table.c
 *	  A table of build rows, in which a key's rows are listed together.
 *
 * Rows are first added, as columns, and then indexed all at once.  Only distinct keys are in the
 * index.  So a probe compares its key once, however many rows share it, and a probe for another key
 * never meets them.
 *
 * A team can fill one table in shared memory.  Its members take whole partitions, so no two have a
 * key in common, and they compete for nothing but the index's empty slots.
 */
#include "postgres.h"

#include "executor/hashjoin.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "join/join_table.h"

/* Keeps a row's number within its type, whatever work_mem is. */
#define MAX_TABLE_BYTES ((Size) 8 * 1024 * 1024 * 1024)

/* What range_search.c keeps for a row, and needs to sort it.  Fingerprints take no more. */
#define SORTED_ROW_BYTES 28
#define SORTED_BOUND_BYTES 24

/* The index may take this part of the memory that the rows leave. */
#define INDEX_SHARE_OF_SPARE 0.4

/* And this much more for each row of a shared table. */
#define SHARED_SPARE_BYTES 12

/* The least that a row takes in core's table besides its values: two headers and a bucket. */
#define CORE_ROW_BYTES (HJTUPLE_OVERHEAD + MAXALIGN(SizeofMinimalTupleHeader) + sizeof(void *))

static inline bool
is_by_value(const JoinTable *table, int column)
{
	return table->input->layout->types[column].by_value;
}

Size
join_table_row_bytes(int ncolumns, int search_width, bool is_unique)
{
	Size bytes = ncolumns * (sizeof(Datum) + sizeof(bool)) + INDEX_BYTES_PER_ROW;

	if (!is_unique)
		bytes += sizeof(KeyRows) + sizeof(BuildRow);
	if (search_width > 0)
		bytes += SORTED_ROW_BYTES + search_width * SORTED_BOUND_BYTES;
	return bytes;
}

bool
fits_core_table(Budget budget, double nrows, double bytes, int participants)
{
	return nrows * CORE_ROW_BYTES + bytes <= (double) budget.total * participants;
}

/* A hint to shuffle stores both sides in any case. */
bool
table_may_outgrow_share(Budget budget, JoinDistribution distribution, int participants,
						double nrows, double bytes, double needed)
{
	return distribution != DISTRIBUTION_SHUFFLE &&
		   fits_core_table(budget, nrows, bytes, participants) &&
		   needed <= (double) (budget.total + MAX_TABLE_EXCESS);
}

static void
resize(JoinTable *table, Size capacity)
{
	Size with_null_row = capacity + 1;
	int c = -1;

	while ((c = bms_next_member(table->kept, c)) >= 0)
	{
		Column *column = &table->columns[c];

		column->values = repalloc_huge(column->values, with_null_row * sizeof(Datum));
		column->nulls = repalloc_huge(column->nulls, with_null_row * sizeof(bool));
	}
	if (table->sorted)
		table->sorted = repalloc_huge(table->sorted, capacity * sizeof(void *));
	table->capacity = capacity;
}

/* Gives it empty arrays of its own. */
static void
start_arrays(JoinTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(table->arrays);

	MemoryContextReset(table->arrays);
	for (int c = -1; (c = bms_next_member(table->kept, c)) >= 0;)
		table->columns[c] = (Column){palloc(sizeof(Datum)), palloc(sizeof(bool))};
	table->has_nulls = palloc0(table->input->layout->ncolumns * sizeof(bool));
	table->index.slots = palloc(0);
	table->key_rows = palloc(0);
	table->by_key = palloc(0);
	table->sorted = table->sorted ? palloc(0) : NULL;
	table->nrows = table->capacity = table->slot_capacity = 0;
	table->area = NULL;
	MemoryContextSwitchTo(caller);
}

JoinTable *
join_table_create(JoinInput *input, const JoinInput *probe, const JoinPlan *plan,
				  const Bitmapset *read_columns, Size memory_limit)
{
	JoinTable *table = palloc0(sizeof(JoinTable));
	int width = search_width(plan->bounds, plan->search_cond);
	int c = -1;

	table->input = input;
	table->ignores_duplicates =
		join_rules(plan->type).sides[PROBE].matches_once && plan->conditions == NIL;
	table->expects_duplicates = !plan->build_is_unique && !table->ignores_duplicates;

	table->kept = bms_copy(read_columns);
	for (int i = 0; i < input->nkeys; i++)
		table->kept = bms_add_member(table->kept, input->key_positions[i]);
	table->columns = palloc0(input->layout->ncolumns * sizeof(Column));
	while ((c = bms_next_member(table->kept, c)) >= 0)
		table->has_values |= !input->layout->types[c].by_value;
	table->values = arena_create();

	head_index_init(&table->index, input, probe, plan->key_clauses);
	table->arrays =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt table", ALLOCSET_SMALL_SIZES);
	table->sorted = width > 0 ? palloc(0) : NULL;

	table->row_bytes =
		join_table_row_bytes(bms_num_members(table->kept), width, !table->expects_duplicates);
	join_table_raise_limit(table, memory_limit);
	start_arrays(table);
	return table;
}

void
join_table_raise_limit(JoinTable *table, Size memory_limit)
{
	table->memory_limit = Max(table->memory_limit, Min(memory_limit, MAX_TABLE_BYTES));
}

double
join_table_load(const JoinTable *table, uint64 nrows, uint64 bytes)
{
	uint64 value_bytes = table->has_values ? bytes - nrows * table->input->layout->fixed_size : 0;

	return (double) (nrows * table->row_bytes + value_bytes) / (double) table->memory_limit;
}

void
join_table_reset(JoinTable *table, uint64 nrows)
{
	arena_reset(table->values);
	if (table->area)
		start_arrays(table);
	memset(table->has_nulls, false, table->input->layout->ncolumns);
	table->nrows = 0;
	if (nrows > table->capacity)
		resize(table, nrows);
}

void
join_table_release(JoinTable *table)
{
	arena_reset(table->values);
	start_arrays(table);
}

static void
add_column(JoinTable *table, int c, const Selection *selection, bool values_stay)
{
	ColumnType type = table->input->layout->types[c];
	Column added = {table->columns[c].values + table->nrows,
					table->columns[c].nulls + table->nrows};

	column_gather(added, table->input->rows->columns[c], selection->rows, selection->count);
	if (memchr(added.nulls, true, selection->count))
		table->has_nulls[c] = true;
	for (int i = 0; i < selection->count && !type.by_value && !values_stay; i++)
	{
		if (!added.nulls[i])
			added.values[i] = arena_copy(table->values, added.values[i], type);
	}
}

void
join_table_add(JoinTable *table, const Selection *selection, bool values_stay)
{
	Size total = (Size) table->nrows + selection->count;
	int c = -1;

	if (total > table->capacity)
		resize(table, total + total / 4);
	while ((c = bms_next_member(table->kept, c)) >= 0)
		add_column(table, c, selection, values_stay);
	for (Size row = table->nrows; row < total && table->sorted && !table->area; row++)
		table->sorted[row] = NULL;
	table->nrows = total;
}

static void
start_counting_rows(JoinTable *table)
{
	table->is_unique = false;
	if (table->area == NULL)
	{
		table->key_rows = repalloc_huge(table->key_rows, table->capacity * sizeof(KeyRows));
		table->by_key = repalloc_huge(table->by_key, table->capacity * sizeof(BuildRow));
	}
	for (BuildRow row = table->index.first_row; row < table->nrows; row++)
		table->key_rows[row] = (KeyRows){.count = 1, .first = row};
}

/* A row that is not a head gets a count of zero, and names its head in the other field. */
static void
count_duplicates(JoinTable *table, BuildRow first, int count, const BuildRow *heads)
{
	for (int i = 0; i < count; i++)
	{
		if (heads[i] == first + i)
			continue;
		if (table->area && !*table->has_duplicates)
			*table->has_duplicates = true;
		if (table->area && !table->expects_duplicates)
			return;
		if (unlikely(table->is_unique))
			start_counting_rows(table);
		table->key_rows[first + i] = (KeyRows){.count = 0, .first = heads[i]};
		table->key_rows[heads[i]].count++;
	}
}

/* A counting sort: each key's list is filled from its end, which leaves "first" at its start. */
static void
list_rows_by_key(JoinTable *table)
{
	KeyRows *keys = table->key_rows;
	BuildRow first = table->index.first_row;
	uint32 end = first;

	for (BuildRow row = first; row < table->nrows; row++)
	{
		if (keys[row].count > 1)
			keys[row].first = end += keys[row].count;
	}
	for (BuildRow row = table->nrows; row-- > first;)
	{
		KeyRows *key = &keys[keys[row].count == 0 ? keys[row].first : row];

		CHECK_FOR_INTERRUPTS();
		if (key->count > 1)
			table->by_key[--key->first] = row;
	}
}

static void
index_rows(JoinTable *table, BuildRow first)
{
	for (int i = 0; i < table->index.nkeys; i++)
		table->index.columns[i] = table->columns[table->input->key_positions[i]];
	table->index.first_row = first;
	table->index.end_row = table->nrows;

	/* Another's part may have duplicates. */
	table->is_unique = true;
	if (table->area && table->expects_duplicates)
		start_counting_rows(table);
	for (; first < table->nrows; first += BATCH_ROWS)
	{
		int count = (int) Min(table->nrows - first, BATCH_ROWS);
		BuildRow heads[BATCH_ROWS];

		head_index_add(&table->index, first, count, heads);
		if (!table->ignores_duplicates)
			count_duplicates(table, first, count, heads);
	}
	if (!table->is_unique)
		list_rows_by_key(table);
}

static void
put_null_row(JoinTable *table, BuildRow row)
{
	for (int c = -1; (c = bms_next_member(table->kept, c)) >= 0;)
	{
		table->columns[c].values[row] = 0;
		table->columns[c].nulls[row] = true;
	}
}

void
join_table_finish(JoinTable *table)
{
	HeadIndex *index = &table->index;
	const Datum *keys = table->columns[table->input->key_positions[0]].values;
	Size used = table->nrows * table->row_bytes + table->values->used;
	Size spare = table->memory_limit - Min(used, table->memory_limit);
	KeyRange range = EMPTY_KEY_RANGE;

	for (BuildRow row = 0; row < table->nrows && has_integer_key(index); row++)
		range = (KeyRange){Min(range.min, (int64) keys[row]), Max(range.max, (int64) keys[row])};
	head_index_plan(index, table->nrows, range, (Size) ((double) spare * INDEX_SHARE_OF_SPARE));
	if (index->nslots > table->slot_capacity)
	{
		pfree(index->slots);
		index->slots = MemoryContextAllocHuge(table->arrays, index->nslots * sizeof(uint32));
		table->slot_capacity = index->nslots;
	}
	memset(index->slots, 0, index->nslots * sizeof(uint32));
	put_null_row(table, table->nrows);
	index_rows(table, 0);
}

static void *
take_bytes(uintptr_t *next, Size size)
{
	*next += MAXALIGN(size);
	return (void *) (*next - MAXALIGN(size));
}

/* Advances next[] past each piece's arrays.  Those that must start as zeros come first. */
static void
place_shared_arrays(JoinTable *table, SharedArea *area, uintptr_t *next, uint64 nrows,
					KeyRange range)
{
	uint64 nlisted = table->expects_duplicates ? nrows : 0;
	int piece = 0;

	head_index_plan(&table->index, nrows, range, nrows * SHARED_SPARE_BYTES);
	table->area = area;
	table->nrows = 0;
	table->capacity = nrows;
	table->has_duplicates = take_bytes(next, sizeof(bool));
	table->has_nulls = take_bytes(next, table->input->layout->ncolumns);
	table->index.slots = take_bytes(next, table->index.nslots * sizeof(uint32));
	table->key_rows = take_bytes(next, nlisted * sizeof(KeyRows));
	table->by_key = take_bytes(&next[TABLE_PIECES - 1], nlisted * sizeof(BuildRow));
	for (int c = -1; (c = bms_next_member(table->kept, c)) >= 0;)
	{
		piece = piece % (TABLE_PIECES - 1) + 1;
		table->columns[c].values = take_bytes(&next[piece], (nrows + 1) * sizeof(Datum));
		table->columns[c].nulls = take_bytes(&next[piece], nrows + 1);
	}
}

bool
join_table_borrow(JoinTable *table, Team *team, const SharedPointer *pieces, uint64 nrows,
				  KeyRange range)
{
	uintptr_t next[TABLE_PIECES];

	for (int i = 0; i < TABLE_PIECES; i++)
	{
		if (pieces == NULL || pieces[i] == 0)
			return false;
		next[i] = (uintptr_t) team_address(team, pieces[i]);
	}
	place_shared_arrays(table, team->area, next, nrows, range);
	return true;
}

SharedPointer
join_table_alloc_piece(JoinTable *table, Team *team, int piece, uint64 nrows, KeyRange range)
{
	uintptr_t sizes[TABLE_PIECES] = {0};
	SharedPointer shared;

	place_shared_arrays(table, team->area, sizes, nrows, range);
	shared = shared_area_alloc_common(team->area, sizes[piece]);
	if (shared == 0)
		return 0;
	team->meter->shared_bytes += sizes[piece] / team->shared->planned_size;
	if (piece == 0)
		memset(team_address(team, shared), 0, (uintptr_t) table->key_rows);
	return shared;
}

void
join_table_finish_part(JoinTable *table, BuildRow first)
{
	index_rows(table, first);
	if (first < table->nrows && table->nrows == table->capacity)
		put_null_row(table, table->nrows);
	for (int c = -1; (c = bms_next_member(table->kept, c)) >= 0;)
	{
		Datum *values = table->columns[c].values;

		for (BuildRow row = first; row < table->nrows && !is_by_value(table, c); row++)
			values[row] = shared_area_pointer(table->area, DatumGetPointer(values[row]));
	}
}

static void *
private_copy(const JoinTable *table, const void *array, Size size)
{
	return memcpy(MemoryContextAllocHuge(table->arrays, size), array, size);
}

static void
find_addresses(const JoinTable *table, int column, Datum *values, uint32 count)
{
	for (uint32 i = 0; i < count && table->area && !is_by_value(table, column); i++)
		values[i] = PointerGetDatum(shared_area_address(table->area, values[i]));
}

bool
join_table_finish_shared(JoinTable *table, bool will_change_lists)
{
	Size nrows = table->nrows = table->capacity;

	table->is_unique = !*table->has_duplicates;
	if (!table->is_unique && !table->expects_duplicates)
		return false;

	for (int i = 0; i < table->index.nkeys; i++)
	{
		int c = table->input->key_positions[i];
		Column *keys = &table->index.columns[i];

		*keys = table->columns[c];
		if (!is_by_value(table, c))
			keys->values = private_copy(table, keys->values, (nrows + 1) * sizeof(Datum));
		find_addresses(table, c, keys->values, nrows);
	}
	if (!table->is_unique && will_change_lists)
	{
		table->key_rows = private_copy(table, table->key_rows, nrows * sizeof(KeyRows));
		table->by_key = private_copy(table, table->by_key, nrows * sizeof(BuildRow));
	}
	if (table->sorted)
		table->sorted = MemoryContextAllocExtended(table->arrays, nrows * sizeof(void *),
												   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	return true;
}

void
join_table_find(JoinTable *table, JoinInput *probe, const Selection *selection, Selection *found)
{
	BuildRow none = table->nrows;
	int total = selection->count;
	int count = 0;

	head_index_find(&table->index, probe, selection, table->heads);
	for (int i = 0; i < total; i++)
	{
		RowIndex row = selection->rows[i];

		found->rows[count] = row;
		count += table->heads[row] != none;
	}
	found->count = count;
	for (int i = 0; i < count && !table->is_unique; i++)
		prefetch(key_rows(table, found->rows[i]));
}

void
join_table_gather(const JoinTable *table, int column, const BuildRow *rows, uint32 count,
				  bool has_null_row, Column to)
{
	Column from = table->columns[column];

	for (uint32 i = 0; i < count; i++)
		to.values[i] = from.values[rows[i]];
	find_addresses(table, column, to.values, count);
	if (!has_null_row && !table->has_nulls[column])
	{
		memset(to.nulls, false, count);
		return;
	}
	for (uint32 i = 0; i < count; i++)
		to.nulls[i] = from.nulls[rows[i]];
}
