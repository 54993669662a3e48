/*
 * top_rows.c
 *	  Keeps the first N of any number of rows.
 *
 * Rows gather in a sorter.  Whenever they have doubled, they are sorted and only the first N are
 * kept.  The last of those is the cutoff, which later rows must beat.  Unlike a heap, this stays
 * fast where every row beats all before it, and N rows need not fit in memory.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "sort/row_buffer.h"
#include "sort/sorter.h"
#include "sort/top_rows.h"

/* Fewer new rows than this are not worth a sort. */
#define MIN_NEW_ROWS 256

struct TopRows
{
	KeyFilter filter;		/* ready once there is a cutoff */
	KeyColumn filtered_key; /* only its kind, by which a scan prices the filter */
	const RowLayout *layout;
	SortKeys *keys;
	bool with_ties;

	/* One scan. */
	MemoryContext context;
	uint64 count;
	Sorter *sorter;
	Sorter *spare;
	uint64 rows_held;
	uint64 rows_kept; /* by the last sort, but at least N */
	RowBuffer *cutoff;
	Batch *sorted;
};

/* Marks the rows that the key puts after the cutoff, and leaves as tied those that equal it. */
static void
compare_to_cutoff(TopRows *top, SortKey *key, Column column, Selection *tied, bool *is_late)
{
	Column cutoff = top->cutoff->columns[key->spec.column];
	bool has_words = key->kind != WORD_ABBREVIATED && key->kind != WORD_NONE;
	uint64 words[BATCH_ROWS];
	uint64 word = 0;
	int count = tied->count;
	bool settles;

	if (has_words)
	{
		sort_key_words(key, 0, cutoff, &(uint64){0}, 0, 1, &word);
		sort_key_first_words(key, column, tied, words);
	}
	settles = word_settles_tie(key, word);

	tied->count = 0;
	for (int i = 0; i < count; i++)
	{
		RowIndex row = tied->rows[i];
		int order = has_words ? (words[i] > word) - (words[i] < word) : 0;

		if (!settles && order == 0)
			order = sort_key_compare(key, column_value(column, row), column_value(cutoff, 0));
		is_late[row] = order > 0;
		tied->rows[tied->count] = row;
		tied->count += order == 0;
	}
}

/* Judges the rows by so many of the keys. */
static void
drop_late_rows(TopRows *top, const Column *columns, int nkeys, bool keeps_ties, Selection *rows)
{
	Selection tied = *rows;
	bool is_late[BATCH_ROWS] = {0};
	int kept = 0;

	if (!top->filter.ready)
		return;
	for (int k = 0; k < nkeys; k++)
		compare_to_cutoff(top, &top->keys->keys[k], columns[k], &tied, is_late);
	for (int i = 0; i < tied.count; i++)
		is_late[tied.rows[i]] = !keeps_ties;
	for (int i = 0; i < rows->count; i++)
	{
		rows->rows[kept] = rows->rows[i];
		kept += !is_late[rows->rows[i]];
	}
	rows->count = kept;
}

static void
filter_first_key(KeyFilter *filter, Column column, Selection *rows)
{
	drop_late_rows((TopRows *) filter, &column, 1, true, rows);
}

TopRows *
top_rows_create(const RowLayout *layout, SortKeys *keys, bool with_ties, KeyFilter **filter)
{
	TopRows *top = palloc_copy((TopRows){.layout = layout, .keys = keys, .with_ties = with_ties});

	top->filtered_key.kind =
		layout->types[keys->keys->spec.column].length < 0 ? KEY_BYTES : KEY_WORD;
	top->filter = (KeyFilter){
		.select = filter_first_key, .probe_key = &top->filtered_key, .is_leakproof = true};
	*filter = &top->filter;
	return top;
}

void
top_rows_start(TopRows *top, uint64 count, Team *team)
{
	Size memory = team->shared->budget.tables;
	MemoryContext caller = CurrentMemoryContext;

	top->context = AllocSetContextCreate(caller, "skewsalt top", ALLOCSET_SMALL_SIZES);
	MemoryContextSwitchTo(top->context);
	top->count = top->rows_kept = count;
	top->rows_held = 0;
	top->sorter = sorter_create(top->layout, top->keys, memory, team->meter);
	top->spare = sorter_create(top->layout, top->keys, memory, team->meter);
	top->cutoff = row_buffer_create(top->layout->types, top->layout->ncolumns);
	top->sorted = batch_create(top->layout->ncolumns);
	MemoryContextSwitchTo(caller);
}

/* Sorts the rows, and moves the first of them to the exchange, or else to the spare sorter. */
static void
move_first_rows(TopRows *top, Exchange *exchange)
{
	static const PartitionIndex only_partition[BATCH_ROWS];
	const Column *columns = top->sorted->columns;
	EqualKeys equal_keys[BATCH_ROWS];
	Selection kept;
	int nrows;

	sorter_sort(top->sorter);
	top->rows_held = 0;
	do
	{
		nrows = (int) sorter_read(top->sorter, columns, equal_keys, BATCH_ROWS);
		for (kept.count = 0; kept.count < nrows; kept.count++)
		{
			if (top->rows_held >= top->count &&
				!(top->with_ties && equal_keys[kept.count] == top->keys->count))
				break;
			kept.rows[kept.count] = kept.count;
			if (++top->rows_held == top->count)
			{
				row_buffer_reset(top->cutoff);
				row_buffer_append(top->cutoff, columns, &kept.rows[kept.count], 1);
				top->filter.ready = true;
			}
		}
		if (exchange)
			exchange_write(exchange, columns, &kept, only_partition);
		else
			sorter_put(top->spare, columns, &kept);
	} while (nrows > 0 && kept.count == nrows);
	sorter_reset(top->sorter);
}

static void
keep_first_rows(TopRows *top)
{
	Sorter *sorter = top->sorter;

	move_first_rows(top, NULL);
	top->rows_kept = Max(top->rows_held, top->count);
	top->sorter = top->spare;
	top->spare = sorter;
}

void
top_rows_add(TopRows *top, const Column *columns, Selection *rows)
{
	drop_late_rows(top, columns, top->keys->count, top->with_ties, rows);

	/* If so many pass, the rows tend to beat those before them.  The last then drop the others. */
	if (rows->count / 4 > top->rows_kept)
	{
		Selection last = {.count = (int) top->count};

		rows->count -= last.count;
		memcpy(last.rows, rows->rows + rows->count, last.count * sizeof(RowIndex));
		sorter_put(top->sorter, columns, &last);
		keep_first_rows(top);
		drop_late_rows(top, columns, top->keys->count, top->with_ties, rows);
	}
	sorter_put(top->sorter, columns, rows);
	top->rows_held += rows->count;
	if (top->rows_held >= top->rows_kept + Max(top->rows_kept, MIN_NEW_ROWS))
		keep_first_rows(top);
}

void
top_rows_finish(TopRows *top, Exchange *exchange)
{
	move_first_rows(top, exchange);
	exchange->store->team->meter->own->key_filtered += top->filter.rows_removed;
	top->filter.rows_removed = 0;
	top->filter.ready = false;
	MemoryContextDelete(top->context);
}
