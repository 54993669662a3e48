/*
 * join_table.c
 *	  A private table of build rows, in which a key's rows are listed together.
 *
 * Rows are first added, as columns, and then indexed all at once.  Only distinct keys are in the
 * index.  So a probe compares its key once, however many rows share it, and a probe for another key
 * never meets them.
 */
#include "postgres.h"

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

	table->kept = bms_copy(read_columns);
	for (int i = 0; i < input->nkeys; i++)
		table->kept = bms_add_member(table->kept, input->key_positions[i]);
	table->columns = palloc0(input->layout->ncolumns * sizeof(Column));
	table->has_nulls = palloc0(input->layout->ncolumns * sizeof(bool));
	while ((c = bms_next_member(table->kept, c)) >= 0)
	{
		table->columns[c] = (Column){palloc(0), palloc(0)};
		table->has_values |= !input->layout->types[c].by_value;
	}
	table->values = arena_create();

	head_index_init(&table->index, input, probe, plan->key_clauses);
	table->key_rows = palloc(0);
	table->by_key = palloc(0);
	table->sorted = width > 0 ? palloc(0) : NULL;
	table->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt key sort", ALLOCSET_DEFAULT_SIZES);

	table->row_bytes = join_table_row_bytes(bms_num_members(table->kept), width,
											plan->build_is_unique || table->ignores_duplicates);
	join_table_raise_limit(table, memory_limit);
	resize(table, 0);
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
	memset(table->has_nulls, false, table->input->layout->ncolumns);
	table->nrows = 0;
	if (nrows > table->capacity)
		resize(table, nrows);
}

void
join_table_release(JoinTable *table)
{
	join_table_reset(table, 0);
	resize(table, 0);
	head_index_release(&table->index);
	table->key_rows = repalloc(table->key_rows, 0);
	table->by_key = repalloc(table->by_key, 0);
}

static void
add_column(JoinTable *table, int c, const Selection *selection, bool values_stay)
{
	ColumnType type = table->input->layout->types[c];
	Column added = {table->columns[c].values + table->nrows,
					table->columns[c].nulls + table->nrows};

	column_gather(added, table->input->rows->columns[c], selection->rows, selection->count);
	table->has_nulls[c] |= memchr(added.nulls, true, selection->count) != NULL;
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
	for (Size row = table->nrows; row < total && table->sorted; row++)
		table->sorted[row] = NULL;
	table->nrows = total;
}

static void
start_counting_rows(JoinTable *table)
{
	table->is_unique = false;
	table->key_rows = repalloc_huge(table->key_rows, table->capacity * sizeof(KeyRows));
	table->by_key = repalloc_huge(table->by_key, table->capacity * sizeof(BuildRow));
	for (BuildRow row = 0; row < table->nrows; row++)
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
	uint32 end = 0;

	for (BuildRow row = 0; row < table->nrows; row++)
	{
		if (keys[row].count > 1)
			keys[row].first = end += keys[row].count;
	}
	for (BuildRow row = table->nrows; row-- > 0;)
	{
		KeyRows *key = &keys[keys[row].count == 0 ? keys[row].first : row];

		CHECK_FOR_INTERRUPTS();
		if (key->count > 1)
			table->by_key[--key->first] = row;
	}
}

void
join_table_finish(JoinTable *table)
{
	Size used = table->nrows * table->row_bytes + table->values->used;
	Size spare = table->memory_limit - Min(used, table->memory_limit);
	int c = -1;

	while ((c = bms_next_member(table->kept, c)) >= 0)
	{
		table->columns[c].values[table->nrows] = 0;
		table->columns[c].nulls[table->nrows] = true;
	}

	for (int i = 0; i < table->index.nkeys; i++)
		table->index.columns[i] = table->columns[table->input->key_positions[i]];
	head_index_start(&table->index, table->nrows, (Size) ((double) spare * INDEX_SHARE_OF_SPARE));

	table->is_unique = true;
	for (BuildRow first = 0; first < table->nrows; first += BATCH_ROWS)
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
	if (!has_null_row && !table->has_nulls[column])
	{
		memset(to.nulls, false, count);
		return;
	}
	for (uint32 i = 0; i < count; i++)
		to.nulls[i] = from.nulls[rows[i]];
}
