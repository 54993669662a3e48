/*
 * key_filter.c
 *	  A summary of one key of a join's build side, by which its probe side drops rows early.
 *
 * Integer keys get a bitmap if their range is short enough, and otherwise a Bloom filter behind a
 * test of the range.  Other keys have only the Bloom filter.
 * All of a key's bits lie in one word, so a test costs one cache miss at most.
 * Core's Bloom filter takes a megabyte at least, and a cache miss for each bit.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"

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

void
key_filter_clear(KeyFilter *filter)
{
	if (filter->owns_words)
		pfree(filter->words);
	filter->owns_words = false;
	filter->ready = false;
}

void
key_filter_start(KeyFilter *filter, uint64 nkeys, KeyRange range, Size max_bytes, uint64 *words)
{
	uint64 max_words = Max(Min(max_bytes, MaxAllocSize) / sizeof(uint64), 2);
	uint64 bloom_words =
		Min(pg_nextpower2_64(nkeys / BLOOM_KEYS_PER_WORD + 1), pg_prevpower2_64(max_words));

	/* The bit after the range stays clear, for the keys that lie outside. */
	uint64 bitmap_words = ((uint64) range.max - (uint64) range.min) / 64 + 2;

	key_filter_clear(filter);
	filter->range = range;
	filter->is_bitmap =
		has_integer_keys(filter) &&
		bitmap_words <= Min(Max(bloom_words * BITMAP_ALLOWANCE, SMALL_BITMAP_WORDS), max_words);
	filter->nwords = filter->is_bitmap ? bitmap_words : bloom_words;
	filter->words =
		words ? words : MemoryContextAllocZero(filter->context, filter->nwords * sizeof(uint64));
	filter->owns_words = words == NULL;
	filter->ready = true;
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

void
key_range_widen(KeyRange *range, Column keys, const Selection *selection)
{
	KeyRange wider = *range;

	foreach_selected(row, selection)
	{
		int64 key = (int64) keys.values[row];

		if (unlikely(key < wider.min || key > wider.max) && !keys.nulls[row])
			wider = (KeyRange){Min(wider.min, key), Max(wider.max, key)};
	}
	*range = wider;
}

void
key_filter_add(KeyFilter *filter, Column keys, const Selection *selection)
{
	bool is_hashed = !has_integer_keys(filter);
	uint32 hashes[BATCH_ROWS];

	if (is_hashed)
		keys_hash(filter->build_key, 1, &keys, selection, hashes);
	foreach_selected(row, selection)
	{
		uint64 key = is_hashed ? hashes[row] : keys.values[row];
		uint64 offset = key - filter->range.min;

		Assert(is_hashed || offset <= (uint64) filter->range.max - filter->range.min);
		if (filter->is_bitmap)
			filter->words[offset / 64] |= UINT64CONST(1) << offset % 64;
		else
			*bloom_word(filter->words, filter->nwords, mix(key)) |= bloom_bits(mix(key));
	}
}

/* The callers pass constants, so that each form gets a loop without branches. */
static pg_attribute_always_inline void
select_keys(const KeyFilter *filter, bool is_bitmap, Column keys, const uint32 *hashes,
			Selection *selection)
{
	uint64 *words = filter->words;
	uint64 nwords = filter->nwords;
	uint64 min = filter->range.min;
	uint64 span = filter->range.max - min;
	int total = selection->count;
	Size count = 0;

	UNROLLED
	for (int i = 0; i < total; i++)
	{
		RowIndex row = selection->rows[i];
		uint64 key = hashes ? hashes[row] : keys.values[row];
		uint64 bit = Min((key - min) | -(uint64) keys.nulls[row], span + 1);
		bool passes;

		if (is_bitmap)
			passes = words[bit / 64] >> bit % 64 & 1;
		else
			passes = (!keys.nulls[row]) & (hashes || key - min <= span) &
					 ((~*bloom_word(words, nwords, mix(key)) & bloom_bits(mix(key))) == 0);
		selection->rows[count] = row;
		count += passes;
	}
	selection->count = (int) count;
}

void
key_filter_select(KeyFilter *filter, Column keys, Selection *selection)
{
	uint32 hashes[BATCH_ROWS];
	int total = selection->count;

	Assert(filter->ready);
	if (filter->select)
		filter->select(filter, keys, selection);
	else if (filter->is_bitmap)
		select_keys(filter, true, keys, NULL, selection);
	else if (has_integer_keys(filter))
		select_keys(filter, false, keys, NULL, selection);
	else
	{
		keys_hash(filter->probe_key, 1, &keys, selection, hashes);
		select_keys(filter, false, keys, hashes, selection);
	}
	filter->rows_removed += total - selection->count;
}
