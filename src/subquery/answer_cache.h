/*
 * answer_cache.h
 *	  Remembers a subquery's rows for the values of its parameters.
 */
#ifndef SKEWSALT_SUBQUERY_ANSWER_CACHE_H
#define SKEWSALT_SUBQUERY_ANSWER_CACHE_H

#include "executor/tuptable.h"
#include "nodes/params.h"

/* The rows lie one after another, each at an aligned offset. */
typedef struct Answer
{
	char *rows;
	uint32 rows_size;
	bool complete; /* otherwise its reader stopped before the end */
} Answer;

typedef struct CacheCounters
{
	uint64 evictions;
	uint64 drops; /* times that the cache was given up for a while */
	Size peak_memory;
} CacheCounters;

typedef struct AnswerCache AnswerCache;

/* keys is a list of Params. */
extern AnswerCache *answer_cache_create(List *keys, Size memory_limit);
extern void answer_cache_clear(AnswerCache *cache);
extern const CacheCounters *answer_cache_counters(const AnswerCache *cache);

/* The answer for the keys' current values, or NULL.  It lasts until another is recorded. */
extern const Answer *answer_cache_find(AnswerCache *cache, const ParamExecData *params);

/*
 * These record a new answer for the values that were last looked for, given what its first row
 * cost.  The cache may decline.  An answer that is begun and never ended is forgotten.
 */
extern void answer_cache_begin(AnswerCache *cache, Cost cost);
extern void answer_cache_add_row(AnswerCache *cache, TupleTableSlot *slot);
extern void answer_cache_end(AnswerCache *cache, bool complete);

#endif
