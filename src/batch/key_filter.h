/*
 * key_filter.h
 *	  A summary of one key of a join's build side, by which its probe side drops rows early.
 *
 * A filter may let any row pass, and drops only those whose key is NULL or equals none that was
 * added.  So it must be given every build row before it is finished, but each participant may have
 * its own, or none.
 */
#ifndef SKEWSALT_BATCH_KEY_FILTER_H
#define SKEWSALT_BATCH_KEY_FILTER_H

#include "batch/keys.h"

typedef enum KeyFilterForm
{
	FILTER_BITMAP, /* a bit for each integer in the range; exact */
	FILTER_BLOOM,
} KeyFilterForm;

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

	KeyFilterForm form;
	uint64 *words;
	bool owns_words;
	uint64 nwords; /* a power of two */
	uint64 max_words;
	uint64 expected_keys;
	KeyRange range;

	uint64 rows_removed; /* in this process; its owner may reset it */
} KeyFilter;

/* Returns NULL if hashing such a key could raise an error or reveal it. */
extern KeyFilter *key_filter_create(KeyColumn *build_key, KeyColumn *probe_key);

/* The number of keys only sizes the filter; the build side's row count will do. */
extern void key_filter_start(KeyFilter *filter, uint64 expected_keys, Size max_bytes);

/* Widens a range to hold the selected keys, if the filter's are integers. */
extern void key_filter_measure(const KeyFilter *filter, Column keys, const Selection *selection,
							   KeyRange *range);

/* Filters that were started alike and given the range of all their keys can be ORed together. */
extern void key_filter_set_range(KeyFilter *filter, KeyRange range);

/* Finishes it as such a union.  The words remain the caller's. */
extern void key_filter_borrow(KeyFilter *filter, KeyFilterForm form, KeyRange range, uint64 *words,
							  uint64 nwords);

/* The selected keys must not be NULL. */
extern void key_filter_add(KeyFilter *filter, Column keys, const Selection *selection);
extern void key_filter_finish(KeyFilter *filter);

/* Frees it and lets every row pass, as is needed before the build side changes. */
extern void key_filter_clear(KeyFilter *filter);

/* Narrows the selection.  The filter must be ready. */
extern void key_filter_select(KeyFilter *filter, Column keys, Selection *selection);

#endif
