/*
 * units.h
 *	  Turns the pieces of a SaltedWindow's input into slabs, and shares them among the team.
 */
#ifndef SKEWSALT_WINDOW_UNITS_H
#define SKEWSALT_WINDOW_UNITS_H

#include "batch/group_table.h"
#include "sort/range_split.h"
#include "window/function.h"

typedef struct Units Units;

/* The sorted rows that are wanted: from the first up to, but not including, the end. */
typedef struct PageRows
{
	uint64 first;
	uint64 end;
} PageRows;

/* It calls team_object(). */
extern Units *units_create(const WindowPlan *plan, Exchange *input, SortKeys *keys,
						   GroupShape partition, RangeSplit *split, Sorter *sorter,
						   WindowFunction *functions, PageRows page);

/* Two phases, after the split's.  All take part in the first, and one does the second. */
extern void units_sort_ranges(Units *units);
extern void units_link(Units *units);

/* This participant's next slab, with the functions started on it; NULL at the end. */
extern const Slab *units_next_slab(Units *units);

#endif
