/*
 * metered_sort.h
 *	  Runs a sort, and records its memory and its temporary file for EXPLAIN ANALYZE.
 */
#ifndef SKEWSALT_RUNTIME_METERED_SORT_H
#define SKEWSALT_RUNTIME_METERED_SORT_H

#include "runtime/counters.h"
#include "sort/sorter.h"

static inline void
metered_sort(Sorter *sorter, Meter *meter)
{
	/* A sort on disk has its peak before it starts, and one in memory after it ends. */
	meter_note_memory(meter);
	meter->own->spilled_bytes += sorter_sort(sorter);
	meter_note_memory(meter);
}

#endif
