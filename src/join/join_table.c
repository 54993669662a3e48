/*
 * join_table.c
 *	  A private hash table of build rows, in which a key's rows lie together.
 *
 * Only distinct keys are hashed.  So a probe compares its key once, however many rows share it, and
 * a probe for another key never meets them.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "join/join_table.h"

/* Keeps key_offsets[] within its type, whatever work_mem is. */
#define MAX_TABLE_BYTES ((Size) 8 * 1024 * 1024 * 1024)

/*
 * What sorting adds to a row.  It needs more than this, but a key with that many rows leaves nearly
 * all of their share of the key table unused.
 */
#define SORTED_BYTES_PER_BOUND 16

static GroupTable *
create_key_table(JoinTable *table, const JoinPlan *plan)
{
	const JoinInput *input = table->input;
	GroupShape shape = {.keys = palloc(input->nkeys * sizeof(KeyColumn)),
						.nkeys = input->nkeys,
						.types = palloc(input->nkeys * sizeof(ColumnType)),
						.ncolumns = input->nkeys};
	bool copies_values = false;

	for (int i = 0; i < input->nkeys; i++)
	{
		OpExpr *clause = list_nth(plan->key_clauses, i);
		Oid same_type_operator;

		if (!get_compatible_hash_operators(clause->opno, &same_type_operator, NULL))
			elog(ERROR, "could not find compatible hash operator for operator %u", clause->opno);
		key_column_init(&shape.keys[i], same_type_operator, clause->inputcollid, KEY_LEFT);
		shape.types[i] = input->layout->types[input->key_positions[i]];
		copies_values |= !shape.types[i].by_value;
	}
	table->build_equality = shape.keys;
	table->value_copies += copies_values;
	return group_table_create(
		shape, plan->bounds != NIL ? sizeof(KeyRows) : offsetof(KeyRows, sorted), SIZE_MAX);
}

JoinTable *
join_table_create(JoinInput *input, const JoinInput *probe, const JoinPlan *plan,
				  const Bitmapset *kept, Size memory_limit)
{
	JoinTable *table = palloc0(sizeof(JoinTable));
	int column = -1;

	table->input = input;
	table->kept = kept;
	table->columns = palloc0(input->ncolumns * sizeof(Column));
	table->has_nulls = palloc0(input->ncolumns * sizeof(bool));
	while ((column = bms_next_member(kept, column)) >= 0)
	{
		table->columns[column] = (Column){palloc(0), palloc(0)};
		table->value_copies |= !input->layout->types[column].by_value;
	}
	table->values = arena_create();
	table->key_offsets = palloc(0);
	table->by_key = palloc(0);
	table->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt key sort", ALLOCSET_DEFAULT_SIZES);

	table->keys = create_key_table(table, plan);
	table->probe_equality = probe->keys;
	table->row_bytes = bms_num_members(kept) * (sizeof(Datum) + sizeof(bool)) + sizeof(uint32) +
					   sizeof(BuildRow) + group_table_bytes_per_group(table->keys);
	table->row_bytes += list_length(plan->bounds) * SORTED_BYTES_PER_BOUND;
	table->memory_limit = Min(memory_limit, MAX_TABLE_BYTES);
	return table;
}

double
join_table_load(const JoinTable *table, uint64 nrows, uint64 bytes)
{
	return (double) (nrows * table->row_bytes + bytes * table->value_copies) /
		   (double) table->memory_limit;
}

static void
resize(JoinTable *table, Size capacity)
{
	int c = -1;

	while ((c = bms_next_member(table->kept, c)) >= 0)
	{
		table->columns[c].values =
			repalloc_huge(table->columns[c].values, capacity * sizeof(Datum));
		table->columns[c].nulls = repalloc_huge(table->columns[c].nulls, capacity * sizeof(bool));
	}
	table->key_offsets = repalloc_huge(table->key_offsets, capacity * sizeof(uint32));
	table->by_key = repalloc_huge(table->by_key, capacity * sizeof(BuildRow));
	table->capacity = capacity;
}

void
join_table_reset(JoinTable *table, uint64 nrows)
{
	/* Slots left from a far larger table would spread this one beyond the cache. */
	if (table->keys->nslots / 16 > nrows)
		group_table_release(table->keys);
	group_table_reset(table->keys);
	arena_reset(table->values);
	memset(table->has_nulls, false, table->input->ncolumns);
	table->nrows = 0;
	if (nrows > table->capacity)
		resize(table, nrows);
}

void
join_table_release(JoinTable *table)
{
	join_table_reset(table, 0);
	resize(table, 0);
}

static void
add_column(JoinTable *table, int c, const Selection *selection)
{
	ColumnType type = table->input->layout->types[c];
	Column added = {table->columns[c].values + table->nrows,
					table->columns[c].nulls + table->nrows};

	column_gather(added, table->input->rows->columns[c], selection->rows, selection->count);
	table->has_nulls[c] |= memchr(added.nulls, true, selection->count) != NULL;
	for (int i = 0; i < selection->count && !type.by_value; i++)
	{
		if (!added.nulls[i])
			added.values[i] = arena_copy(table->values, added.values[i], type);
	}
}

void
join_table_add(JoinTable *table, const Selection *selection)
{
	GroupTable *keys = table->keys;
	BuildRow first = table->nrows;
	int count = selection->count;
	int column = -1;

	if (first + count > table->capacity)
		resize(table, (first + (Size) count) * 2);
	while ((column = bms_next_member(table->kept, column)) >= 0)
		add_column(table, column, selection);

	keys->shape.keys = table->build_equality;
	group_table_insert(keys, table->input->key_columns, selection, table->input->hashes);
	for (int i = 0; i < count; i++)
	{
		KeyRows *rows = key_rows(table, selection->rows[i]);

		rows->count++;
		rows->first = first + i;
		table->key_offsets[first + i] = ((char *) rows - keys->entries) / MAXIMUM_ALIGNOF;
	}
	table->nrows += count;
}

/* A counting sort of the rows by their key. */
void
join_table_finish(JoinTable *table)
{
	GroupTable *keys = table->keys;
	uint32 end = 0;

	keys->shape.keys = table->probe_equality;
	if (keys->count == table->nrows)
		return;

	for (GroupId key = 1; key <= keys->count; key++)
	{
		KeyRows *rows = (KeyRows *) group_entry(keys, key);

		rows->first = end += rows->count;
	}
	for (BuildRow row = table->nrows; row-- > 0;)
	{
		KeyRows *rows =
			(KeyRows *) (keys->entries + (Size) table->key_offsets[row] * MAXIMUM_ALIGNOF);
		uint32 position = rows->first - 1;

		CHECK_FOR_INTERRUPTS();
		table->by_key[position] = row;
		rows->first = rows->count == 1 ? row : position;
	}
}

void
join_table_find(JoinTable *table, const JoinInput *probe, const Selection *selection,
				Selection *found)
{
	Selection missing;

	group_table_find(table->keys, probe->key_columns, selection, probe->hashes, found, &missing);
}

void
join_table_gather(const JoinTable *table, int column, const BuildRow *rows, uint32 count, Column to)
{
	Column from = table->columns[column];

	for (uint32 i = 0; i < count; i++)
		to.values[i] = from.values[rows[i]];
	memset(to.nulls, false, count);
	for (uint32 i = 0; i < count && table->has_nulls[column]; i++)
		to.nulls[i] = from.nulls[rows[i]];
}
