/*
 * slab.h
 *	  Consecutive sorted rows in memory, over which window functions are computed.
 */
#ifndef SKEWSALT_WINDOW_SLAB_H
#define SKEWSALT_WINDOW_SLAB_H

#include "runtime/exchange.h"
#include "sort/row_buffer.h"
#include "sort/sorter.h"

/* The rows from start up to, but not including, end. */
typedef struct RowSpan
{
	int start;
	int end;
} RowSpan;

typedef struct Slab
{
	RowBuffer *rows; /* with one more column, for equal_keys[] while the rows are stored */
	EqualKeys *equal_keys;
	EqualKeys common_keys; /* all the rows are known to share this many */
	RowSpan own;		   /* the other rows are margins, borrowed from the neighbouring slabs */

	RowLayout *layout;
	RunReader *reader;
} Slab;

extern Slab *slab_create(const ColumnType *types, int ncolumns);

/* Empties the slab, and makes room for that many rows. */
extern void slab_reset(Slab *slab, uint32 capacity);

/* Sets common_keys, once the rows are all there. */
extern void slab_find_common_keys(Slab *slab);

/* Stores the rows.  slab_append() adds some or all of such a run to a slab. */
extern Run slab_write(Slab *slab, Store *store);
extern void slab_append(Slab *slab, Store *store, Run run);

/* The end of the rows from this one on that share its first nkeys keys, but at most limit. */
static inline int
end_of_equals(const Slab *slab, int row, int limit, int nkeys)
{
	if (nkeys <= slab->common_keys)
		return limit;
	do
		row++;
	while (row < limit && slab->equal_keys[row] >= nkeys);
	return row;
}

/* The first of the rows up to this one that share its first nkeys keys. */
static inline int
start_of_equals(const Slab *slab, int row, int nkeys)
{
	if (nkeys <= slab->common_keys)
		return 0;
	while (row > 0 && slab->equal_keys[row] >= nkeys)
		row--;
	return row;
}

#endif
