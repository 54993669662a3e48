/*
 * group_table.c
 *	  A private hash table of distinct keys, with some bytes of state for each.
 *
 * A batch is looked up in passes, so that its cache misses overlap: the first matches hashes alone,
 * and the others check a key column each.  The rare row whose hash misled is looked up again by
 * itself.  Entry zero stands for no group.
 *
 * A single integer key needs no hashing for as long as its values lie close together.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "batch/group_table.h"

#define NO_GROUP 0
#define MIN_SLOTS 256
#define MAX_GROUPS ((uint32) 1 << 29)

/* A table with no more slots than this stays in the cache. */
#define CACHED_SLOTS 4096

/* Integer keys are dense if their range is no longer than this allows. */
#define DENSE_VALUES_PER_GROUP 16
#define FEW_VALUES 4096

typedef struct GroupSlot
{
	uint32 hash;
	GroupId group;
} GroupSlot;

static inline Datum *
entry_values(const GroupTable *table, char *entry)
{
	return (Datum *) (entry + table->values_offset);
}

static inline bool *
entry_nulls(const GroupTable *table, char *entry)
{
	return (bool *) (entry + table->nulls_offset);
}

static void
allocate_slots(GroupTable *table, uint32 nslots)
{
	table->nslots = nslots;
	table->slots = MemoryContextAllocExtended(table->context, nslots * sizeof(GroupSlot),
											  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

GroupTable *
group_table_create(GroupShape shape, Size state_size, Size memory_limit)
{
	GroupTable *table = palloc0(sizeof(GroupTable));

	table->shape = shape;
	table->memory_limit = memory_limit;
	table->context = CurrentMemoryContext;
	table->values = arena_create();
	table->state_memory = CreateStandaloneExprContext();

	table->values_offset = MAXALIGN(state_size);
	table->nulls_offset = table->values_offset + shape.ncolumns * sizeof(Datum);
	table->entry_size = MAXALIGN(table->nulls_offset + Max(shape.ncolumns, 1));
	table->entries = palloc0(table->entry_size);
	memset(entry_nulls(table, table->entries), true, shape.ncolumns);
	allocate_slots(table, MIN_SLOTS);
	table->range = EMPTY_KEY_RANGE;
	return table;
}

static uint32
slots_for(uint32 groups)
{
	return Max(pg_nextpower2_32(groups * 2 + 1), MIN_SLOTS);
}

static void
resize_entries(GroupTable *table, uint32 capacity)
{
	table->entries = repalloc_huge(table->entries, (capacity + (Size) 1) * table->entry_size);
	table->capacity = capacity;
}

static void
drop_array(GroupTable *table)
{
	if (table->by_key)
		pfree(table->by_key);
	table->by_key = NULL;
	table->nvalues = 0;
}

void
group_table_reset(GroupTable *table)
{
	if (table->count == 0)
		return;
	memset(table->slots, 0, table->nslots * sizeof(GroupSlot));
	drop_array(table);
	table->range = EMPTY_KEY_RANGE;
	table->hashes_itself = false;
	table->count = 0;
	ReScanExprContext(table->state_memory);
	arena_reset(table->values);
}

void
group_table_release(GroupTable *table)
{
	pfree(table->slots);
	allocate_slots(table, MIN_SLOTS);
	resize_entries(table, 0);
	group_table_reset(table);
}

static uint32
capacity_for(const GroupTable *table, uint32 groups)
{
	return groups <= table->capacity ? table->capacity : groups + groups / 4;
}

bool
group_table_has_room(const GroupTable *table, uint32 groups)
{
	uint32 total = table->count + groups;
	Size bytes;

	if (table->count == 0 || total > MAX_GROUPS)
		return table->count == 0;
	bytes = capacity_for(table, total) * table->entry_size +
			Max(Max(slots_for(total), table->nslots) * sizeof(GroupSlot),
				table->nvalues * sizeof(GroupId)) +
			table->values->used +
			MemoryContextMemAllocated(table->state_memory->ecxt_per_tuple_memory, true);
	return bytes <= table->memory_limit;
}

static inline void
add_slot(GroupTable *table, GroupSlot slot)
{
	uint32 position = slot.hash & (table->nslots - 1);

	while (table->slots[position].group != NO_GROUP)
		position = (position + 1) & (table->nslots - 1);
	table->slots[position] = slot;
}

static void
reserve_slots(GroupTable *table, uint32 groups)
{
	GroupSlot *old_slots = table->slots;
	uint32 old_nslots = table->nslots;

	if (slots_for(groups) <= old_nslots)
		return;

	allocate_slots(table, slots_for(groups));
	for (uint32 i = 0; i < old_nslots; i++)
	{
		if (old_slots[i].group != NO_GROUP)
			add_slot(table, old_slots[i]);
	}
	pfree(old_slots);
}

static inline uint64
place_of_key(Datum key, bool isnull, uint64 first_key, uint64 nvalues)
{
	return (Min(key - first_key, nvalues) + 1) & ((uint64) isnull - 1);
}

/* Lists the groups anew: in an array for so many values, or in the slots if that is zero. */
static void
reindex(GroupTable *table, uint64 first_key, uint64 nvalues)
{
	drop_array(table);
	pfree(table->slots);
	allocate_slots(table, slots_for(nvalues > 0 ? 0 : table->count));
	if (nvalues > 0)
		table->by_key = MemoryContextAllocZero(table->context, (nvalues + 2) * sizeof(GroupId));
	table->first_key = first_key;
	table->nvalues = nvalues;
	table->hashes_itself = true;

	for (GroupId group = 1; group <= table->count; group++)
	{
		Datum key = *entry_values(table, group_entry(table, group));
		bool isnull = *entry_nulls(table, group_entry(table, group));

		if (nvalues > 0)
			table->by_key[place_of_key(key, isnull, first_key, nvalues)] = group;
		else
			add_slot(table, (GroupSlot){isnull ? null_key_hash() :
												 key_hash_value(table->shape.keys, key, 0),
										group});
	}
}

/* Before these keys are inserted.  An array has a margin at both ends, for the range to grow. */
static void
choose_index(GroupTable *table, Column keys, const Selection *selection)
{
	uint64 most = Min(table->memory_limit / 4, MaxAllocSize / 2) / sizeof(GroupId);
	uint64 dense = (uint64) table->count * DENSE_VALUES_PER_GROUP + FEW_VALUES;
	KeyRange *range = &table->range;
	uint64 span;

	if (range->min == PG_INT64_MIN && !table->by_key)
		return;
	key_range_widen(range, keys, selection);
	span = (uint64) range->max - (uint64) range->min;
	if (span < table->nvalues && (uint64) range->min - table->first_key < table->nvalues - span)
		return;

	/* Each change lists all the groups, so an array is not left as readily as it is taken. */
	if (span < Min(dense * (table->by_key ? 2 : 1), most / 2))
		reindex(table, (uint64) range->min - span / 2, 2 * span + 1);
	else if (table->by_key)
		reindex(table, 0, 0);

	/* Keys so far apart need no more watching. */
	if (span >= most / 2)
		range->min = PG_INT64_MIN;
}

/* Fills the last count entries from these rows. */
static void
fill_entries(GroupTable *table, const Column *columns, const RowIndex *rows, int count)
{
	char *first = group_entry(table, table->count - count + 1);

	memset(first, 0, count * table->entry_size);
	for (int c = 0; c < table->shape.ncolumns; c++)
	{
		ColumnType type = table->shape.types[c];
		Column column = columns[c];
		char *entry = first;

		for (int i = 0; i < count; i++, entry += table->entry_size)
		{
			Datum value = column.values[rows[i]];

			if (column.nulls[rows[i]])
				entry_nulls(table, entry)[c] = true;
			else
				entry_values(table, entry)[c] =
					type.by_value ? value : arena_copy(table->values, value, type);
		}
	}
}

static bool
entry_matches(GroupTable *table, char *entry, const Column *columns, RowIndex row)
{
	for (int c = 0; c < table->shape.nkeys; c++)
	{
		KeyColumn *key = &table->shape.keys[c];

		if (entry_nulls(table, entry)[c] != columns[c].nulls[row] ||
			(!columns[c].nulls[row] &&
			 !key_values_equal(key, key->kind, entry_values(table, entry)[c],
							   columns[c].values[row])))
			return false;
	}
	return true;
}

static pg_noinline void
look_up_row(GroupTable *table, const Column *columns, RowIndex row, uint32 hash, bool insert)
{
	GroupSlot *slot;

	for (uint32 position = hash;; position++)
	{
		CHECK_FOR_INTERRUPTS();
		slot = &table->slots[position & (table->nslots - 1)];
		if (slot->group == NO_GROUP ||
			(slot->hash == hash &&
			 entry_matches(table, group_entry(table, slot->group), columns, row)))
			break;
	}
	if (slot->group == NO_GROUP && insert)
	{
		*slot = (GroupSlot){.hash = hash, .group = ++table->count};
		fill_entries(table, columns, &row, 1);
	}
	table->states[row] = group_entry(table, slot->group);
}

/* Lists in matched the rows that met their hash.  If inserting, the others become groups. */
static pg_attribute_always_inline void
match_hashes(GroupTable *table, const Column *columns, const Selection *selection,
			 const uint32 *hashes, bool insert, Selection *matched)
{
	GroupSlot *slots = table->slots;
	uint32 mask = table->nslots - 1;
	char *entries = table->entries;
	Size entry_size = table->entry_size;
	GroupId first_new = table->count + 1;
	int total = selection->count;
	RowIndex new_rows[BATCH_ROWS];
	int nmatched = 0;
	int nnew = 0;

	for (int i = 0; i < total && mask >= CACHED_SLOTS; i++)
		prefetch(&slots[hashes[selection->rows[i]] & mask]);

	for (int i = 0; i < total; i++)
	{
		RowIndex row = selection->rows[i];
		uint32 hash = hashes[row];
		uint32 position = hash & mask;
		GroupId group;
		bool is_new;

		while (unlikely(Min(slots[position].group, slots[position].hash ^ hash) != 0))
			position = (position + 1) & mask;
		group = slots[position].group;
		is_new = group == NO_GROUP;

		matched->rows[nmatched] = row;
		nmatched += !is_new;
		if (insert)
		{
			group |= (first_new + nnew) & -(uint32) is_new;
			slots[position] = (GroupSlot){.hash = hash, .group = group};
			new_rows[nnew] = row;
			nnew += is_new;
		}
		table->states[row] = entries + group * entry_size;
		prefetch(table->states[row] + table->values_offset);
	}

	matched->count = nmatched;
	table->count += nnew;
	if (nnew > 0)
		fill_entries(table, columns, new_rows, nnew);
}

static pg_attribute_always_inline void
match_in_array(GroupTable *table, const Column *columns, const Selection *selection, bool insert)
{
	Column keys = columns[0];
	GroupId *by_key = table->by_key;
	uint64 first_key = table->first_key;
	uint64 nvalues = table->nvalues;
	char *entries = table->entries;
	Size entry_size = table->entry_size;
	GroupId first_new = table->count + 1;
	RowIndex new_rows[BATCH_ROWS];
	int nnew = 0;

	for (int i = 0, total = selection->count; i < total; i++)
	{
		RowIndex row = selection->rows[i];
		uint64 place = place_of_key(keys.values[row], keys.nulls[row], first_key, nvalues);
		GroupId group = by_key[place];
		bool is_new = group == NO_GROUP;

		if (insert)
		{
			by_key[place] = group |= (first_new + nnew) & -(uint32) is_new;
			new_rows[nnew] = row;
			nnew += is_new;
		}
		table->states[row] = entries + group * entry_size;
	}
	table->count += nnew;
	if (nnew > 0)
		fill_entries(table, columns, new_rows, nnew);
}

static pg_attribute_always_inline void
check_column(GroupTable *table, int c, KeyKind kind, const Column *columns,
			 const Selection *matched, const uint32 *hashes, bool insert)
{
	KeyColumn *key = &table->shape.keys[c];
	Size value_offset = table->values_offset + c * sizeof(Datum);
	Size null_offset = table->nulls_offset + c;
	Column column = columns[c];
	int count = matched->count;

	for (int i = 0; i < count; i++)
	{
		RowIndex row = matched->rows[i];
		const char *entry = table->states[row];
		Datum value = *(const Datum *) (entry + value_offset);
		bool isnull = column.nulls[row];
		bool same = isnull == *(const bool *) (entry + null_offset);

		if (kind == KEY_WORD)
			same &= isnull | (value == column.values[row]);
		else if (same && !isnull)
			same = key_values_equal(key, kind, value, column.values[row]);
		if (unlikely(!same))
			look_up_row(table, columns, row, hashes[row], insert);
	}
}

static pg_attribute_always_inline void
look_up(GroupTable *table, const Column *columns, const Selection *selection, const uint32 *hashes,
		bool insert)
{
	uint32 own_hashes[BATCH_ROWS];
	Selection matched;

	if (table->by_key)
	{
		match_in_array(table, columns, selection, insert);
		return;
	}
	if (hashes == NULL || table->hashes_itself)
	{
		keys_hash(table->shape.keys, table->shape.nkeys, columns, selection, own_hashes);
		hashes = own_hashes;
	}
	if (insert)
		reserve_slots(table, table->count + selection->count);
	match_hashes(table, columns, selection, hashes, insert, &matched);
	for (int c = 0; c < table->shape.nkeys; c++)
		FOR_KEY_KIND(kind, table->shape.keys[c].kind,
					 check_column(table, c, kind, columns, &matched, hashes, insert));
}

void
group_table_insert(GroupTable *table, const Column *columns, const Selection *selection,
				   const uint32 *hashes)
{
	if (table->shape.nkeys == 0 && table->count > 0)
	{
		char *only = group_entry(table, 1);

		for (int row = 0; row < BATCH_ROWS; row++)
			table->states[row] = only;
		return;
	}

	if (table->count + selection->count > table->capacity)
		resize_entries(table, capacity_for(table, table->count + selection->count));
	if (table->shape.nkeys == 1 && table->shape.keys->kind == KEY_WORD && selection->count > 0)
		choose_index(table, columns[0], selection);
	look_up(table, columns, selection, hashes, true);
}

void
group_table_find(GroupTable *table, const Column *columns, const Selection *selection,
				 const uint32 *hashes, Selection *found, Selection *missing)
{
	int nfound = 0;
	int nmissing = 0;

	look_up(table, columns, selection, hashes, false);

	foreach_selected(row, selection)
	{
		bool is_missing = table->states[row] == table->entries;

		found->rows[nfound] = missing->rows[nmissing] = row;
		nfound += !is_missing;
		nmissing += is_missing;
	}
	found->count = nfound;
	missing->count = nmissing;
}

int
group_table_list(GroupTable *table, uint32 seen, int max_rows)
{
	int count = (int) Min(table->count - seen, (uint32) max_rows);

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < count; i++)
		table->states[i] = group_entry(table, seen + 1 + i);
	return count;
}

void
group_table_read(const GroupTable *table, int count, const Column *columns)
{
	for (int c = 0; c < table->shape.ncolumns; c++)
	{
		Size value_offset = table->values_offset + c * sizeof(Datum);
		Size null_offset = table->nulls_offset + c;
		Column column = columns[c];

		for (int i = 0; i < count; i++)
		{
			const char *entry = table->states[i];

			column.values[i] = *(const Datum *) (entry + value_offset);
			column.nulls[i] = *(const bool *) (entry + null_offset);
		}
	}
}
