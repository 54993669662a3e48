/*
 * key_index.c
 *	  Finds rows, or their places, by the hashes of their keys, in bounded memory.
 *
 * An entry is one word, with part of the hash above a place, and then the row if there is one.  The
 * entries are sorted, so a hot key's lie together.  The first stay in memory, and the rest go to a
 * file.  A directory in memory cuts the hashes into equal ranges, and says where each begins.
 *
 * Searches come in no order, so nothing read for one serves the next.  What keeps a large index
 * fast is that a search takes one look at the directory and one short read, and seldom the read if
 * its key is absent.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "utils/memutils.h"

#include "sort/sorter.h"
#include "subquery/key_index.h"

/* The top bit stays clear, so that words sort as bigints do. */
#define HASH_BITS (63 - KEY_INDEX_PLACE_BITS)
#define HASH_MASK ((1U << HASH_BITS) - 1)
#define PLACE_MASK ((UINT64CONST(1) << KEY_INDEX_PLACE_BITS) - 1)

#define ENTRIES_PER_BUCKET 4
#define MARK_BITS 24

/* Eighths of the memory.  The directory has the first call on the rest. */
#define SORT_SHARE 3

typedef struct Bucket
{
	uint64 start : 64 - MARK_BITS; /* in words */
	uint64 marks : MARK_BITS;	   /* each entry sets one */
} Bucket;

struct KeyIndex
{
	Store *store;
	Size memory_limit;
	bool has_rows;
	IndexSummary summary;
	Bucket *buckets; /* and one more, to end the last */

	/* Until it is sealed. */
	MemoryContext sort_context;
	MemoryContext batch_context;
	Sorter *sorter;
	Batch *batch; /* of words, and of rows as byteas */
	Size batch_bytes;

	/* The search, for a range of hashes within a range of bytes. */
	uint32 least_hash;
	uint32 greatest_hash;
	uint64 position;
	uint64 end;
	StringInfoData window; /* the bytes last read from the file */
	uint64 window_start;
};

KeyIndex *
key_index_create(Team *team, Size memory_limit, bool has_rows)
{
	KeyIndex *index =
		palloc_copy((KeyIndex){store_create(team), Min(memory_limit, MaxAllocSize), has_rows});

	index->store->memory_limit = MAXALIGN_DOWN(index->memory_limit / 8 * (8 - SORT_SHARE));
	initStringInfo(&index->window);
	return index;
}

void
key_index_close(KeyIndex *index)
{
	store_close(index->store);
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
key_index_add(KeyIndex *index, uint32 hash, uint64 place, MinimalTuple row)
{
	Size row_size = row ? MAXALIGN(row->t_len) : 0;
	Batch *batch;

	Assert(place <= PLACE_MASK && (row != NULL) == index->has_rows);
	if (index->sorter == NULL)
		start_sort(index);
	batch = index->batch;
	if (batch->nrows == BATCH_ROWS ||
		index->batch_bytes > Min(BATCH_VALUE_BYTES, index->memory_limit / 8))
		flush_batch(index);

	batch->columns[0].nulls[batch->nrows] = false;
	batch->columns[0].values[batch->nrows] =
		UInt64GetDatum((uint64) (hash & HASH_MASK) << KEY_INDEX_PLACE_BITS | place);
	if (row)
	{
		bytea *padded = MemoryContextAllocZero(index->batch_context, VARHDRSZ + row_size);

		SET_VARSIZE(padded, VARHDRSZ + row_size);
		memcpy(VARDATA(padded), row, row->t_len);
		batch->columns[1].nulls[batch->nrows] = false;
		batch->columns[1].values[batch->nrows] = PointerGetDatum(padded);
	}
	batch->nrows++;
	index->batch_bytes += row_size;
	index->summary.count++;
	index->summary.size += sizeof(uint64) + row_size;
}

static Bucket *
bucket_of(const KeyIndex *index, uint32 hash)
{
	return &index->buckets[(uint64) hash * index->summary.nbuckets >> HASH_BITS];
}

/* Where the entries' bytes from this position on are kept. */
static ChunkRef
bytes_at(const IndexSummary *summary, uint64 position, Size size)
{
	if (position < summary->resident.size)
		return (ChunkRef){summary->resident.address + position, size, IN_MEMORY};
	return (ChunkRef){position - summary->resident.size, size, summary->builder};
}

/* Returns the entry's size.  The first that memory cannot hold ends the resident part. */
static Size
write_entry(KeyIndex *index, uint64 position, uint64 word, const bytea *row)
{
	IndexSummary *summary = &index->summary;
	Size row_size = row ? VARSIZE_ANY_EXHDR(row) : 0;

	if (position + sizeof(word) + row_size > summary->resident.size)
		summary->resident.size = Min(summary->resident.size, position);
	store_write(index->store, bytes_at(summary, position, sizeof(word)), (char *) &word);
	if (row)
		store_write(index->store, bytes_at(summary, position + sizeof(word), row_size),
					VARDATA_ANY(row));
	return sizeof(word) + row_size;
}

static void
write_entries(KeyIndex *index)
{
	const Column *columns = index->batch->columns;
	Bucket *unstarted = index->buckets;
	uint64 position = 0;
	uint32 nrows;

	while ((nrows = sorter_read(index->sorter, columns, NULL, BATCH_ROWS)) > 0)
	{
		for (uint32 row = 0; row < nrows; row++)
		{
			uint64 word = DatumGetUInt64(columns[0].values[row]);
			uint32 hash = word >> KEY_INDEX_PLACE_BITS;
			Bucket *bucket = bucket_of(index, hash);

			while (unstarted <= bucket)
				*unstarted++ = (Bucket){position / sizeof(uint64)};
			bucket->marks |= 1U << hash % MARK_BITS;
			position += write_entry(
				index, position, word,
				index->has_rows ? (bytea *) DatumGetPointer(columns[1].values[row]) : NULL);
		}
	}
	while (unstarted <= index->buckets + index->summary.nbuckets)
		*unstarted++ = (Bucket){position / sizeof(uint64)};
}

IndexSummary
key_index_seal(KeyIndex *index)
{
	IndexSummary *summary = &index->summary;
	Store *store = index->store;
	MemoryContext caller;
	Size directory_size;

	if (summary->count == 0)
		return *summary;
	summary->builder = store->team->member;
	summary->nbuckets =
		Min(summary->count / ENTRIES_PER_BUCKET + 1, store->memory_limit / sizeof(Bucket) - 1);
	directory_size = (summary->nbuckets + 1) * sizeof(Bucket);
	index->buckets = MemoryContextAlloc(store->team->context, directory_size);
	summary->resident =
		store_reserve(store, Min(summary->size, store->memory_limit - directory_size));
	if (summary->resident.file != IN_MEMORY)
		summary->resident.size = 0;

	flush_batch(index);
	caller = MemoryContextSwitchTo(index->sort_context);
	sorter_sort(index->sorter);
	write_entries(index);
	sorter_reset(index->sorter);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(index->sort_context);

	store_flush(store);
	if (store->team->area)
	{
		summary->directory = store_reserve(store, directory_size);
		store_write(store, summary->directory, (char *) index->buckets);
		store_flush(store);
		pfree(index->buckets);
	}
	summary->file_size = store->file_size;
	return *summary;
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
		index->buckets = (Bucket *) store_read(index->store, chunk, chunk.size, buffer);
}

void
key_index_seek(KeyIndex *index, uint32 hash)
{
	const Bucket *bucket;

	index->least_hash = index->greatest_hash = hash &= HASH_MASK;
	index->position = index->end = 0;
	if (index->buckets && (bucket = bucket_of(index, hash))->marks >> hash % MARK_BITS & 1)
	{
		index->position = (uint64) bucket[0].start * sizeof(uint64);
		index->end = (uint64) bucket[1].start * sizeof(uint64);
	}
}

void
key_index_seek_all(KeyIndex *index)
{
	index->position = index->least_hash = 0;
	index->greatest_hash = HASH_MASK;
	index->end = index->summary.size;
}

/* The bytes at the search's position. */
static uint64 *
current_bytes(KeyIndex *index, Size size)
{
	StringInfo window = &index->window;
	ChunkRef chunk = bytes_at(&index->summary, index->position, size);

	if (chunk.file == IN_MEMORY)
		return team_address(index->store->team, chunk.address);
	if (index->position < index->window_start ||
		index->position + size > index->window_start + window->len)
	{
		size = Max(size, Min(index->end - index->position, BLCKSZ));
		resetStringInfo(window);
		enlargeStringInfo(window, (int) size);
		store_read(index->store, chunk, size, window->data);
		window->len = (int) size;
		index->window_start = index->position;
	}
	return (uint64 *) (window->data + (index->position - index->window_start));
}

static uint64 *
next_entry(KeyIndex *index)
{
	while (index->position < index->end)
	{
		uint64 *entry = current_bytes(index, (index->has_rows ? 2 : 1) * sizeof(uint64));
		Size size =
			sizeof(uint64) + (index->has_rows ? MAXALIGN(((MinimalTuple) (entry + 1))->t_len) : 0);
		uint32 hash = *entry >> KEY_INDEX_PLACE_BITS;

		if (hash > index->greatest_hash)
			break;
		entry = hash >= index->least_hash ? current_bytes(index, size) : NULL;
		index->position += size;
		if (entry)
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
key_index_is_common(const KeyIndex *index, int one_in)
{
	return index->end - index->position >
		   index->summary.size / one_in + sizeof(uint64) * 4 * ENTRIES_PER_BUCKET;
}
