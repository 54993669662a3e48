/*
 * answer_cache.c
 *	  Remembers a subquery's rows for the values of its parameters.
 *
 * Keys are compared by their bytes, since a subquery can tell equal values apart, such as 1.0 and
 * 1.00.  That also serves types that have no equality.
 *
 * A hot key's answer is both the dearest and the most wanted, so a full cache evicts the answers
 * that save the least time for their size, whatever their age.  If it has saved less time than it
 * took, it is dropped instead, and tried again later.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "nodes/primnodes.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "subquery/answer_cache.h"

/* About what it costs to store an answer, and for a subquery to make a row after its first. */
#define STORE_COST (7 * cpu_tuple_cost)
#define ROW_COST (3 * cpu_tuple_cost)

/* A dropped cache stays away until the subquery has spent this many times what was wasted. */
#define PAUSE_FACTOR 50

/* One key with its answer may take this share of the memory. */
#define LARGEST_SHARE 4

typedef struct Entry
{
	Answer answer;
	float cost;	 /* that a hit saves */
	uint32 hits; /* halved at each eviction */
	uint32 key_size;
	const char *key; /* the key's bytes and then the rows follow the struct */
} Entry;

typedef struct Bucket
{
	Entry *entry;
	uint32 hash;
	char status;
} Bucket;

#define SH_PREFIX entries
#define SH_ELEMENT_TYPE Bucket
#define SH_KEY_TYPE Entry *
#define SH_KEY entry
#define SH_HASH_KEY(table, e) hash_bytes((const unsigned char *) (e)->key, (int) (e)->key_size)
#define SH_EQUAL(table, a, b)                                                                      \
	((a)->key_size == (b)->key_size && memcmp((a)->key, (b)->key, (a)->key_size) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, bucket) ((bucket)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct KeyParam
{
	int id;
	int16 length;
	bool by_value;
} KeyParam;

struct AnswerCache
{
	KeyParam *keys;
	int nkeys;
	Size memory_limit;
	MemoryContext context;
	entries_hash *table;
	Size entry_bytes;

	/* The entry in the making: its key, and then its rows. */
	Entry next;
	StringInfoData bytes;
	bool has_key;
	bool recording;

	/* Since the last eviction. */
	Cost saved;
	uint64 stored;

	Cost pause_cost;
	CacheCounters counters;
};

AnswerCache *
answer_cache_create(List *keys, Size memory_limit)
{
	AnswerCache *cache = palloc0(sizeof(AnswerCache));

	cache->keys = palloc(list_length(keys) * sizeof(KeyParam));
	foreach_ptr(Param, param, keys)
	{
		KeyParam *key = &cache->keys[cache->nkeys++];

		key->id = param->paramid;
		get_typlenbyval(param->paramtype, &key->length, &key->by_value);
	}
	cache->memory_limit = memory_limit;
	cache->context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt answers", ALLOCSET_START_SMALL_SIZES);
	initStringInfo(&cache->bytes);
	answer_cache_clear(cache);
	return cache;
}

void
answer_cache_clear(AnswerCache *cache)
{
	MemoryContextReset(cache->context);
	cache->table = entries_create(cache->context, 8, NULL);
	cache->entry_bytes = 0;
	cache->recording = false;
}

const CacheCounters *
answer_cache_counters(const AnswerCache *cache)
{
	return &cache->counters;
}

static bool
would_be_too_large(const AnswerCache *cache, Size more_bytes)
{
	return cache->bytes.len + more_bytes > Min(cache->memory_limit, MaxAllocSize) / LARGEST_SHARE;
}

static void
pad_bytes(StringInfo bytes)
{
	appendStringInfoSpaces(bytes, (int) MAXALIGN(bytes->len) - bytes->len);
}

static bool
serialize_key(AnswerCache *cache, const ParamExecData *params)
{
	resetStringInfo(&cache->bytes);
	for (int i = 0; i < cache->nkeys; i++)
	{
		const KeyParam *key = &cache->keys[i];
		const ParamExecData *param = &params[key->id];
		Size size = datumEstimateSpace(param->value, param->isnull, key->by_value, key->length);
		char *end;

		if (would_be_too_large(cache, size))
			return false;
		enlargeStringInfo(&cache->bytes, (int) size);
		end = cache->bytes.data + cache->bytes.len;
		datumSerialize(param->value, param->isnull, key->by_value, key->length, &end);
		cache->bytes.len += (int) size;
	}
	cache->next = (Entry){.key = cache->bytes.data, .key_size = cache->bytes.len};
	return true;
}

const Answer *
answer_cache_find(AnswerCache *cache, const ParamExecData *params)
{
	Bucket *bucket;

	cache->recording = false;
	cache->has_key = cache->pause_cost <= 0 && serialize_key(cache, params);
	bucket = cache->has_key ? entries_lookup(cache->table, &cache->next) : NULL;
	if (bucket == NULL)
		return NULL;

	bucket->entry->hits++;
	cache->saved += bucket->entry->cost;
	return &bucket->entry->answer;
}

void
answer_cache_begin(AnswerCache *cache, Cost cost)
{
	if (cache->pause_cost > 0)
		cache->pause_cost -= cost;
	cache->recording = cache->has_key;
	if (cache->recording)
	{
		cache->next.cost = (float) cost;
		pad_bytes(&cache->bytes);
	}
}

void
answer_cache_add_row(AnswerCache *cache, TupleTableSlot *slot)
{
	MinimalTuple row;
	bool is_copy;

	if (!cache->recording)
		return;

	row = ExecFetchSlotMinimalTuple(slot, &is_copy);
	cache->recording = !would_be_too_large(cache, row->t_len);
	if (cache->recording)
	{
		if (cache->bytes.len > MAXALIGN(cache->next.key_size))
			cache->next.cost += (float) ROW_COST;
		appendBinaryStringInfo(&cache->bytes, (char *) row, (int) row->t_len);
		pad_bytes(&cache->bytes);
	}
	if (is_copy)
		pfree(row);
}

static Size
memory_used(const AnswerCache *cache)
{
	return cache->entry_bytes + cache->table->size * sizeof(Bucket);
}

static void
free_entry(AnswerCache *cache, Entry *entry)
{
	cache->entry_bytes -= GetMemoryChunkSpace(entry);
	pfree(entry);
}

static double
worth(const Entry *entry)
{
	return entry->cost * (1.0 + entry->hits) / (double) (sizeof(Entry) + entry->answer.rows_size);
}

/* Evicts the entries that are worth no more than the average, and so at least one. */
static void
evict_cheapest(AnswerCache *cache)
{
	const double rounding_margin = 1.001;
	entries_iterator iterator;
	double threshold = 0;
	Bucket *bucket;

	entries_start_iterate(cache->table, &iterator);
	while ((bucket = entries_iterate(cache->table, &iterator)) != NULL)
		threshold += worth(bucket->entry) * rounding_margin / cache->table->members;

	entries_start_iterate(cache->table, &iterator);
	while ((bucket = entries_iterate(cache->table, &iterator)) != NULL)
	{
		Entry *entry = bucket->entry;

		if (worth(entry) > threshold)
			entry->hits /= 2;
		else
		{
			entries_delete_item(cache->table, bucket);
			free_entry(cache, entry);
			cache->counters.evictions++;
		}
	}
}

static void
make_room(AnswerCache *cache)
{
	Cost spent = (double) cache->stored * STORE_COST;
	Size target = cache->entry_bytes / 4 * 3;

	if (cache->saved < spent)
	{
		answer_cache_clear(cache);
		cache->pause_cost = PAUSE_FACTOR * spent;
		cache->counters.drops++;
	}
	while (cache->entry_bytes > target)
		evict_cheapest(cache);
	cache->saved = 0;
	cache->stored = 0;
}

void
answer_cache_end(AnswerCache *cache, bool complete)
{
	Size rows_offset = MAXALIGN(cache->next.key_size);
	Entry *entry;
	char *bytes;
	Bucket *bucket;
	bool found;

	if (!cache->recording)
		return;
	cache->recording = false;

	entry = MemoryContextAlloc(cache->context, MAXALIGN(sizeof(Entry)) + cache->bytes.len);
	bytes = memcpy((char *) entry + MAXALIGN(sizeof(Entry)), cache->bytes.data, cache->bytes.len);
	*entry = cache->next;
	entry->key = bytes;
	entry->answer = (Answer){bytes + rows_offset, cache->bytes.len - rows_offset, complete};

	bucket = entries_insert(cache->table, entry, &found);
	if (found)
		free_entry(cache, bucket->entry);
	bucket->entry = entry;
	cache->entry_bytes += GetMemoryChunkSpace(entry);
	cache->stored++;

	cache->counters.peak_memory = Max(cache->counters.peak_memory, memory_used(cache));
	if (memory_used(cache) > cache->memory_limit)
		make_room(cache);
}
