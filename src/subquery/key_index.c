/*
 * key_index.c
 *	  Finds rows, or their places, by the hashes of their keys, in bounded memory.
 *
 * An entry is one word, with part of the hash above a place.  The entries are sorted, so a hot
 * key's lie together.  If there are rows, each then follows its word, which has their size for a
 * place.  The first entries stay in memory, and the rest go to a file.  A directory in memory cuts
 * the hashes into equal ranges, and says where each begins.
 *
 * Searches come in no order, so nothing read for one serves the next.  What keeps a large index
 * fast is that a search takes one look at the directory and one short read, and seldom the read if
 * its key is absent.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"

#include "batch/bytes.h"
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
	RowLayout *layout; /* of the rows */
	IndexSummary summary;
	Bucket *buckets; /* and one more, to end the last */

	/* Until it is sealed. */
	MemoryContext sort_context;
	Sorter *sorter;
	Batch *batch; /* the words, and then the rows' columns */

	/* The search, for a range of hashes within a range of bytes. */
	uint32 least_hash;
	uint32 greatest_hash;
	uint64 position;
	uint64 end;
	StringInfoData window; /* the bytes last read from the file */
	uint64 window_start;
	Column *outputs;
};

KeyIndex *
key_index_create(Team *team, Size memory_limit, const ColumnType *types, int ncolumns)
{
	KeyIndex *index = palloc_copy((KeyIndex){store_create(team), Min(memory_limit, MaxAllocSize),
											 row_layout_create(types, ncolumns)});

	index->outputs = palloc(ncolumns * sizeof(Column));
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
	int ncolumns = 1 + index->layout->ncolumns;
	ColumnType *types = palloc(ncolumns * sizeof(ColumnType));

	types[0] = column_type(INT8OID);
	memcpy(types + 1, index->layout->types, (ncolumns - 1) * sizeof(ColumnType));
	index->batch = batch_create_view(ncolumns);
	index->batch->columns[0] = column_create();
	index->sorter =
		sorter_create(row_layout_create(types, ncolumns),
					  sort_keys_create(&(SortKeySpec){.sort_operator = Int8LessOperator}, 1),
					  index->memory_limit / 8 * SORT_SHARE, index->store->team->meter);
}

static Size
entry_size(const KeyIndex *index, Size row_size)
{
	return sizeof(uint64) + (index->layout->ncolumns > 0 ? MAXALIGN(row_size) : 0);
}

void
key_index_add(KeyIndex *index, const Batch *batch, const IndexEntries *entries)
{
	const Selection *rows = &entries->rows;
	Size sizes[BATCH_ROWS];
	MemoryContext caller;
	Column *columns;

	if (index->sorter == NULL)
		index->sort_context = AllocSetContextCreate(index->store->team->context,
													"skewsalt index sort", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(index->sort_context);
	if (index->sorter == NULL)
		start_sort(index);

	columns = index->batch->columns;
	memcpy(columns + 1, batch->columns, index->layout->ncolumns * sizeof(Column));
	rows_measure(index->layout, batch->columns, rows->rows, rows->count, sizes);
	for (int i = 0; i < rows->count; i++)
	{
		int row = rows->rows[i];
		uint64 hash = entries->hashes[row] & HASH_MASK;

		Assert(entries->places[row] <= PLACE_MASK);
		columns[0].nulls[row] = false;
		columns[0].values[row] =
			UInt64GetDatum(hash << KEY_INDEX_PLACE_BITS | entries->places[row]);
		index->summary.size += entry_size(index, sizes[i]);
	}
	index->summary.count += rows->count;
	sorter_put(index->sorter, columns, rows);
	MemoryContextSwitchTo(caller);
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

static void
encode_entry(const KeyIndex *index, const Column *columns, RowIndex row, StringInfo entry)
{
	uint64 word = DatumGetUInt64(columns[0].values[row]);

	entry->len = 0;
	if (index->layout->ncolumns > 0)
	{
		Size size;

		rows_measure(index->layout, columns + 1, &row, 1, &size);
		appendStringInfoSpaces(entry, (int) entry_size(index, size));
		rows_encode(index->layout, columns + 1, &row, 1, &size,
					&(char *){entry->data + sizeof(word)});
		word = (word & ~PLACE_MASK) | entry->len;
	}
	entry->len = Max(entry->len, (int) sizeof(word));
	memcpy(entry->data, &word, sizeof(word));
}

/* The first entry that memory cannot hold ends the resident part. */
static void
write_entries(KeyIndex *index)
{
	IndexSummary *summary = &index->summary;
	const Column *columns = batch_create(index->batch->ncolumns)->columns;
	Bucket *unstarted = index->buckets;
	StringInfo entries[] = {makeStringInfo(), makeStringInfo()};
	uint32 nrows;

	summary->count = summary->size = 0;
	while ((nrows = sorter_read(index->sorter, columns, NULL, BATCH_ROWS)) > 0)
	{
		for (uint32 row = 0; row < nrows; row++)
		{
			uint32 hash = DatumGetUInt64(columns[0].values[row]) >> KEY_INDEX_PLACE_BITS;
			StringInfo entry = entries[summary->count % 2];
			StringInfo previous = entries[(summary->count + 1) % 2];
			Bucket *bucket = bucket_of(index, hash);

			encode_entry(index, columns, row, entry);
			if (entry->len == previous->len && bytes_equal(entry->data, previous->data, entry->len))
				continue;
			while (unstarted <= bucket)
				*unstarted++ = (Bucket){summary->size / sizeof(uint64)};
			bucket->marks |= 1U << hash % MARK_BITS;
			if (summary->size + entry->len > summary->resident.size)
				summary->resident.size = Min(summary->resident.size, summary->size);
			store_write(index->store, bytes_at(summary, summary->size, entry->len), entry->data);
			summary->size += entry->len;
			summary->count++;
		}
	}
	while (unstarted <= index->buckets + summary->nbuckets)
		*unstarted++ = (Bucket){summary->size / sizeof(uint64)};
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
		uint64 *entry = current_bytes(index, sizeof(uint64));
		Size size = index->layout->ncolumns > 0 ? *entry & PLACE_MASK : sizeof(uint64);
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

	if (entry == NULL)
		return NULL;
	ExecClearTuple(slot);
	for (int i = 0; i < index->layout->ncolumns; i++)
		index->outputs[i] = (Column){&slot->tts_values[i], &slot->tts_isnull[i]};
	rows_decode(index->layout, &(char *){(char *) (entry + 1)}, 1, index->outputs);
	return ExecStoreVirtualTuple(slot);
}

bool
key_index_is_common(const KeyIndex *index, int one_in)
{
	return index->end - index->position >
		   index->summary.size / one_in + sizeof(uint64) * 4 * ENTRIES_PER_BUCKET;
}
