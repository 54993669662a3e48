/*
 * merge_sorter.c
 *	  Sorts rows that one participant must read in order, however many they are.
 *
 * Each time the Sorter is full, its rows are sorted and written to a private file.  In the end
 * these runs are merged with the rows that it still holds.  There is only one merge, so once there
 * are as many runs as can be read together, the Sorter takes all the rest, in its own slower way.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/memutils.h"

#include "runtime/metered_sort.h"
#include "runtime/run_reader.h"
#include "runtime/run_writer.h"
#include "sort/merge_sorter.h"

/* How much of the file is read at a time for each run. */
#define READ_BYTES ((Size) 32 * 1024)

/* A Run with its allocation's header, and its cell in a list that may be half empty. */
#define PIECE_BYTES (sizeof(Run) + 16 + 2 * sizeof(ListCell))

/* Sorted rows, and how far they have been merged. */
typedef struct Source
{
	List *pieces;	   /* Run: those that are yet to be read */
	RunReader *reader; /* NULL for the rows in the Sorter */
	Batch *batch;
	uint64 *words; /* BATCH_ROWS for each key: its first word in each row of the batch */
	int row;
} Source;

struct MergeSorter
{
	Sorter *sorter;
	SortKeys *keys;
	RowLayout *layout;
	Meter *meter;
	Size merge_memory;
	MemoryContext context; /* of all that follows, which exists only once there is a run */

	Store *store;
	Batch *sorted; /* rows as they leave the Sorter */
	List *sources;
	Size npieces; /* of all the sources */
	Size widest_row;
	binaryheap *heap; /* the sources that have rows left */
};

MergeSorter *
merge_sorter_create(TupleDesc row_type, SortKeys *keys, Size memory, Meter *meter)
{
	MergeSorter *self = palloc0(sizeof(MergeSorter));
	ColumnType *types = palloc(row_type->natts * sizeof(ColumnType));

	for (int c = 0; c < row_type->natts; c++)
		types[c] = column_type(TupleDescAttr(row_type, c)->atttypid);
	self->keys = keys;
	self->layout = row_layout_create(types, row_type->natts);
	self->meter = meter;
	self->merge_memory = memory / 4;
	self->sorter = sorter_create(row_type, keys, memory - self->merge_memory);
	self->context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt merge", ALLOCSET_SMALL_SIZES);
	return self;
}

static bool
can_merge_another_run(const MergeSorter *self)
{
	Size per_row = self->layout->ncolumns * (sizeof(Datum) + sizeof(bool)) +
				   self->keys->count * sizeof(uint64);
	Size per_source = sizeof(RunReader) + BATCH_ROWS * per_row + READ_BYTES + self->widest_row;
	Size nruns = list_length(self->sources);
	Size npieces = self->npieces + self->npieces / Max(nruns, 1);

	/* The Sorter is a source too.  The next run will have about as many pieces as the others. */
	return (nruns + 2) * per_source + npieces * PIECE_BYTES <= self->merge_memory;
}

static int
read_sorter(MergeSorter *self, const Column *columns)
{
	EqualKeys equal_keys[BATCH_ROWS];

	return (int) sorter_read(self->sorter, columns, equal_keys, BATCH_ROWS);
}

static Source *
add_source(MergeSorter *self)
{
	Source *source = palloc0(sizeof(Source));

	source->words = palloc(self->keys->count * sizeof(uint64) * BATCH_ROWS);
	self->sources = lappend(self->sources, source);
	return source;
}

static void
note_widths(MergeSorter *self, int nrows)
{
	Size sizes[BATCH_ROWS];
	Selection all;

	select_all(&all, nrows);
	rows_measure(self->layout, self->sorted->columns, all.rows, nrows, sizes);
	for (int i = 0; i < nrows; i++)
		self->widest_row = Max(self->widest_row, sizes[i]);
}

static void
write_run(MergeSorter *self)
{
	MemoryContext caller;
	Source *source;
	int nrows;

	metered_sort(self->sorter, self->meter);
	caller = MemoryContextSwitchTo(self->context);
	if (self->store == NULL)
	{
		self->store =
			store_create(team_create_solo((Budget){.total = self->merge_memory}, self->meter));
		self->sorted = batch_create(self->layout->ncolumns);
	}
	source = add_source(self);
	source->reader = run_reader_create(self->layout);
	while ((nrows = read_sorter(self, self->sorted->columns)) > 0)
	{
		Run *piece = palloc(sizeof(Run));

		note_widths(self, nrows);
		*piece = run_write(self->store, self->layout, self->sorted->columns, nrows);
		source->pieces = lappend(source->pieces, piece);
		self->npieces++;
	}
	MemoryContextSwitchTo(caller);
	sorter_reset(self->sorter);
}

void
merge_sorter_put(MergeSorter *self, const Column *columns, const Selection *selection)
{
	if (sorter_is_full(self->sorter, selection->count) && can_merge_another_run(self))
		write_run(self);
	sorter_put(self->sorter, columns, selection);
}

static Batch *
read_run(MergeSorter *self, Source *source)
{
	Batch *batch = source->batch ? run_reader_next(source->reader) : NULL;

	if (batch != NULL || source->pieces == NIL)
		return batch;
	run_reader_start(source->reader, self->store, *(Run *) linitial(source->pieces));
	source->reader->batch_bytes = READ_BYTES;
	source->pieces = list_delete_first(source->pieces);
	return run_reader_next(source->reader);
}

/* Gives the source its next batch, or returns false if it has no more rows. */
static bool
refill(MergeSorter *self, Source *source)
{
	Selection all;

	if (source->reader)
		source->batch = read_run(self, source);
	else
	{
		self->sorted->nrows = read_sorter(self, self->sorted->columns);
		source->batch = self->sorted->nrows > 0 ? self->sorted : NULL;
	}
	if (source->batch == NULL)
		return false;

	source->row = 0;
	select_all(&all, source->batch->nrows);
	for (int k = 0; k < self->keys->count; k++)
	{
		SortKey *key = &self->keys->keys[k];

		sort_key_first_words(key, source->batch->columns[key->spec.column], &all,
							 source->words + (Size) k * BATCH_ROWS);
	}
	return true;
}

/* The heap keeps its largest first, so the source whose row is earlier is the larger. */
static int
compare_sources(Datum left, Datum right, void *argument)
{
	const Source *a = (Source *) DatumGetPointer(left);
	const Source *b = (Source *) DatumGetPointer(right);
	SortKeys *keys = argument;

	for (int k = 0; k < keys->count; k++)
	{
		SortKey *key = &keys->keys[k];
		uint64 word = a->words[k * BATCH_ROWS + a->row];
		uint64 other = b->words[k * BATCH_ROWS + b->row];
		int order;

		if (word != other)
			return word < other ? 1 : -1;
		if (word != key->null_word && word_is_exact(key, 0, word))
			continue;
		order = sort_key_compare(key, column_value(b->batch->columns[key->spec.column], b->row),
								 column_value(a->batch->columns[key->spec.column], a->row));
		if (order != 0)
			return order;
	}
	return 0;
}

void
merge_sorter_sort(MergeSorter *self)
{
	MemoryContext caller;
	ListCell *cell;

	metered_sort(self->sorter, self->meter);
	if (self->store == NULL)
		return;

	caller = MemoryContextSwitchTo(self->context);
	store_flush(self->store);
	add_source(self);
	self->heap = binaryheap_allocate(list_length(self->sources), compare_sources, self->keys);
	foreach(cell, self->sources)
	{
		if (refill(self, lfirst(cell)))
			binaryheap_add_unordered(self->heap, PointerGetDatum(lfirst(cell)));
	}
	binaryheap_build(self->heap);
	MemoryContextSwitchTo(caller);
	meter_note_memory(self->meter);
}

static Source *
first_source(const MergeSorter *self)
{
	return binaryheap_empty(self->heap) ? NULL :
										  (Source *) DatumGetPointer(binaryheap_first(self->heap));
}

/* It stops where a source's batch ends, since the rows that it returns point into that batch. */
static int
merge_rows(MergeSorter *self, const Column *columns)
{
	Source *source = first_source(self);
	int nrows = 0;

	CHECK_FOR_INTERRUPTS();
	if (source != NULL && source->row == source->batch->nrows)
	{
		if (refill(self, source))
			binaryheap_replace_first(self->heap, PointerGetDatum(source));
		else
			binaryheap_remove_first(self->heap);
	}
	while (nrows < BATCH_ROWS && (source = first_source(self)) != NULL)
	{
		for (int c = 0; c < self->layout->ncolumns; c++)
		{
			columns[c].values[nrows] = source->batch->columns[c].values[source->row];
			columns[c].nulls[nrows] = source->batch->columns[c].nulls[source->row];
		}
		nrows++;
		if (++source->row == source->batch->nrows)
			break;
		binaryheap_replace_first(self->heap, PointerGetDatum(source));
	}
	return nrows;
}

int
merge_sorter_read(MergeSorter *self, const Column *columns)
{
	return self->store ? merge_rows(self, columns) : read_sorter(self, columns);
}

void
merge_sorter_reset(MergeSorter *self)
{
	sorter_reset(self->sorter);
	if (self->store == NULL)
		return;
	store_close(self->store);
	MemoryContextReset(self->context);
	self->store = NULL;
	self->sources = NIL;
	self->npieces = self->widest_row = 0;
}
