/*
 * skew_cache.c
 *	  Remembers the skew of join keys, which a join search asks about for every pair of inputs.
 */
#include "postgres.h"

#include "planner/context/statement.h"
#include "planner/estimate/estimates.h"

/* The keys of a partitionwise join are many, and are not asked about again. */
#define MAX_ENTRIES 256

typedef struct Entry
{
	List *key_exprs;
	KeySkew skew;
} Entry;

/* Only the latest query block's keys are kept, as no join search interrupts another. */
typedef struct SkewCache
{
	PlannerInfo *root;
	List *entries;
} SkewCache;

static SkewCache *
cache_of(PlannerInfo *root)
{
	static char key;
	SkewCache *cache = form_state(&key, sizeof(SkewCache));

	if (cache->root != root)
		*cache = (SkewCache){.root = root};
	return cache;
}

KeySkew
cached_key_skew(PlannerInfo *root, List *key_exprs, List *declared_skew)
{
	SkewCache *cache = cache_of(root);
	MemoryContext caller;
	Entry *entry;
	ListCell *cell;

	foreach(cell, cache->entries)
	{
		entry = lfirst(cell);
		if (equal(entry->key_exprs, key_exprs))
			return entry->skew;
	}
	if (list_length(cache->entries) == MAX_ENTRIES)
		return estimate_key_skew(root, key_exprs, declared_skew);

	/* GEQO frees the current context after each trial. */
	caller = MemoryContextSwitchTo(root->planner_cxt);
	entry = palloc(sizeof(Entry));
	entry->key_exprs = copyObject(key_exprs);
	entry->skew = estimate_key_skew(root, key_exprs, declared_skew);
	cache->entries = lappend(cache->entries, entry);
	MemoryContextSwitchTo(caller);
	return entry->skew;
}
