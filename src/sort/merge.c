/*
 * merge.c
 *	  Keeps sorted runs of rows in a private file, and reads them back as one.
 *
 * Each run is one of core's tapes, written in chunks of packed rows.  If there are more runs than
 * can be read together, the oldest are merged into a new one, which reuses their part of the file.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/logtape.h"
#include "utils/memutils.h"

#include "sort/merge.h"

/* A run that is being read takes about this much for each of its tape, chunk, columns and words. */
#define CHUNK_BYTES ((Size) BLCKSZ)

typedef struct ChunkSize
{
	uint32 bytes;
	int nrows;
} ChunkSize;

/* A run that is being read. */
typedef struct Source
{
	LogicalTape *tape;
	char *chunk;
	RowBuffer *rows; /* of the chunk */
	uint64 *words;	 /* for each key, its first word in each of those */
	uint32 row;
} Source;

struct Merge
{
	const RowLayout *layout;
	SortKeys *keys;
	Size memory;
	MemoryContext context;
	int chunk_rows; /* at most */
	Size chunk_bytes;

	LogicalTapeSet *file;
	RowBuffer *unwritten; /* room for the rows of a chunk */
	List *runs;			  /* LogicalTape: those that are not yet being read */

	MemoryContext source_context;
	binaryheap *sources; /* that have rows left */
	Arena *values;		 /* of the rows last read */
	EqualKeys next_equal_keys;
};

Merge *
merge_create(const RowLayout *layout, SortKeys *keys, Size memory)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt merge", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Merge *merge = palloc_copy((Merge){
		.layout = layout,
		.keys = keys,
		.memory = memory,
		.context = context,
		.chunk_rows = (int) (CHUNK_BYTES / (layout->ncolumns * BUFFER_BYTES_PER_VALUE)) + 1,
		.chunk_bytes = CHUNK_BYTES,
		.file = LogicalTapeSetCreate(false, NULL, -1),
		.source_context = AllocSetContextCreate(context, "skewsalt runs", ALLOCSET_SMALL_SIZES),
		.unwritten = row_buffer_create(layout->types, layout->ncolumns),
		.values = arena_create()});

	merge->chunk_rows = Min(merge->chunk_rows, BATCH_ROWS);
	row_buffer_resize(merge->unwritten, merge->chunk_rows);
	MemoryContextSwitchTo(caller);
	return merge;
}

static void
write_rows(Merge *merge, LogicalTape *run, int nrows)
{
	const Column *columns = merge->unwritten->columns;
	Size sizes[BATCH_ROWS];
	char *stored[BATCH_ROWS];
	Selection all;

	CHECK_FOR_INTERRUPTS();
	select_all(&all, nrows);
	rows_measure(merge->layout, columns, all.rows, nrows, sizes);
	for (int first = 0; first < nrows;)
	{
		ChunkSize size = {.bytes = sizes[first], .nrows = 1};
		char *chunk;

		while (size.nrows < nrows - first && size.bytes + sizes[first + size.nrows] <= CHUNK_BYTES)
			size.bytes += sizes[first + size.nrows++];
		stored[0] = chunk = palloc0(size.bytes);
		for (int i = 1; i < size.nrows; i++)
			stored[i] = stored[i - 1] + sizes[first + i - 1];
		rows_encode(merge->layout, columns, all.rows + first, size.nrows, sizes + first, stored);
		LogicalTapeWrite(run, &size, sizeof(size));
		LogicalTapeWrite(run, chunk, size.bytes);
		pfree(chunk);
		merge->chunk_bytes = Max(merge->chunk_bytes, size.bytes);
		first += size.nrows;
	}
}

static void
end_run(Merge *merge, LogicalTape *run)
{
	LogicalTapeRewindForRead(run, CHUNK_BYTES);
	merge->runs = lappend(merge->runs, run);
}

void
merge_add_run(Merge *merge, const RowBuffer *rows, const uint64 *order)
{
	MemoryContext caller = MemoryContextSwitchTo(merge->context);
	LogicalTape *run = LogicalTapeCreate(merge->file);

	for (uint32 first = 0; first < rows->nrows; first += merge->chunk_rows)
	{
		uint32 nrows = Min(rows->nrows - first, (uint32) merge->chunk_rows);

		row_buffer_gather(rows, order + first, nrows, merge->unwritten->columns);
		write_rows(merge, run, (int) nrows);
	}
	end_run(merge, run);
	MemoryContextSwitchTo(caller);
}

/* Reads the source's next chunk, or returns false at its end. */
static bool
refill(Merge *merge, Source *source)
{
	char *stored[BATCH_ROWS];
	ChunkSize size;
	Selection all;

	CHECK_FOR_INTERRUPTS();
	if (LogicalTapeRead(source->tape, &size, sizeof(size)) == 0)
	{
		LogicalTapeClose(source->tape);
		return false;
	}
	if (LogicalTapeRead(source->tape, source->chunk, size.bytes) != size.bytes)
		elog(ERROR, "unexpected end of a sorted run");

	stored[0] = source->chunk;
	for (int i = 1; i < size.nrows; i++)
		stored[i] = stored[i - 1] + stored_row_size(merge->layout, stored[i - 1]);
	rows_decode(merge->layout, stored, size.nrows, source->rows->columns);
	source->rows->nrows = size.nrows;
	source->row = 0;

	select_all(&all, size.nrows);
	for (int k = 0; k < merge->keys->count; k++)
	{
		SortKey *key = &merge->keys->keys[k];

		sort_key_first_words(key, source->rows->columns[key->spec.column], &all,
							 source->words + (Size) k * merge->chunk_rows);
	}
	return true;
}

/* The heap keeps its largest first, so the source whose row is earlier is the larger. */
static int
compare_sources(Datum left, Datum right, void *argument)
{
	const Source *a = (Source *) DatumGetPointer(left);
	const Source *b = (Source *) DatumGetPointer(right);
	const Merge *merge = argument;

	for (int k = 0; k < merge->keys->count; k++)
	{
		SortKey *key = &merge->keys->keys[k];
		uint64 word = a->words[k * merge->chunk_rows + a->row];
		uint64 other = b->words[k * merge->chunk_rows + b->row];
		int order;

		if (word != other)
			return word < other ? 1 : -1;
		if (word_settles_tie(key, word))
			continue;
		order = sort_key_compare(key, column_value(b->rows->columns[key->spec.column], b->row),
								 column_value(a->rows->columns[key->spec.column], a->row));
		if (order != 0)
			return order;
	}
	return 0;
}

/* Begins to read the oldest runs. */
static void
open_sources(Merge *merge, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(merge->source_context);

	MemoryContextReset(merge->source_context);
	merge->sources = binaryheap_allocate(count, compare_sources, merge);
	for (int i = 0; i < count; i++)
	{
		Source *source = palloc(sizeof(Source));

		source->tape = list_nth(merge->runs, i);
		source->chunk = palloc(merge->chunk_bytes);
		source->rows = row_buffer_create(merge->layout->types, merge->layout->ncolumns);
		row_buffer_resize(source->rows, merge->chunk_rows);
		source->words = palloc(sizeof(uint64) * merge->keys->count * merge->chunk_rows);
		if (refill(merge, source))
			binaryheap_add(merge->sources, PointerGetDatum(source));
	}
	merge->runs = list_delete_first_n(merge->runs, count);
	MemoryContextSwitchTo(caller);
}

static inline Source *
first_source(const Merge *merge)
{
	return (Source *) DatumGetPointer(merge->sources->bh_nodes[0]);
}

uint32
merge_read(Merge *merge, const Column *columns, EqualKeys *equal_keys, uint32 max_rows)
{
	const RowLayout *layout = merge->layout;
	uint32 count = 0;

	arena_reset(merge->values);
	for (; count < max_rows && !binaryheap_empty(merge->sources) &&
		   merge->values->used <= merge->memory / 4;
		 count++)
	{
		Source *source = first_source(merge);

		for (int c = 0; c < layout->ncolumns; c++)
		{
			NullableDatum field = column_value(source->rows->columns[c], source->row);

			if (!layout->types[c].by_value && !field.isnull)
				field.value = arena_copy(merge->values, field.value, layout->types[c]);
			columns[c].values[count] = field.value;
			columns[c].nulls[count] = field.isnull;
		}
		if (++source->row < source->rows->nrows || refill(merge, source))
			binaryheap_replace_first(merge->sources, PointerGetDatum(source));
		else
			binaryheap_remove_first(merge->sources);

		if (equal_keys == NULL)
			continue;
		equal_keys[count] = merge->next_equal_keys;
		source = first_source(merge);
		if (!binaryheap_empty(merge->sources))
			merge->next_equal_keys =
				count_equal_keys(merge->keys, columns, count, source->rows->columns, source->row);
	}
	return count;
}

uint64
merge_start(Merge *merge)
{
	MemoryContext caller = MemoryContextSwitchTo(merge->context);
	Size source_bytes = merge->chunk_bytes + 4 * CHUNK_BYTES;
	int most = (int) Max(merge->memory / 4 * 3 / source_bytes, 2);

	while (list_length(merge->runs) > most)
	{
		LogicalTape *run = LogicalTapeCreate(merge->file);
		uint32 nrows;

		open_sources(merge, Min(most, list_length(merge->runs) - most + 1));
		while ((nrows = merge_read(merge, merge->unwritten->columns, NULL, merge->chunk_rows)) > 0)
			write_rows(merge, run, (int) nrows);
		end_run(merge, run);
	}
	open_sources(merge, list_length(merge->runs));
	MemoryContextSwitchTo(caller);
	return (uint64) LogicalTapeSetBlocks(merge->file) * BLCKSZ;
}

void
merge_free(Merge *merge)
{
	LogicalTapeSetClose(merge->file);
	MemoryContextDelete(merge->context);
}
