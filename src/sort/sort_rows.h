/*
 * sort_rows.h
 *	  Sorts rows that are in memory, as columns of any length.
 */
#ifndef SKEWSALT_SORT_SORT_ROWS_H
#define SKEWSALT_SORT_SORT_ROWS_H

#include "sort/sort_keys.h"

/* How many leading keys a sorted row shares with the row before it.  It is 0 for the first row. */
typedef uint16 EqualKeys;

/* The memory that sort_rows() needs for each row. */
#define SORT_BYTES_PER_ROW (2 * sizeof(uint64) + sizeof(EqualKeys))

/*
 * Sets order[i] to the number of the row that comes ith, and equal_keys[i] for that row.  order[]
 * must have room for 2 * nrows, as its second half is work space.  Equal rows keep their order.
 */
extern void sort_rows(SortKeys *keys, const Column *columns, uint32 nrows, uint64 *order,
					  EqualKeys *equal_keys);

#endif
