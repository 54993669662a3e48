/*
 * marks.h
 *	  Match bits: one for each row of a run, set once the row has matched.
 */
#ifndef SKEWSALT_JOIN_MARKS_H
#define SKEWSALT_JOIN_MARKS_H

#include "port/atomics.h"

typedef struct Marks
{
	pg_atomic_uint64 *words; /* NULL if no row can have matched */
	uint64 first;			 /* the bit of row zero */
	bool shared;			 /* another participant may be setting them too */
} Marks;

static inline Size
marks_size(uint64 nrows)
{
	return (nrows / 64 + 1) * sizeof(pg_atomic_uint64);
}

static inline Marks
marks_after(Marks marks, uint64 nrows)
{
	marks.first += nrows;
	return marks;
}

static inline bool
is_marked(Marks marks, uint64 row)
{
	uint64 bit = marks.first + row;

	return marks.words && (pg_atomic_read_u64(&marks.words[bit / 64]) >> (bit % 64) & 1);
}

/* True for the one caller, in the whole team, that marks this row first. */
static inline bool
set_mark(Marks marks, uint64 row)
{
	uint64 bit = marks.first + row;
	uint64 mask = UINT64CONST(1) << (bit % 64);
	pg_atomic_uint64 *word = &marks.words[bit / 64];
	uint64 before = pg_atomic_read_u64(word);

	if (!marks.shared)
		pg_atomic_write_u64(word, before | mask);
	else if ((before & mask) == 0)
		before = pg_atomic_fetch_or_u64(word, mask);
	return (before & mask) == 0;
}

static inline bool
all_marked(Marks marks, uint64 nrows)
{
	uint64 row = 0;

	while (row < nrows && is_marked(marks, row))
	{
		uint64 bit = marks.first + row;

		row += pg_atomic_read_u64(&marks.words[bit / 64]) == PG_UINT64_MAX ? 64 - bit % 64 : 1;
	}
	return row >= nrows;
}

#endif
