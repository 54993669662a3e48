/*
 * head_index.c
 *	  Finds the head of a key: the first of the build rows that have it.
 *
 * A slot is four bytes, and is zero if empty.  Integer keys that lie close together, as surrogate
 * keys do, each have the slot at their own offset, and need neither a hash nor a comparison.  Other
 * keys are hashed, with linear probing.  The bits of a slot that the row's number leaves free then
 * hold a tag made from the hash, so that few keys are compared in vain.
 *
 * A batch is looked up in passes, so that its cache misses overlap.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"

#include "join/head_index.h"

/* Direct slots are used if there would be no more than this many for each row, or in all. */
#define DIRECT_SLOTS_PER_ROW 16
#define CACHED_SLOTS 8192

void
head_index_init(HeadIndex *index, const JoinInput *build, const JoinInput *probe, List *key_clauses)
{
	*index = (HeadIndex){.nkeys = build->nkeys,
						 .hashed_keys = build->keys,
						 .build_keys = palloc(build->nkeys * sizeof(KeyColumn)),
						 .probe_keys = probe->keys,
						 .columns = palloc0(build->nkeys * sizeof(Column))};
	for (int i = 0; i < index->nkeys; i++)
	{
		OpExpr *clause = list_nth(key_clauses, i);
		Oid same_type_operator;

		if (!get_compatible_hash_operators(clause->opno, &same_type_operator, NULL))
			elog(ERROR, "could not find compatible hash operator for operator %u", clause->opno);
		key_column_init(&index->build_keys[i], same_type_operator, clause->inputcollid, KEY_LEFT);
	}
}

void
head_index_plan(HeadIndex *index, uint32 nrows, KeyRange range, Size spare_bytes)
{
	uint64 affordable = ((uint64) nrows * INDEX_BYTES_PER_ROW + spare_bytes) / sizeof(uint32);
	uint64 span = (uint64) range.max - (uint64) range.min;

	index->nrows = index->end_row = nrows;
	index->first_row = 0;
	index->row_mask = pg_nextpower2_32(nrows + 1) - 1;
	index->min_key = range.min;
	index->is_direct =
		has_integer_key(index) && nrows > 0 &&
		span < Min(Max((uint64) nrows * DIRECT_SLOTS_PER_ROW, CACHED_SLOTS), affordable);

	/* The last direct slot stays empty, for the keys that are out of range. */
	index->nslots = index->is_direct ? span + 2 : pg_nextpower2_64(nrows + nrows / 2 + 1);

	/* Long stretches of full slots slow a lookup down, so spare memory makes the index sparser. */
	if (!index->is_direct && index->nslots * sizeof(uint32) <= spare_bytes &&
		nrows * 4 > index->nslots)
		index->nslots *= 2;
}

/* Partitions are chosen by a hash's high bits and slots by its low ones, so this mixes them all. */
static inline uint32
tag_of(const HeadIndex *index, uint32 hash)
{
	return hash * 0x9E3779B1U & ~index->row_mask;
}

/* Returns the first slot from this position on that is empty or has the tag. */
static inline uint32 *
find_tag(const HeadIndex *index, uint64 position, uint32 tag)
{
	uint64 mask = index->nslots - 1;
	uint32 *slot;

	do
		slot = &index->slots[position++ & mask];
	while (unlikely(Min(*slot, (*slot ^ tag) & ~index->row_mask) != 0));
	return slot;
}

static inline BuildRow
row_in_slot(const HeadIndex *index, uint32 slot)
{
	return Min((slot & index->row_mask) - 1, index->nrows);
}

static inline bool
is_own_row(const HeadIndex *index, BuildRow row)
{
	return row >= index->first_row && row < index->end_row;
}

static inline bool
has_key(const HeadIndex *index, BuildRow row, KeyColumn *keys, const Column *columns, Size other)
{
	if (!is_own_row(index, row))
		return false;
	for (int i = 0; i < index->nkeys; i++)
	{
		if (!key_values_equal(&keys[i], keys[i].kind, index->columns[i].values[row],
							  columns[i].values[other]))
			return false;
	}
	return true;
}

/* Returns the slot of the key in that row of the columns, or the empty one where it belongs. */
static inline uint32 *
find_key(const HeadIndex *index, KeyColumn *keys, const Column *columns, Size row, uint32 hash)
{
	uint32 tag = tag_of(index, hash);
	uint32 *slot = find_tag(index, hash, tag);

	while (*slot != 0 && unlikely(!has_key(index, row_in_slot(index, *slot), keys, columns, row)))
	{
		CHECK_FOR_INTERRUPTS();
		slot = find_tag(index, slot - index->slots + 1, tag);
	}
	return slot;
}

static void
prefetch_slots(const HeadIndex *index, const Selection *selection, const uint32 *hashes)
{
	for (int i = 0; i < selection->count && index->nslots > CACHED_SLOTS; i++)
		prefetch(&index->slots[hashes[selection->rows[i]] & (index->nslots - 1)]);
}

static void
add_directly(HeadIndex *index, BuildRow first, int count, BuildRow *heads)
{
	const Datum *keys = index->columns[0].values + first;
	uint32 *slots = index->slots;
	uint64 min_key = index->min_key;

	for (int i = 0; i < count; i++)
	{
		uint32 *slot = &slots[keys[i] - min_key];

		*slot = *slot != 0 ? *slot : first + i + 1;
		heads[i] = *slot - 1;
	}
}

static void
add_by_hash(HeadIndex *index, BuildRow first, int count, BuildRow *heads)
{
	bool is_shared = index->end_row - index->first_row < index->nrows;
	uint32 hashes[BATCH_ROWS] = {0};
	Selection all;

	select_all(&all, count);
	for (int i = 0; i < index->nkeys; i++)
	{
		Column keys = {index->columns[i].values + first, index->columns[i].nulls + first};

		keys_hash_more(&index->hashed_keys[i], 1, &keys, &all, hashes);
	}
	prefetch_slots(index, &all, hashes);

	for (int i = 0; i < count; i++)
	{
		uint32 entry = tag_of(index, hashes[i]) | (first + i + 1);
		uint32 *slot;

		/* Another process may take an empty slot first. */
		do
		{
			slot = find_key(index, index->build_keys, index->columns, first + i, hashes[i]);
			if (!is_shared)
				*slot = *slot != 0 ? *slot : entry;
			else if (*slot == 0)
				(void) __sync_bool_compare_and_swap(slot, 0, entry);
		} while (!is_own_row(index, row_in_slot(index, *slot)));
		heads[i] = row_in_slot(index, *slot);
	}
}

void
head_index_add(HeadIndex *index, BuildRow first, int count, BuildRow *heads)
{
	CHECK_FOR_INTERRUPTS();
	if (index->is_direct)
		add_directly(index, first, count, heads);
	else
		add_by_hash(index, first, count, heads);
}

static void
find_directly(const HeadIndex *original, const Datum *keys, const Selection *selection,
			  BuildRow *heads)
{
	const HeadIndex index = *original; /* which the stores cannot change */
	int count = selection->count;

	for (int i = 0; i < count; i++)
	{
		RowIndex row = selection->rows[i];
		uint32 slot = index.slots[Min(keys[row] - index.min_key, index.nslots - 1)];

		heads[row] = Min(slot - 1, index.nrows);
	}
}

/* Lists the rows that met their tag, and takes that slot's row for their head. */
static void
match_tags(const HeadIndex *original, const Selection *selection, const uint32 *hashes,
		   BuildRow *heads, Selection *tagged)
{
	const HeadIndex index = *original; /* which the stores cannot change */
	const Datum *first_keys = index.columns[0].values;
	int total = selection->count;
	int count = 0;

	for (int i = 0; i < total; i++)
	{
		RowIndex row = selection->rows[i];
		uint32 slot = *find_tag(&index, hashes[row], tag_of(&index, hashes[row]));

		heads[row] = row_in_slot(&index, slot);
		prefetch(&first_keys[heads[row]]);
		tagged->rows[count] = row;
		count += slot != 0;
	}
	tagged->count = count;
}

/* The rare row that its tag misled is looked up again by itself. */
static pg_attribute_always_inline void
check_key(HeadIndex *index, int i, KeyKind kind, const JoinInput *probe, const Selection *tagged,
		  BuildRow *heads)
{
	const Datum *build_values = index->columns[i].values;
	const Datum *probe_values = probe->key_columns[i].values;
	BuildRow none = index->nrows;
	int count = tagged->count;

	for (int n = 0; n < count && kind != KEY_WORD; n++)
		prefetch(DatumGetPointer(build_values[heads[tagged->rows[n]]]));

	for (int n = 0; n < count; n++)
	{
		RowIndex row = tagged->rows[n];

		if (heads[row] != none &&
			unlikely(!key_values_equal(&index->probe_keys[i], kind, build_values[heads[row]],
									   probe_values[row])))
			heads[row] = row_in_slot(index, *find_key(index, index->probe_keys, probe->key_columns,
													  row, probe->hashes[row]));
	}
}

void
head_index_find(HeadIndex *index, JoinInput *probe, const Selection *selection, BuildRow *heads)
{
	Selection tagged;

	if (index->is_direct)
	{
		find_directly(index, probe->key_columns[0].values, selection, heads);
		return;
	}

	join_input_hash(probe);
	prefetch_slots(index, selection, probe->hashes);
	match_tags(index, selection, probe->hashes, heads, &tagged);
	for (int i = 0; i < index->nkeys; i++)
	{
		KeyKind kind = index->probe_keys[i].kind;

		if (kind == KEY_WORD)
			check_key(index, i, KEY_WORD, probe, &tagged, heads);
		else
			check_key(index, i, kind, probe, &tagged, heads);
	}
}
