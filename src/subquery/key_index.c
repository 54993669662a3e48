/*
 * key_index.c
 *	  Finds the places of rows by the hashes of their keys, in bounded memory.
 *
 * An entry is one word, with part of the hash above the place, and the index is the entries in
 * order.  So a hot key's lie together, and no other key walks through them.  The entries are read
 * in leaves, and the first of each leaf stays in memory, so a search reads one leaf of the file.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "subquery/key_index.h"
#include "subquery/spool.h"

/* The top bit stays clear, so that entries sort as bigints do. */
#define HASH_BITS (63 - KEY_INDEX_PLACE_BITS)
#define LEAF_ENTRIES 512

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

struct KeyIndex
{
	MemoryContext context;
	Size memory_limit;
	uint64 count;

	/* The entries are in this array while they fit.  Past that, they go through sort to leaves. */
	uint64 *entries;
	uint64 capacity;
	Tuplesortstate *sort;
	Spool *leaves;

	uint64 *leaf_starts;
	const uint64 *leaf; /* the latest one read */
	uint64 leaf_number;

	uint64 sought; /* an entry's hash part */
	uint64 position;
};

KeyIndex *
key_index_create(Size memory_limit)
{
	KeyIndex *index = palloc(sizeof(KeyIndex));

	*index = (KeyIndex){.context = CurrentMemoryContext,
						.memory_limit = memory_limit,
						.entries = palloc(LEAF_ENTRIES * sizeof(uint64)),
						.capacity = LEAF_ENTRIES};
	return index;
}

void
key_index_close(KeyIndex *index)
{
	if (index->sort)
		tuplesort_end(index->sort);
	if (index->leaves)
		spool_close(index->leaves);
}

static uint64
hash_part(uint32 hash)
{
	return hash & ((1U << HASH_BITS) - 1);
}

static void
make_room(KeyIndex *index)
{
	uint64 most = index->memory_limit / sizeof(uint64);
	MemoryContext caller;

	if (index->capacity < most)
	{
		index->capacity = Min(2 * index->capacity, most);
		index->entries = repalloc_huge(index->entries, index->capacity * sizeof(uint64));
		return;
	}

	caller = MemoryContextSwitchTo(index->context);
	index->sort = tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false,
										(int) Min(index->memory_limit / 1024, (Size) work_mem),
										NULL, TUPLESORT_NONE);
	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; i < index->count; i++)
		tuplesort_putdatum(index->sort, UInt64GetDatum(index->entries[i]), false);
	pfree(index->entries);
	index->entries = NULL;
}

void
key_index_add(KeyIndex *index, uint32 hash, uint64 place)
{
	uint64 entry = hash_part(hash) << KEY_INDEX_PLACE_BITS | place;

	if (place >> KEY_INDEX_PLACE_BITS != 0)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("subquery has too many rows to index"),
				errhint("Set skewsalt.enable_subquery to off."));

	if (index->entries && index->count == index->capacity)
		make_room(index);
	if (index->entries)
		index->entries[index->count] = entry;
	else
		tuplesort_putdatum(index->sort, UInt64GetDatum(entry), false);
	index->count++;
}

static uint64
count_leaves(const KeyIndex *index)
{
	return (index->count + LEAF_ENTRIES - 1) / LEAF_ENTRIES;
}

static void
write_sorted_leaves(KeyIndex *index)
{
	uint64 leaf[LEAF_ENTRIES] = {0};

	tuplesort_performsort(index->sort);
	index->leaves = spool_create(0);
	for (uint64 number = 0; number < count_leaves(index); number++)
	{
		Datum entry;
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < LEAF_ENTRIES && next_sorted_datum(index->sort, &entry, &isnull); i++)
			leaf[i] = DatumGetUInt64(entry);
		spool_append(index->leaves, leaf, sizeof(leaf));
		index->leaf_starts[number] = leaf[0];
	}
	tuplesort_end(index->sort);
	index->sort = NULL;
}

void
key_index_seal(KeyIndex *index)
{
	MemoryContext caller = MemoryContextSwitchTo(index->context);

	index->leaf_starts = palloc_extended(count_leaves(index) * sizeof(uint64), MCXT_ALLOC_HUGE);
	if (index->entries)
	{
		sort_entries(index->entries, index->count);
		for (uint64 number = 0; number < count_leaves(index); number++)
			index->leaf_starts[number] = index->entries[number * LEAF_ENTRIES];
	}
	else
		write_sorted_leaves(index);
	MemoryContextSwitchTo(caller);
}

static const uint64 *
read_leaf(KeyIndex *index, uint64 number)
{
	const Size size = LEAF_ENTRIES * sizeof(uint64);

	if (index->entries)
		return index->entries + number * LEAF_ENTRIES;
	if (index->leaf == NULL || index->leaf_number != number)
		index->leaf = spool_read(index->leaves, number * size, size);
	index->leaf_number = number;
	return index->leaf;
}

static uint64
count_below(const uint64 *sorted, uint64 count, uint64 bound)
{
	uint64 low = 0;

	while (low < count)
	{
		uint64 middle = low + (count - low) / 2;

		if (sorted[middle] < bound)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

void
key_index_seek(KeyIndex *index, uint32 hash)
{
	uint64 least = hash_part(hash) << KEY_INDEX_PLACE_BITS;
	uint64 leaves_before = count_below(index->leaf_starts, count_leaves(index), least);

	index->sought = hash_part(hash);
	index->position = 0;
	if (leaves_before > 0)
	{
		uint64 start = (leaves_before - 1) * LEAF_ENTRIES;

		index->position = start + count_below(read_leaf(index, leaves_before - 1),
											  Min(index->count - start, LEAF_ENTRIES), least);
	}
}

/* Returns false if the position is past the entries that are sought. */
static bool
read_entry(KeyIndex *index, uint64 position, uint64 *entry)
{
	if (position >= index->count)
		return false;
	*entry = read_leaf(index, position / LEAF_ENTRIES)[position % LEAF_ENTRIES];
	return *entry >> KEY_INDEX_PLACE_BITS == index->sought;
}

bool
key_index_next(KeyIndex *index, uint64 *place)
{
	uint64 entry;

	if (!read_entry(index, index->position, &entry))
		return false;
	index->position++;
	*place = entry & ((UINT64CONST(1) << KEY_INDEX_PLACE_BITS) - 1);
	return true;
}

/* The start of a leaf settles it for most keys, without a read. */
bool
key_index_has_more_than(KeyIndex *index, uint64 count)
{
	uint64 position = index->position + count;
	uint64 entry;

	if (position >= index->count ||
		index->leaf_starts[position / LEAF_ENTRIES] >> KEY_INDEX_PLACE_BITS > index->sought)
		return false;
	return read_entry(index, position, &entry);
}

uint64
key_index_count(const KeyIndex *index)
{
	return index->count;
}

uint64
key_index_file_size(const KeyIndex *index)
{
	return index->leaves ? spool_file_size(index->leaves) : 0;
}
