/*
 * key_index.c
 *	  Finds rows, or their places, by the hashes of their keys, in bounded memory.
 *
 * An entry is one word, with part of the hash above a place or a serial number, and then the row if
 * there is one.  The entries are sorted and cut into leaves, so a hot key's lie together and no
 * other key walks through them.  A directory of the leaves stays in memory.
 *
 * Searches come in no order, so nothing read for one serves the next.  What keeps a large index
 * fast is that a search reads one leaf, and that leaves are as small as the directory allows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "sort/sorter.h"
#include "subquery/key_index.h"

/* The top bit stays clear, so that words sort as bigints do. */
#define HASH_BITS (63 - KEY_INDEX_PLACE_BITS)
#define PLACE_MASK ((UINT64CONST(1) << KEY_INDEX_PLACE_BITS) - 1)

#define MIN_LEAF_SIZE 128
#define MAX_LEAF_SIZE 8192

#define GUESSES 6

/* Eighths of the memory. */
#define SORT_SHARE 3
#define STORE_SHARE 4
#define DIRECTORY_SHARE 1

typedef struct Leaf
{
	uint64 last_hash;
	ChunkRef chunk;
} Leaf;

struct KeyIndex
{
	Store *store;
	Size memory_limit;
	bool has_rows;
	IndexSummary summary;
	const Leaf *leaves;
	StringInfoData buffer; /* for a leaf */

	/* Until it is sealed. */
	MemoryContext sort_context;
	MemoryContext batch_context;
	Sorter *sorter;
	Batch *batch; /* of words, and of rows as byteas */
	Size batch_bytes;
	uint64 total_bytes;

	/* The search, for a range of hashes. */
	uint64 least_hash;
	uint64 greatest_hash;
	uint32 next_leaf;
	char *position;
	const char *leaf_end;
};

KeyIndex *
key_index_create(Team *team, Size memory_limit, bool has_rows)
{
	MemoryContext caller = MemoryContextSwitchTo(team->context);
	KeyIndex *index = palloc(sizeof(KeyIndex));

	*index =
		(KeyIndex){.store = store_create(team), .memory_limit = memory_limit, .has_rows = has_rows};
	index->store->memory_limit = MAXALIGN_DOWN(memory_limit / 8 * STORE_SHARE);
	initStringInfo(&index->buffer);
	MemoryContextSwitchTo(caller);
	return index;
}

void
key_index_close(KeyIndex *index)
{
	store_close(index->store);
}

static uint64
hash_part(uint32 hash)
{
	return hash & ((1U << HASH_BITS) - 1);
}

static void
start_sort(KeyIndex *index)
{
	Team *team = index->store->team;
	int ncolumns = index->has_rows ? 2 : 1;
	MemoryContext caller;
	ColumnType *types;

	index->sort_context =
		AllocSetContextCreate(team->context, "skewsalt index sort", ALLOCSET_DEFAULT_SIZES);
	index->batch_context =
		AllocSetContextCreate(index->sort_context, "skewsalt index rows", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(index->sort_context);
	types = palloc(2 * sizeof(ColumnType));
	types[0] = column_type(INT8OID);
	types[1] = column_type(BYTEAOID);
	index->batch = batch_create(ncolumns);
	index->sorter =
		sorter_create(row_layout_create(types, ncolumns),
					  sort_keys_create(&(SortKeySpec){.sort_operator = Int8LessOperator}, 1),
					  index->memory_limit / 8 * SORT_SHARE, team->meter);
	MemoryContextSwitchTo(caller);
}

static void
flush_batch(KeyIndex *index)
{
	MemoryContext caller = MemoryContextSwitchTo(index->sort_context);
	Selection all;

	select_all(&all, index->batch->nrows);
	sorter_put(index->sorter, index->batch->columns, &all);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(index->batch_context);
	index->batch->nrows = 0;
	index->batch_bytes = 0;
}

void
key_index_add_place(KeyIndex *index, uint32 hash, uint64 place)
{
	Batch *batch;

	if (place > PLACE_MASK)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("subquery has too many rows to index"),
				errhint("Set skewsalt.enable_subquery to off."));
	if (index->sorter == NULL)
		start_sort(index);
	batch = index->batch;
	if (batch->nrows == BATCH_ROWS ||
		index->batch_bytes > Min(BATCH_VALUE_BYTES, index->memory_limit / 8))
		flush_batch(index);

	batch->columns[0].nulls[batch->nrows] = false;
	batch->columns[0].values[batch->nrows++] =
		UInt64GetDatum(hash_part(hash) << KEY_INDEX_PLACE_BITS | place);
	index->summary.count++;
	index->total_bytes += sizeof(uint64);
}

void
key_index_add_row(KeyIndex *index, uint32 hash, MinimalTuple row)
{
	MemoryContext caller;
	Column rows;

	key_index_add_place(index, hash, index->summary.count);
	caller = MemoryContextSwitchTo(index->batch_context);
	rows = index->batch->columns[1];
	rows.nulls[index->batch->nrows - 1] = false;
	rows.values[index->batch->nrows - 1] =
		PointerGetDatum(cstring_to_text_with_len((char *) row, (int) row->t_len));
	MemoryContextSwitchTo(caller);
	index->batch_bytes += row->t_len;
	index->total_bytes += MAXALIGN(row->t_len);
}

static ChunkRef
write_chunk(Store *store, const void *bytes, Size size)
{
	ChunkRef chunk = store_reserve(store, size);

	store_write(store, chunk, bytes);
	return chunk;
}

static void
append_entry(KeyIndex *index, uint32 row)
{
	StringInfo leaf = &index->buffer;
	const Column *columns = index->batch->columns;

	appendBinaryStringInfo(leaf, (char *) &columns[0].values[row], sizeof(uint64));
	if (index->has_rows)
	{
		const bytea *bytes = (bytea *) DatumGetPointer(columns[1].values[row]);

		appendBinaryStringInfo(leaf, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
		appendStringInfoSpaces(leaf, (int) MAXALIGN(leaf->len) - leaf->len);
	}
}

/* A leaf ends with the entry that takes it to leaf_size. */
static void
write_leaves(KeyIndex *index, Leaf *leaves, Size leaf_size)
{
	const Column *columns = index->batch->columns;
	StringInfo leaf = &index->buffer;
	uint64 left = index->summary.count;
	uint32 nrows;

	while ((nrows = sorter_read(index->sorter, columns, NULL, BATCH_ROWS)) > 0)
	{
		for (uint32 row = 0; row < nrows; row++)
		{
			append_entry(index, row);
			if (--left > 0 && (Size) leaf->len < leaf_size)
				continue;
			leaves[index->summary.nleaves++] =
				(Leaf){DatumGetUInt64(columns[0].values[row]) >> KEY_INDEX_PLACE_BITS,
					   write_chunk(index->store, leaf->data, leaf->len)};
			resetStringInfo(leaf);
		}
	}
}

static Size
choose_leaf_size(KeyIndex *index)
{
	Size directory_size = index->memory_limit / 8 * DIRECTORY_SHARE;

	/* If memory could hold few of the leaves, it does more good by making all of them smaller. */
	if (index->total_bytes / 4 > index->store->memory_limit)
	{
		directory_size += index->store->memory_limit;
		index->store->memory_limit = 0;
	}
	return Min(Max(index->total_bytes / (directory_size / sizeof(Leaf)), MIN_LEAF_SIZE),
			   MAX_LEAF_SIZE);
}

IndexSummary
key_index_seal(KeyIndex *index)
{
	Store *store = index->store;
	Size leaf_size = choose_leaf_size(index);
	MemoryContext caller;
	Leaf *leaves;

	if (index->summary.count == 0)
		return index->summary;
	index->leaves = leaves = MemoryContextAlloc(
		store->team->context, (index->total_bytes / leaf_size + 1) * sizeof(Leaf));
	flush_batch(index);
	caller = MemoryContextSwitchTo(index->sort_context);
	sorter_sort(index->sorter);
	write_leaves(index, leaves, leaf_size);
	sorter_reset(index->sorter);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(index->sort_context);

	if (store->team->area)
		index->summary.directory =
			write_chunk(store, leaves, index->summary.nleaves * sizeof(Leaf));
	store_flush(store);
	index->summary.file_size = store->file_size;
	return index->summary;
}

void
key_index_open(KeyIndex *index, IndexSummary summary)
{
	ChunkRef chunk = summary.directory;
	char *buffer = chunk.file == IN_MEMORY ?
					   NULL :
					   MemoryContextAlloc(index->store->team->context, chunk.size);

	index->summary = summary;
	if (summary.count > 0)
		index->leaves = (Leaf *) store_read(index->store, chunk, chunk.size, buffer);
}

/* Hashes are spread evenly, so the first few probes go by proportion, and aim a little too far. */
static uint32
first_leaf_from(const KeyIndex *index, uint64 least)
{
	int64 nleaves = index->summary.nleaves;
	int64 guess = (int64) least * nleaves / (1 << HASH_BITS);
	int64 low = 0;

	for (int64 high = nleaves, probes = 0; low < high; probes++)
	{
		int64 middle = probes < GUESSES ? Min(Max(guess, low), high - 1) : (low + high) / 2;
		int64 shortfall = (int64) least - (int64) index->leaves[middle].last_hash;

		if (shortfall > 0)
			low = middle + 1;
		else
			high = middle;
		guess = middle + shortfall * nleaves / (1 << HASH_BITS) + (shortfall > 0 ? 1 : -1);
	}
	return (uint32) low;
}

static void
seek_range(KeyIndex *index, uint64 least, uint64 greatest)
{
	index->least_hash = least;
	index->greatest_hash = greatest;
	index->next_leaf = first_leaf_from(index, least);
	index->leaf_end = index->position = NULL;
}

void
key_index_seek(KeyIndex *index, uint32 hash)
{
	seek_range(index, hash_part(hash), hash_part(hash));
}

void
key_index_seek_all(KeyIndex *index)
{
	seek_range(index, 0, PG_UINT64_MAX);
}

static bool
read_next_leaf(KeyIndex *index)
{
	ChunkRef chunk;

	if (index->next_leaf == index->summary.nleaves)
		return false;
	chunk = index->leaves[index->next_leaf++].chunk;
	if (chunk.file != IN_MEMORY)
		enlargeStringInfo(&index->buffer, (int) chunk.size);
	index->position = store_read(index->store, chunk, chunk.size, index->buffer.data);
	index->leaf_end = index->position + chunk.size;
	return true;
}

static uint64 *
next_entry(KeyIndex *index)
{
	while (index->position != index->leaf_end || read_next_leaf(index))
	{
		uint64 *entry = (uint64 *) index->position;
		uint64 hash = *entry >> KEY_INDEX_PLACE_BITS;

		if (hash > index->greatest_hash)
			break;
		index->position +=
			sizeof(uint64) + (index->has_rows ? MAXALIGN(((MinimalTuple) (entry + 1))->t_len) : 0);
		if (hash >= index->least_hash)
			return entry;
	}
	return NULL;
}

bool
key_index_next_place(KeyIndex *index, uint64 *place)
{
	const uint64 *entry = next_entry(index);

	if (entry)
		*place = *entry & PLACE_MASK;
	return entry != NULL;
}

TupleTableSlot *
key_index_next_row(KeyIndex *index, TupleTableSlot *slot)
{
	uint64 *entry = next_entry(index);

	return entry ? ExecStoreMinimalTuple((MinimalTuple) (entry + 1), slot, false) : NULL;
}

bool
key_index_is_empty(const KeyIndex *index)
{
	return index->summary.count == 0;
}

bool
key_index_is_common(const KeyIndex *index, int one_in)
{
	uint32 leaf = index->next_leaf + index->summary.nleaves / one_in + 1;

	return leaf < index->summary.nleaves && index->leaves[leaf].last_hash == index->least_hash;
}
