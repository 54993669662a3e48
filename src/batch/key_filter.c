/*
 * key_filter.c
 *	  A summary of one key of a join's build side, by which its probe side drops rows early.
 *
 * Integer keys start as a bitmap, which wraps around so that it can grow at either end.  If their
 * range outgrows it, it becomes a Bloom filter behind a test of the range.  Other keys have only
 * the Bloom filter.  All of a key's bits lie in one word, so a test costs one cache miss at most.
 * Core's Bloom filter takes a megabyte at least, and a cache miss for each bit.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "batch/key_filter.h"

/* With three bits set for each key, about one absent key in a hundred passes. */
#define BLOOM_KEYS_PER_WORD 4

/* A bitmap may be this many times the size of the Bloom filter, or this many words in any case. */
#define BITMAP_ALLOWANCE 8
#define SMALL_BITMAP_WORDS 32768

#define GOLDEN_RATIO UINT64CONST(0x9E3779B97F4A7C15)

KeyFilter *
key_filter_create(KeyColumn *build_key, KeyColumn *probe_key)
{
	KeyFilter *filter;

	if (probe_key->kind == KEY_GENERAL)
		return NULL;

	filter = palloc0(sizeof(KeyFilter));
	filter->build_key = build_key;
	filter->probe_key = probe_key;
	filter->is_leakproof = get_func_leakproof(probe_key->equal.fn_oid);
	filter->context = CurrentMemoryContext;
	return filter;
}

static inline bool
has_integer_keys(const KeyFilter *filter)
{
	return filter->probe_key->kind == KEY_WORD;
}

static uint64
bloom_words(const KeyFilter *filter)
{
	return Min(pg_nextpower2_64(filter->expected_keys / BLOOM_KEYS_PER_WORD + 1),
			   filter->max_words);
}

static void
allocate(KeyFilter *filter, KeyFilterForm form, uint64 nwords)
{
	filter->form = form;
	filter->nwords = nwords;
	filter->words = MemoryContextAllocZero(filter->context, nwords * sizeof(uint64));
	filter->owns_words = true;
}

void
key_filter_clear(KeyFilter *filter)
{
	if (filter->owns_words)
		pfree(filter->words);
	filter->owns_words = false;
	filter->ready = false;
}

void
key_filter_start(KeyFilter *filter, uint64 expected_keys, Size max_bytes)
{
	key_filter_clear(filter);
	filter->expected_keys = expected_keys;
	filter->max_words = pg_prevpower2_64(Max(Min(max_bytes, MaxAllocSize) / sizeof(uint64), 1));
	filter->range = EMPTY_KEY_RANGE;
	if (has_integer_keys(filter))
		allocate(filter, FILTER_BITMAP, 1);
	else
		allocate(filter, FILTER_BLOOM, bloom_words(filter));
}

static inline uint64
mix(uint64 key)
{
	uint128 product = (uint128) (key ^ GOLDEN_RATIO) * GOLDEN_RATIO;

	return ((uint64) product ^ (uint64) (product >> 64)) * GOLDEN_RATIO;
}

static inline uint64 *
bloom_word(uint64 *words, uint64 nwords, uint64 hash)
{
	return &words[hash >> 16 & (nwords - 1)];
}

static inline uint64
bloom_bits(uint64 hash)
{
	return UINT64CONST(1) << (hash >> 58) | UINT64CONST(1) << (hash >> 52 & 63) |
		   UINT64CONST(1) << (hash >> 46 & 63);
}

static inline void
bloom_add(KeyFilter *filter, uint64 key)
{
	uint64 hash = mix(key);

	*bloom_word(filter->words, filter->nwords, hash) |= bloom_bits(hash);
}

/* Moves the keys so far to a bitmap of that many words, or to a Bloom filter if it is too large. */
static void
outgrow_bitmap(KeyFilter *filter, uint64 words_needed)
{
	uint64 limit = Max(bloom_words(filter) * BITMAP_ALLOWANCE, SMALL_BITMAP_WORDS);
	uint64 *old_words = filter->words;
	uint64 old_mask = filter->nwords - 1;

	if (words_needed <= Min(limit, filter->max_words))
		allocate(filter, FILTER_BITMAP, pg_nextpower2_64(words_needed));
	else
		allocate(filter, FILTER_BLOOM, bloom_words(filter));

	for (int64 word = filter->range.min >> 6; word <= filter->range.max >> 6; word++)
	{
		uint64 bits = old_words[word & old_mask];

		if (filter->form == FILTER_BITMAP)
			filter->words[word & (filter->nwords - 1)] = bits;
		for (; filter->form == FILTER_BLOOM && bits != 0; bits &= bits - 1)
			bloom_add(filter, (uint64) word << 6 | pg_rightmost_one_pos64(bits));
	}
	pfree(old_words);
}

void
key_filter_measure(const KeyFilter *filter, Column keys, const Selection *selection,
				   KeyRange *range)
{
	KeyRange wider = *range;

	if (!has_integer_keys(filter))
		return;
	for (int i = 0; i < selection->count; i++)
	{
		wider.min = Min(wider.min, (int64) keys.values[selection->rows[i]]);
		wider.max = Max(wider.max, (int64) keys.values[selection->rows[i]]);
	}
	*range = wider;
}

void
key_filter_set_range(KeyFilter *filter, KeyRange range)
{
	uint64 words_needed = (range.max >> 6) - (range.min >> 6) + 1;

	if (filter->form == FILTER_BITMAP && words_needed > filter->nwords)
		outgrow_bitmap(filter, words_needed);
	filter->range = range;
}

static void
add_integers(KeyFilter *filter, Column keys, const Selection *selection)
{
	KeyRange range = filter->range;

	key_filter_measure(filter, keys, selection, &range);
	key_filter_set_range(filter, range);
	for (int i = 0; i < selection->count; i++)
	{
		uint64 key = keys.values[selection->rows[i]];

		if (filter->form == FILTER_BITMAP)
			filter->words[key >> 6 & (filter->nwords - 1)] |= UINT64CONST(1) << (key & 63);
		else
			bloom_add(filter, key);
	}
}

void
key_filter_add(KeyFilter *filter, Column keys, const Selection *selection)
{
	uint32 hashes[BATCH_ROWS];

	if (selection->count == 0)
		return;
	if (has_integer_keys(filter))
	{
		add_integers(filter, keys, selection);
		return;
	}

	keys_hash(filter->build_key, 1, &keys, selection, hashes);
	for (int i = 0; i < selection->count; i++)
		bloom_add(filter, hashes[selection->rows[i]]);
}

void
key_filter_finish(KeyFilter *filter)
{
	filter->ready = true;
}

void
key_filter_borrow(KeyFilter *filter, KeyFilterForm form, KeyRange range, uint64 *words,
				  uint64 nwords)
{
	key_filter_clear(filter);
	filter->form = form;
	filter->range = range;
	filter->words = words;
	filter->nwords = nwords;
	filter->ready = true;
}

/* The callers pass constants, so that each form gets a loop without branches. */
static pg_attribute_always_inline void
select_keys(const KeyFilter *filter, KeyFilterForm form, Column keys, const uint32 *hashes,
			Selection *selection)
{
	uint64 *words = filter->words;
	uint64 nwords = filter->nwords;
	int64 min = filter->range.min;
	int64 max = filter->range.max;
	int total = selection->count;
	int count = 0;

	for (int i = 0; i < total; i++)
	{
		RowIndex row = selection->rows[i];
		uint64 key = hashes ? hashes[row] : keys.values[row];
		bool passes = !keys.nulls[row];

		if (hashes == NULL)
			passes &= ((int64) key >= min) & ((int64) key <= max);
		if (form == FILTER_BITMAP)
			passes &= words[key >> 6 & (nwords - 1)] >> (key & 63) & 1;
		else
		{
			uint64 hash = mix(key);

			passes &= (~*bloom_word(words, nwords, hash) & bloom_bits(hash)) == 0;
		}
		selection->rows[count] = row;
		count += passes;
	}
	selection->count = count;
}

void
key_filter_select(KeyFilter *filter, Column keys, Selection *selection)
{
	uint32 hashes[BATCH_ROWS];
	int total = selection->count;

	Assert(filter->ready);
	if (filter->select)
		filter->select(filter, keys, selection);
	else if (filter->form == FILTER_BITMAP)
		select_keys(filter, FILTER_BITMAP, keys, NULL, selection);
	else if (has_integer_keys(filter))
		select_keys(filter, FILTER_BLOOM, keys, NULL, selection);
	else
	{
		keys_hash(filter->probe_key, 1, &keys, selection, hashes);
		select_keys(filter, FILTER_BLOOM, keys, hashes, selection);
	}
	filter->rows_removed += total - selection->count;
}
