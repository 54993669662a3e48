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
 *
 * Many small ties are slow, as no branch on their lengths can be predicted.  So an entry that has
 * bits to spare takes the words of the next keys too, where those cost next to nothing.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "sort/sort_keys.h"

#define MAX_INSERTION_SORT 24
#define MAX_RADIX_BITS 11
#define MAX_PACKED_KEYS 4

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

static inline void
insertion_sort(uint64 *entries, uint32 count)
{
	for (uint32 i = 1; i < count; i++)
	{
		uint64 entry = entries[i];
		uint32 place = i;

		for (; place > 0 && entries[place - 1] > entry; place--)
			entries[place] = entries[place - 1];
		entries[place] = entry;
	}
}

/* Copies the entries in the order of that many bits, and otherwise in the order that they have. */
static pg_noinline void
radix_pass(uint64 *to, const uint64 *from, uint32 count, int shift, int bits)
{
	uint32 places[1 << MAX_RADIX_BITS];
	uint32 mask = (1U << bits) - 1;
	uint32 total = 0;

	memset(places, 0, (mask + 1) * sizeof(uint32));
	for (uint32 i = 0; i < count; i++)
		places[(from[i] >> shift) & mask]++;
	for (uint32 digit = 0; digit <= mask; digit++)
	{
		total += places[digit];
		places[digit] = total - places[digit];
	}
	for (uint32 i = 0; i < count; i++)
		to[places[(from[i] >> shift) & mask]++] = from[i];
}

/*
 * Entries that agree from low_bit up must be in order already.  They are sorted by enough of their
 * high bits to leave most of them alone in their buckets, and then each has not far to move.
 */
static void
sort_entries(uint64 *entries, uint64 *work, uint32 count, int low_bit)
{
	uint64 differing = 0;
	bool ascending = true;
	int bits;
	int shift;

	if (count <= MAX_INSERTION_SORT)
	{
		insertion_sort(entries, count);
		return;
	}
	CHECK_FOR_INTERRUPTS();
	for (uint32 i = 1; i < count && ascending; i++)
		ascending = entries[i] > entries[i - 1];
	if (ascending)
		return;
	for (uint32 i = 1; i < count; i++)
		differing |= entries[i] ^ entries[0];

	bits = Min(Min(bits_needed(count) + 3, 2 * MAX_RADIX_BITS), bits_needed(differing) - low_bit);
	shift = bits_needed(differing) - bits;
	if (bits <= MAX_RADIX_BITS)
		radix_pass(entries, memcpy(work, entries, count * sizeof(uint64)), count, shift, bits);
	else
	{
		radix_pass(work, entries, count, shift, bits / 2);
		radix_pass(entries, work, count, shift + bits / 2, bits - bits / 2);
	}
	if (shift == low_bit)
		return;

	for (uint32 start = 0, end; start + MAX_INSERTION_SORT < count; start++)
	{
		for (end = start + MAX_INSERTION_SORT;
			 end < count && (entries[end] ^ entries[start]) >> shift == 0;)
			end++;
		if (end == start + MAX_INSERTION_SORT)
			continue;
		sort_entries(entries + start, work + start, end - start, low_bit);
		start = end - 1;
	}
	insertion_sort(entries, count);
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
		sort_entries(entries + start, sort->work + start, end - start, 0);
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

/* What a tie's entries hold above their rows' numbers. */
typedef struct Packing
{
	int bits;
	int nkeys;
	int widths[MAX_PACKED_KEYS];
	int dropped;   /* of the last word's bits */
	WordSpan span; /* of the last word */
} Packing;

/* Puts the words in the work space into the entries, below those that they have. */
static inline void
pack_words(const RowSort *sort, Tie tie, WordSpan span, Packing *packing)
{
	uint64 *entries = sort->entries + tie.start;
	const uint64 *words = sort->work + tie.start;
	int row_bits = sort->row_bits;
	uint64 row_mask = sort->row_mask;
	uint64 kept = packing->nkeys > 0 ? ~row_mask : 0;
	int width = Min(bits_needed(span.greatest - span.least), 64 - row_bits - packing->bits);
	int dropped = bits_needed(span.greatest - span.least) - width;

	for (uint32 i = 0; i < tie.count; i++)
		entries[i] = (entries[i] & kept) << width | (words[i] - span.least) >> dropped << row_bits |
					 (entries[i] & row_mask);
	packing->widths[packing->nkeys++] = width;
	packing->bits += width;
	packing->dropped = dropped;
	packing->span = span;
}

static inline bool
may_have_nulls(const RowSort *sort, Tie tie, WordSpan span)
{
	uint64 null_word = sort->keys->keys[tie.key].null_word;

	return span.least == null_word || span.greatest == null_word;
}

/* Returns the tie at the last key that it packed. */
static inline Tie
pack_later_keys(const RowSort *sort, Tie tie, Packing *packing)
{
	while (tie.count > MAX_INSERTION_SORT && tie.key + 1 < sort->keys->count &&
		   packing->nkeys < MAX_PACKED_KEYS && packing->bits + sort->row_bits < 64 &&
		   key_is_one_word(&sort->keys->keys[tie.key]) &&
		   key_is_one_word(&sort->keys->keys[tie.key + 1]))
	{
		Tie next = {.start = tie.start, .count = tie.count, .key = tie.key + 1};
		WordSpan span = load_words(sort, next);

		if (may_have_nulls(sort, next, span))
			break;
		pack_words(sort, next, span, packing);
		tie = next;
	}
	return tie;
}

/* Counts the packed words that each sorted entry shares with the one before, as equal keys. */
static inline void
count_equal_words(const RowSort *sort, Tie tie, const Packing *packing)
{
	const uint64 *entries = sort->entries + tie.start;
	EqualKeys *equal_keys = sort->equal_keys + tie.start;
	int shift = sort->row_bits + packing->bits;

	for (int k = 0; k < packing->nkeys; k++)
	{
		shift -= packing->widths[k];
		for (uint32 i = 1; i < tie.count; i++)
			equal_keys[i] = (k == 0 ? tie.key : equal_keys[i]) +
							(shift == 64 || (entries[i] ^ entries[i - 1]) >> shift == 0);
	}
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
	const EqualKeys *equal_keys = sort->equal_keys;
	Packing packing = {0};
	WordSpan span;
	Tie last;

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
	if (may_have_nulls(sort, tie, span))
	{
		tie = set_nulls_aside(sort, tie);
		if (tie.count < 2)
			return;
		span = load_words(sort, tie);
	}
	pack_words(sort, tie, span, &packing);
	last = pack_later_keys(sort, tie, &packing);
	sort_entries(sort->entries + tie.start, sort->work + tie.start, tie.count, sort->row_bits);
	count_equal_words(sort, tie, &packing);
	if (last.key + 1 == sort->keys->count && packing.dropped == 0 &&
		key_is_one_word(&sort->keys->keys[last.key]))
		return;

	for (uint32 start = tie.start, limit = start + tie.count, end; start < limit; start = end)
	{
		for (end = start + 1; end < limit && equal_keys[end] > last.key;)
			end++;
		if (end - start == 1)
			continue;

		last.start = start;
		last.count = end - start;
		if (packing.dropped > 0)
			sort_tie(sort, last);
		else
		{
			uint64 mask = (UINT64CONST(1) << packing.widths[packing.nkeys - 1]) - 1;

			break_tie(sort, last,
					  packing.span.least + (sort->entries[start] >> sort->row_bits & mask));
		}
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
