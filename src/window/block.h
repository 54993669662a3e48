/*
 * block.h
 *	  Consecutive sorted rows in memory, over which window functions are computed.
 */
#ifndef SKEWSALT_WINDOW_BLOCK_H
#define SKEWSALT_WINDOW_BLOCK_H

#include "runtime/run_reader.h"
#include "sort/row_buffer.h"
#include "sort/sorter.h"

/* The rows from start up to, but not including, end. */
typedef struct RowSpan
{
	int start;
	int end;
} RowSpan;

typedef struct Block
{
	RowBuffer *rows; /* with one more column, for equal_keys[] while the rows are stored */
	EqualKeys *equal_keys;
	RowSpan own; /* the other rows are margins, borrowed from the neighbouring blocks */
	RowLayout *layout;
	RunReader *reader;
} Block;

extern Block *block_create(const ColumnType *types, int ncolumns);

/* Empties the block, and makes room for that many rows. */
extern void block_reset(Block *block, uint32 capacity);

/* Fills the block with the sorter's next rows, and returns false if there were none. */
extern bool block_fill(Block *block, Sorter *sorter, uint32 max_rows);

/* Stores the rows.  block_append() adds some or all of such a run to a block. */
extern Run block_write(Block *block, Store *store);
extern void block_append(Block *block, Store *store, Run run);

/* The end of the rows from this one on that share its first nkeys keys, but at most limit. */
static inline int
end_of_equals(const Block *block, int row, int limit, int nkeys)
{
	do
		row++;
	while (row < limit && block->equal_keys[row] >= nkeys);
	return row;
}

/* The first of the rows up to this one that share its first nkeys keys. */
static inline int
start_of_equals(const Block *block, int row, int nkeys)
{
	while (row > 0 && block->equal_keys[row] >= nkeys)
		row--;
	return row;
}

#endif
