/*
 * merge_sorter.h
 *	  Sorts rows that one participant must read in order, however many they are.
 *
 * It is used as a Sorter is, but stays fast when the rows outgrow its memory.
 */
#ifndef SKEWSALT_SORT_MERGE_SORTER_H
#define SKEWSALT_SORT_MERGE_SORTER_H

#include "access/tupdesc.h"

#include "runtime/counters.h"
#include "sort/sort_keys.h"

typedef struct MergeSorter MergeSorter;

extern MergeSorter *merge_sorter_create(TupleDesc row_type, SortKeys *keys, Size memory,
										Meter *meter);
extern void merge_sorter_put(MergeSorter *self, const Column *columns, const Selection *selection);
extern void merge_sorter_sort(MergeSorter *self);

/* Returns how many rows it put in the columns; 0 at the end.  They last until the next call. */
extern int merge_sorter_read(MergeSorter *self, const Column *columns);

/* Forgets the rows and deletes their files.  Touches no shared memory. */
extern void merge_sorter_reset(MergeSorter *self);

#endif
