/*
 * kernels.h
 *	  Builtin functions that run over many rows at a time.
 *
 * A kernel stands in for a strict function.  It gives core's result for the rows that it takes, and
 * declines the others, for which the function itself is then called.  So a kernel handles only the
 * common values and never raises an error, and every error is core's own.
 *
 * Arguments and results of type numeric are decimals: see decimal.h.
 */
#ifndef SKEWSALT_KERNELS_KERNELS_H
#define SKEWSALT_KERNELS_KERNELS_H

#include "batch/arena.h"

#define MAX_KERNEL_ARGUMENTS 3

/* A column, or one value that every row has. */
typedef struct Operand
{
	Column column;
	uint32 row_mask; /* zero for one value */
} Operand;

typedef struct KernelCall
{
	Operand arguments[MAX_KERNEL_ARGUMENTS]; /* any that the function lacks repeat the first */
	const Selection *rows;					 /* in which no argument is NULL */
	bool dense;								 /* whether those are the batch's every row */
	Column result;							 /* whose nulls are already false */
	int result_length;
	int variant;
	Arena *arena;		 /* for results */
	Selection *declined; /* starts empty */

	void *setup;  /* from prepare(), or NULL */
	void **cache; /* see kernel_cache() */
	MemoryContext cache_memory;
} KernelCall;

typedef enum KernelFlags
{
	KERNEL_READS_TEXT = 1 << 0, /* the function is a type's input, but the kernel takes text */

	/* What the collation must do. */
	KERNEL_EQUAL_BYTES = 1 << 1,
	KERNEL_BYTE_ORDER = 1 << 2,
	KERNEL_ASCII_CASE = 1 << 3,

	/* It compares an integer with another, or a date with a timestamp: see kernel_range(). */
	KERNEL_COMPARES_WORDS = 1 << 4,
	KERNEL_COMPARES_DAYS = 1 << 5,
} KernelFlags;

typedef struct Kernel
{
	Oid function;
	void (*run)(KernelCall *call);
	int variant; /* tells apart the functions that share a run() */
	int flags;
	bool (*prepare)(KernelCall *call); /* if not NULL, comes first; false declines all the rows */
} Kernel;

/* These return NULL if there is no kernel.  The second is for a cast from text through I/O. */
extern const Kernel *find_kernel(Oid function, Oid collation);
extern const Kernel *find_input_kernel(Oid type);

/* Whether it is true for just a range of first arguments, as select_in_range() takes one. */
extern bool kernel_range(const Kernel *kernel, Datum second, uint64 *first, uint64 *count);

static inline Operand
column_operand(Column column)
{
	return (Operand){column, PG_UINT32_MAX};
}

static inline Operand
uniform_operand(NullableDatum *value)
{
	return (Operand){{&value->value, &value->isnull}, 0};
}

static inline bool
operand_is_uniform(Operand operand)
{
	return operand.row_mask == 0;
}

static inline Datum
operand_value(Operand operand, uint32 row)
{
	return operand.column.values[row & operand.row_mask];
}

static inline bool
operand_is_null(Operand operand, uint32 row)
{
	return operand.column.nulls[row & operand.row_mask];
}

#endif
