/*
 * rows.h
 *	  The packed form of a stored row.
 *
 * A row is its size (if rows vary in size), a null bitmap, the by-value columns at fixed offsets,
 * then the non-null by-reference values.  Only those of the latter that need it are aligned, by
 * their address, so a row must not be moved by less than MAXIMUM_ALIGNOF.
 */
#ifndef SKEWSALT_RUNTIME_ROWS_H
#define SKEWSALT_RUNTIME_ROWS_H

#include "batch/batch.h"

/* A row too large for this is alone in its chunk, so nothing needs to step over it. */
typedef uint16 RowSize;

typedef struct RowLayout
{
	int ncolumns;
	ColumnType *types;
	int *offsets; /* of the by-value columns */
	int bitmap_offset;
	int fixed_size;
	bool varies;
} RowLayout;

extern RowLayout *row_layout_create(const ColumnType *types, int ncolumns);

extern void rows_measure(const RowLayout *layout, const Column *columns, const RowIndex *rows,
						 int count, Size *sizes);
extern void rows_encode(const RowLayout *layout, const Column *columns, const RowIndex *rows,
						int count, const Size *sizes, char *const *stored);

/* By-reference values point into the rows. */
extern void rows_decode(const RowLayout *layout, char *const *stored, int count,
						const Column *columns);

static inline Size
stored_row_size(const RowLayout *layout, const char *stored)
{
	RowSize size;

	if (!layout->varies)
		return layout->fixed_size;
	memcpy(&size, stored, sizeof(size));
	return size;
}

#endif
