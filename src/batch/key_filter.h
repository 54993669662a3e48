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
	uint64 nwords; /* a power of two */
	uint64 max_words;
	uint64 expected_keys;
	int64 min; /* of integer keys */
	int64 max;

	uint64 rows_removed; /* in this process; its owner may reset it */
} KeyFilter;

/* Returns NULL if hashing such a key could raise an error or reveal it. */
extern KeyFilter *key_filter_create(KeyColumn *build_key, KeyColumn *probe_key);

/* The number of keys only sizes the filter; the build side's row count will do. */
extern void key_filter_start(KeyFilter *filter, uint64 expected_keys, Size max_bytes);

/* The selected keys must not be NULL. */
extern void key_filter_add(KeyFilter *filter, Column keys, const Selection *selection);
extern void key_filter_finish(KeyFilter *filter);

/* Frees it and lets every row pass, as is needed before the build side changes. */
extern void key_filter_clear(KeyFilter *filter);

/* Narrows the selection.  The filter must be ready. */
extern void key_filter_select(KeyFilter *filter, Column keys, Selection *selection);

#endif
