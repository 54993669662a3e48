/*
 * sort_rows.c
 *	  Sorts rows in memory, one word of one key at a time.
 *
 * The rows are sorted by the first key's first word.  Each set of rows that tie is then sorted by
 * that key's next word, or by the next key if the word was exact.  So a later key is looked at only
 * where it matters, and the places where each key changes are known without another comparison.
 *
 * What is sorted is an array of entries.  An entry is a row's number in its low bits, and above
 * them the row's word less the smallest word of the tie.  If the words lie too far apart for that,
 * their low bits are dropped, and the rows that then tie are sorted again by the same word.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "sort/sort_rows.h"

#define MAX_INSERTION_SORT 24
#define MAX_RADIX_BITS 11

typedef struct RowSort
{
	SortKeys *keys;
	const Column *columns;
	uint64 *entries;
	uint64 *work; /* a tie may use the part that lies beside its entries */
	EqualKeys *equal_keys;
	int row_bits;
	uint64 row_mask;
} RowSort;

/* Consecutive entries that agree in the keys before this one, and in its words before the nth. */
typedef struct Tie
{
	uint32 start;
	uint32 count;
	int key;
	int nth;
} Tie;

static void sort_tie(const RowSort *sort, Tie tie);

static inline int
bits_needed(uint64 value)
{
	return value == 0 ? 0 : pg_leftmost_one_pos64(value) + 1;
}

/* The arrays may be the same. */
static inline void
insertion_sort(uint64 *to, const uint64 *from, uint32 count)
{
	for (uint32 i = 0; i < count; i++)
	{
		uint64 entry = from[i];
		uint32 place = i;

		for (; place > 0 && to[place - 1] > entry; place--)
			to[place] = to[place - 1];
		to[place] = entry;
	}
}

/*
 * Sorts entries that differ only in the bits from low_bit up to high_bit, and in their rows, which
 * already ascend.
 */
static void
radix_sort(uint64 *entries, uint64 *work, uint32 count, int low_bit, int high_bit)
{
	uint32 ends[1 << MAX_RADIX_BITS];
	int bits = Min(Min(bits_needed(count), MAX_RADIX_BITS), high_bit - low_bit);
	int shift = high_bit - bits;
	uint32 mask = (1U << bits) - 1;
	uint32 total = 0;

	CHECK_FOR_INTERRUPTS();
	memset(ends, 0, (mask + 1) * sizeof(uint32));
	for (uint32 i = 0; i < count; i++)
		ends[(entries[i] >> shift) & mask]++;
	for (uint32 digit = 0; digit <= mask; digit++)
	{
		total += ends[digit];
		ends[digit] = total - ends[digit];
	}
	for (uint32 i = 0; i < count; i++)
		work[ends[(entries[i] >> shift) & mask]++] = entries[i];

	for (uint32 digit = 0, start = 0; digit <= mask && shift > low_bit; start = ends[digit++])
	{
		if (ends[digit] - start > MAX_INSERTION_SORT)
			radix_sort(work + start, entries + start, ends[digit] - start, low_bit, shift);
	}

	/* One pass sorts all the small buckets, since no entry has far to move. */
	insertion_sort(entries, work, count);
}

static inline Column
column_of(const RowSort *sort, Tie tie)
{
	return sort->columns[sort->keys->keys[tie.key].spec.column];
}

static inline void
sort_by_next_key(const RowSort *sort, uint32 start, uint32 count, int key)
{
	if (count > 1)
		sort_tie(sort, (Tie){.start = start, .count = count, .key = key + 1});
}

typedef struct Comparison
{
	SortKey *key;
	Column column;
	uint64 row_mask;
} Comparison;

static inline int
compare_values(const Comparison *comparison, uint64 left, uint64 right)
{
	return sort_key_compare(comparison->key,
							column_value(comparison->column, left & comparison->row_mask),
							column_value(comparison->column, right & comparison->row_mask));
}

#define ST_SORT sort_by_value
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b, comparison) compare_values(comparison, *(a), *(b))
#define ST_COMPARE_ARG_TYPE const Comparison
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* For a tie whose words can tell no more. */
static void
sort_by_comparator(const RowSort *sort, Tie tie)
{
	Comparison comparison = {&sort->keys->keys[tie.key], column_of(sort, tie), sort->row_mask};
	uint64 *entries = sort->entries;
	uint32 limit = tie.start + tie.count;

	sort_by_value(entries + tie.start, tie.count, &comparison);
	for (uint32 start = tie.start, end; start < limit; start = end)
	{
		CHECK_FOR_INTERRUPTS();
		for (end = start + 1; end < limit; end++)
		{
			if (compare_values(&comparison, entries[start], entries[end]) != 0)
				break;
		}
		if (end < limit)
			sort->equal_keys[end] = tie.key;

		/* Quicksort has shuffled the equal rows.  Their entries differ only in the row's number. */
		if (end - start > MAX_INSERTION_SORT)
			radix_sort(entries + start, sort->work + start, end - start, 0, sort->row_bits);
		else
			insertion_sort(entries + start, entries + start, end - start);
		sort_by_next_key(sort, start, end - start, tie.key);
	}
}

/* Moves the tie's NULLs to their end of it and sorts them there.  Returns the rest of the tie. */
static Tie
set_nulls_aside(const RowSort *sort, Tie tie)
{
	const bool *nulls = column_of(sort, tie).nulls;
	bool nulls_first = sort->keys->keys[tie.key].spec.nulls_first;
	uint64 *entries = sort->entries + tie.start;
	uint64 *later = sort->work + tie.start;
	uint32 nfirst = 0;
	uint32 nlater = 0;

	for (uint32 i = 0; i < tie.count; i++)
	{
		if (nulls[entries[i] & sort->row_mask] == nulls_first)
			entries[nfirst++] = entries[i];
		else
			later[nlater++] = entries[i];
	}
	memcpy(entries + nfirst, later, nlater * sizeof(uint64));
	if (nfirst > 0 && nlater > 0)
		sort->equal_keys[tie.start + nfirst] = tie.key;

	sort_by_next_key(sort, tie.start + (nulls_first ? 0 : nfirst), nulls_first ? nfirst : nlater,
					 tie.key);
	tie.start += nulls_first ? nfirst : 0;
	tie.count = nulls_first ? nlater : nfirst;
	return tie;
}

typedef struct WordSpan
{
	uint64 least;
	uint64 greatest;
} WordSpan;

/* Puts the tie's words in the work space. */
static inline WordSpan
load_words(const RowSort *sort, Tie tie)
{
	uint64 *words = sort->work + tie.start;
	WordSpan span = {PG_UINT64_MAX, 0};

	sort_key_words(&sort->keys->keys[tie.key], tie.nth, column_of(sort, tie),
				   sort->entries + tie.start, sort->row_mask, tie.count, words);
	for (uint32 i = 0; i < tie.count; i++)
	{
		span.least = Min(span.least, words[i]);
		span.greatest = Max(span.greatest, words[i]);
	}
	return span;
}

/* Sorts the tie by the words in the work space.  Returns how many of their bits were dropped. */
static inline int
sort_by_words(const RowSort *sort, Tie tie, WordSpan span)
{
	uint64 *entries = sort->entries + tie.start;
	uint64 *words = sort->work + tie.start;
	int row_bits = sort->row_bits;
	uint64 row_mask = sort->row_mask;
	int bits = bits_needed(span.greatest - span.least);
	int dropped = Max(bits + row_bits - 64, 0);
	uint64 previous = 0;
	bool ascending = true;

	for (uint32 i = 0; i < tie.count; i++)
	{
		uint64 entry = (words[i] - span.least) >> dropped << row_bits | (entries[i] & row_mask);

		ascending &= entry >= previous;
		entries[i] = previous = entry;
	}
	if (tie.count <= MAX_INSERTION_SORT)
		insertion_sort(entries, entries, tie.count);
	else if (!ascending)
		radix_sort(entries, words, tie.count, row_bits, row_bits + bits - dropped);
	return dropped;
}

/* Goes on with rows that share a whole word. */
static inline void
break_tie(const RowSort *sort, Tie tie, uint64 word)
{
	const SortKey *key = &sort->keys->keys[tie.key];

	if (word_is_exact(key, tie.nth, word))
		sort_by_next_key(sort, tie.start, tie.count, tie.key);
	else if (++tie.nth < key->nwords)
		sort_tie(sort, tie);
	else
		sort_by_comparator(sort, tie);
}

/* Sets equal_keys[] for all of the tie's rows but the first. */
static void
sort_tie(const RowSort *sort, Tie tie)
{
	const uint64 *entries = sort->entries;
	uint64 null_word;
	WordSpan span;
	int dropped;

	if (tie.key == sort->keys->count)
	{
		for (uint32 i = 1; i < tie.count; i++)
			sort->equal_keys[tie.start + i] = tie.key;
		return;
	}

	CHECK_FOR_INTERRUPTS();
	if (tie.key > 1)
		check_stack_depth();

	span = load_words(sort, tie);
	null_word = sort->keys->keys[tie.key].null_word;
	if (span.least == null_word || span.greatest == null_word)
	{
		tie = set_nulls_aside(sort, tie);
		if (tie.count < 2)
			return;
		span = load_words(sort, tie);
	}
	dropped = sort_by_words(sort, tie, span);

	for (uint32 start = tie.start, limit = start + tie.count, end; start < limit; start = end)
	{
		uint64 offset = entries[start] >> sort->row_bits;
		Tie tied = tie;

		for (end = start + 1; end < limit && entries[end] >> sort->row_bits == offset;)
			end++;
		if (end < limit)
			sort->equal_keys[end] = tie.key;
		if (end - start == 1)
			continue;

		tied.start = start;
		tied.count = end - start;
		if (dropped > 0)
			sort_tie(sort, tied);
		else
			break_tie(sort, tied, span.least + offset);
	}
}

void
sort_rows(SortKeys *keys, const Column *columns, uint32 nrows, uint64 *order, EqualKeys *equal_keys)
{
	RowSort sort = {.keys = keys,
					.columns = columns,
					.entries = order,
					.work = order + nrows,
					.equal_keys = equal_keys,
					.row_bits = bits_needed(nrows)};

	if (nrows == 0)
		return;
	sort.row_mask = (UINT64CONST(1) << sort.row_bits) - 1;
	for (uint32 row = 0; row < nrows; row++)
		order[row] = row;
	equal_keys[0] = 0;
	sort_tie(&sort, (Tie){.count = nrows});
	for (uint32 i = 0; i < nrows; i++)
		order[i] &= sort.row_mask;
}
