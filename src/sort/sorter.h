/*
 * sorter.h
 *	  Sorts any number of rows within a memory limit.
 *
 * Put the rows, sort them, read them, and reset the sorter to use it again.  Equal rows come out in
 * no particular order.
 */
#ifndef SKEWSALT_SORT_SORTER_H
#define SKEWSALT_SORT_SORTER_H

#include "runtime/counters.h"
#include "runtime/rows.h"
#include "sort/sort_keys.h"

typedef struct Sorter Sorter;

/* The sorter takes its memory from the current context, and keeps some of it between sorts. */
extern Sorter *sorter_create(const RowLayout *layout, SortKeys *keys, Size memory, Meter *meter);

/* How many rows it sorts in memory, if each has that many bytes of by-reference values. */
extern uint64 sorter_capacity(const Sorter *sorter, Size value_size);

extern void sorter_put(Sorter *sorter, const Column *columns, const Selection *selection);
extern void sorter_sort(Sorter *sorter);

/*
 * Fills the columns, and equal_keys[] unless it is NULL, with the next rows, at most max_rows, and
 * returns how many; 0 at the end.  By-reference values last until the next call.  Rows that fit in
 * memory come as many at a time as are asked for.
 */
extern uint32 sorter_read(Sorter *sorter, const Column *columns, EqualKeys *equal_keys,
						  uint32 max_rows);

/* Forgets the rows and deletes their file.  It must be called before the memory is freed. */
extern void sorter_reset(Sorter *sorter);

#endif
