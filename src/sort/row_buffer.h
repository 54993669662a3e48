/*
 * row_buffer.h
 *	  Rows in private memory, as columns that grow to any length.
 */
#ifndef SKEWSALT_SORT_ROW_BUFFER_H
#define SKEWSALT_SORT_ROW_BUFFER_H

#include "lib/stringinfo.h"

#include "batch/arena.h"

#define BUFFER_BYTES_PER_VALUE (sizeof(Datum) + sizeof(bool))

typedef struct RowBuffer
{
	int ncolumns;
	const ColumnType *types;
	Column *columns; /* their arrays move when the buffer grows */
	uint32 nrows;
	uint32 capacity;
	Arena *values;
	MemoryContext context;
} RowBuffer;

extern RowBuffer *row_buffer_create(const ColumnType *types, int ncolumns);

/* Sets the capacity, for a caller that does not want it doubled as it fills. */
extern void row_buffer_resize(RowBuffer *buffer, uint32 capacity);

/* Copies the rows, by-reference values included.  A column without arrays is left unset. */
extern void row_buffer_append(RowBuffer *buffer, const Column *columns, const RowIndex *rows,
							  int count);

/* Puts those rows in the columns.  By-reference values stay in the buffer. */
extern void row_buffer_gather(const RowBuffer *buffer, const uint64 *rows, uint32 count,
							  const Column *columns);

/* Both empty the buffer.  The first keeps its arrays, for as many rows again. */
extern void row_buffer_reset(RowBuffer *buffer);
extern void row_buffer_release(RowBuffer *buffer);

/* Adds a value to the bytes, for datumRestore(). */
extern void append_value(StringInfo bytes, NullableDatum value, ColumnType type);

#endif
