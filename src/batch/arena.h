/*
 * arena.h
 *	  Dense storage for values that are all freed together.
 *
 * palloc would double the size of a short key, and bump contexts arrive only in PostgreSQL 17.
 */
#ifndef SKEWSALT_BATCH_ARENA_H
#define SKEWSALT_BATCH_ARENA_H

#include "batch/batch.h"

typedef struct Arena
{
	MemoryContext context;
	char *next;
	char *end;
	Size used;

	/* A very large value's memory outlives one reset, or the kernel would clear it for each row. */
	char *spare;
	Size spare_size;
	bool spare_taken;

	/* Set by an owner that can discard a batch's results and try again with fewer rows. */
	bool may_overflow;
	bool overflowed;
} Arena;

extern Arena *arena_create(void);
extern void arena_reset(Arena *arena);
extern void *arena_alloc(Arena *arena, Size size, Size alignment);

/* Copies any non-null Datum in the form that a batch requires. */
extern Datum arena_copy(Arena *arena, Datum value, ColumnType type);

/* The same for a value that the other arena may hold.  It stays readable, wherever it now lies. */
extern Datum arena_take(Arena *arena, Arena *other, Datum value, ColumnType type);

/* Whether it holds far more than one batch's values should take. */
static inline bool
arena_is_full(const Arena *arena)
{
	return arena->used > 2 * BATCH_VALUE_BYTES;
}

/* If true, the caller may stop computing and leave NULLs, because the owner will discard them. */
static inline bool
arena_overflows(Arena *arena)
{
	arena->overflowed |= arena->may_overflow && arena_is_full(arena);
	return arena->overflowed;
}

#endif
