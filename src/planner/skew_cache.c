/*
 * skew_cache.c
 *	  Remembers the skew of join keys, which a join search asks about for every pair of inputs.
 */
#include "postgres.h"

#include "planner/skew_cache.h"

/* The keys of a partitionwise join are many, and are not asked about again. */
#define MAX_ENTRIES 256

typedef struct Entry
{
	List *key_exprs;
	KeySkew skew;
} Entry;

/* For one query block.  It lives in the planner's memory, which outlasts GEQO's trials. */
typedef struct SkewCache
{
	PlannerInfo *root;
	List *entries;
	MemoryContextCallback on_reset;
} SkewCache;

static SkewCache *latest;

static void
forget_cache(void *cache)
{
	if (latest == cache)
		latest = NULL;
}

static SkewCache *
cache_of(PlannerInfo *root)
{
	if (latest == NULL || latest->root != root)
	{
		latest = MemoryContextAlloc(root->planner_cxt, sizeof(SkewCache));
		*latest = (SkewCache){.root = root, .on_reset = {.func = forget_cache, .arg = latest}};
		MemoryContextRegisterResetCallback(root->planner_cxt, &latest->on_reset);
	}
	return latest;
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

	caller = MemoryContextSwitchTo(root->planner_cxt);
	entry = palloc(sizeof(Entry));
	entry->key_exprs = copyObject(key_exprs);
	entry->skew = estimate_key_skew(root, key_exprs, declared_skew);
	cache->entries = lappend(cache->entries, entry);
	MemoryContextSwitchTo(caller);
	return entry->skew;
}
