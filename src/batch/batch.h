/*
 * batch.h
 *	  Column batches, the form in which rows move inside and between salted nodes.
 *
 * Values in a batch obey two rules that the kernels rely on.  A by-value Datum is sign-extended,
 * as if fetched from a tuple, so equal integers are equal words.  A by-reference Datum is never
 * expanded or indirect, so its bytes mean the same in every process.
 */
#ifndef SKEWSALT_BATCH_BATCH_H
#define SKEWSALT_BATCH_BATCH_H

#include "utils/memutils.h"

#include "compat.h"

#define BATCH_ROWS 1024

/* Batches shrink to keep their computed and copied values near this size. */
#define BATCH_VALUE_BYTES ((Size) 256 * 1024)

#define prefetch(address) __builtin_prefetch(address)

/* For a loop whose body is a few instructions, and runs for most rows. */
#define UNROLLED _Pragma("GCC unroll 4")

typedef uint16 RowIndex;

typedef struct ColumnType
{
	int length; /* as pg_type.typlen */
	bool by_value;
	uint8 alignment; /* in bytes */
} ColumnType;

/* Two arrays of BATCH_ROWS.  Copies of the struct share them. */
typedef struct Column
{
	Datum *values;
	bool *nulls;
} Column;

typedef struct Batch
{
	int nrows;
	int ncolumns;
	Column columns[FLEXIBLE_ARRAY_MEMBER];
} Batch;

/* Some rows of a batch. */
typedef struct Selection
{
	int count;
	RowIndex rows[BATCH_ROWS];
} Selection;

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be parenthesized */
#define foreach_selected(row, selection)                                                           \
	for (int row, row##__i = 0;                                                                    \
		 row##__i < (selection)->count && (row = (selection)->rows[row##__i], true); row##__i++)
/* NOLINTEND(bugprone-macro-parentheses) */

extern ColumnType column_type(Oid type);
extern Column column_create(void);
extern void column_gather(Column to, Column from, const RowIndex *rows, int count);
extern void column_fill(Column column, int nrows, Datum value, bool isnull);

/* A view has no arrays of its own: its user points the columns at other batches' arrays. */
extern Batch *batch_create_view(int ncolumns);

/* Points the view at some of a batch's rows, and returns it. */
extern Batch *batch_slice(Batch *view, const Batch *batch, int first_row, int max_rows);
extern Batch *batch_create(int ncolumns);
extern int next_batch_size(int nrows, Size value_bytes);

extern void select_all(Selection *selection, int nrows);
extern void select_true(Selection *to, const Selection *from, Column condition);
extern void select_in_range(Selection *to, const Selection *from, Column column, uint64 first,
							uint64 count);
extern void select_not_null(Selection *to, const Selection *from, Column column);

static inline Datum
sign_extend(Datum value, int length)
{
	switch (length)
	{
		case 1:
			return CharGetDatum(DatumGetChar(value));
		case 2:
			return Int16GetDatum(DatumGetInt16(value));
		case 4:
			return Int32GetDatum(DatumGetInt32(value));
		default:
			return value;
	}
}

/* The size of a by-reference value. */
static inline Size
value_size(Datum value, int length)
{
	const char *bytes = DatumGetPointer(value);

	if (length == -1)
		return VARSIZE_ANY(bytes);
	return length > 0 ? (Size) length : strlen(bytes) + 1;
}

/* memcpy, without the call for the short values that keys mostly are. */
static inline void
copy_bytes(char *to, const char *from, Size size)
{
	if (size > 16)
		memcpy(to, from, size);
	else if (size >= 8)
	{
		memcpy(to, from, 8);
		memcpy(to + size - 8, from + size - 8, 8);
	}
	else if (size >= 4)
	{
		memcpy(to, from, 4);
		memcpy(to + size - 4, from + size - 4, 4);
	}
	else if (size > 0)
	{
		to[0] = from[0];
		to[size / 2] = from[size / 2];
		to[size - 1] = from[size - 1];
	}
}

/* Saves most rows a call.  An expanded value is a child context, which isReset does not tell of. */
static inline void
reset_if_used(MemoryContext context)
{
	if (!context->isReset || context->firstchild != NULL)
		MemoryContextReset(context);
}

#endif
