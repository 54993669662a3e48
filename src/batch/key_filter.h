/*
 * key_filter.h
 *	  A summary of one key of a join's build side, by which its probe side drops rows early.
 *
 * A filter may let any row pass, and drops only those whose key is NULL or equals none that was
 * added.  So it must be given every build row before it is used, but each participant may have
 * its own, or none.
 */
#ifndef SKEWSALT_BATCH_KEY_FILTER_H
#define SKEWSALT_BATCH_KEY_FILTER_H

#include "batch/keys.h"

/* Of integer keys. */
typedef struct KeyRange
{
	int64 min;
	int64 max;
} KeyRange;

#define EMPTY_KEY_RANGE ((KeyRange){PG_INT64_MAX, PG_INT64_MIN})

typedef struct KeyFilter
{
	KeyColumn *build_key;
	KeyColumn *probe_key;
	struct KeySource *source; /* of the exact keys, or NULL */
	MemoryContext context;
	bool is_leakproof; /* its equality is, so it may see rows that row security hides */
	bool ready;		   /* if not, every row passes */

	/* If set, it stands in for all that follows, and may pass NULLs.  See sort/top_rows.h. */
	void (*select)(struct KeyFilter *filter, Column keys, Selection *selection);

	bool is_bitmap; /* with a bit for each integer in the range, and so exact */
	uint64 *words;
	bool owns_words;
	uint64 nwords;
	KeyRange range;

	uint64 rows_removed; /* in this process; its owner may reset it */
} KeyFilter;

/* Returns NULL if hashing such a key could raise an error or reveal it. */
extern KeyFilter *key_filter_create(KeyColumn *build_key, KeyColumn *probe_key);

extern void key_range_widen(KeyRange *range, Column keys, const Selection *selection);

/*
 * The number of keys only sizes the filter, but the range must hold all that are integers.  Filters
 * that were started alike can be ORed together, and one may be given such a union as its words.
 */
extern void key_filter_start(KeyFilter *filter, uint64 nkeys, KeyRange range, Size max_bytes,
							 uint64 *words);

/* The selected keys must not be NULL. */
extern void key_filter_add(KeyFilter *filter, Column keys, const Selection *selection);

/* Frees it and lets every row pass, as is needed before the build side changes. */
extern void key_filter_clear(KeyFilter *filter);

/* Narrows the selection.  The filter must be ready. */
extern void key_filter_select(KeyFilter *filter, Column keys, Selection *selection);

#endif
