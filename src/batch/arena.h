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
} Arena;

extern Arena *arena_create(void);
extern void arena_reset(Arena *arena);
extern void *arena_alloc(Arena *arena, Size size, Size alignment);

/* Copies any non-null Datum in the form that a batch requires. */
extern Datum arena_copy(Arena *arena, Datum value, ColumnType type);

#endif
