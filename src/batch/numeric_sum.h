/*
 * numeric_sum.h
 *	  Exact counts and sums, of rows that may have weights.
 */
#ifndef SKEWSALT_BATCH_NUMERIC_SUM_H
#define SKEWSALT_BATCH_NUMERIC_SUM_H

#include "common/int.h"

#include "batch/decimal.h"

/* limb_sum.c */

/* An exact sum of numerics of any size, or NULL if empty.  It can travel as a varlena. */
typedef struct LimbSum LimbSum;

/* These may move the sum, within that context.  All the weights together must fit in an int64. */
extern void limb_sum_add(LimbSum **sum, Datum numeric, int64 weight, MemoryContext context);
extern void limb_sum_add_units(LimbSum **sum, int128 units, int places, MemoryContext context);
extern void limb_sum_merge(LimbSum **sum, Datum other, MemoryContext context);

/* Adds the part's value times sign, and leaves it only its scale and whether it is finite. */
extern void limb_sum_take_digits(LimbSum **sum, LimbSum **part, int sign, MemoryContext context);

extern Datum limb_sum_result(const LimbSum *sum);

/* numeric_sum.c */

#define SUM_UNIT_BITS 120

/* Zeros are an empty sum. */
typedef struct NumericSum
{
	int128 units;  /* the sum of the packed decimals */
	LimbSum *rest; /* the sum of what did not fit there */
	uint32 format; /* of units, as a packed decimal's */
} NumericSum;

extern void report_bigint_overflow(void) pg_attribute_cold;

extern void numeric_sum_add_slow(NumericSum *sum, Datum decimal, int64 weight,
								 MemoryContext context);

extern void numeric_sum_add_units(NumericSum *sum, int128 units, uint32 format,
								  MemoryContext context);

/* The arena's context must be the current one. */
extern Datum numeric_sum_result(const NumericSum *sum, Arena *arena);

/* Weights multiply, so a count can pass what core could ever reach row by row. */
static inline void
add_to_count(int64 *count, int64 weight)
{
	if (unlikely(pg_add_s64_overflow(*count, weight, count)))
		report_bigint_overflow();
}

static inline int
format_places(uint32 format)
{
	return (int) (format & DECIMAL_MAX_PLACES);
}

/* Whether the first has the second's places, and at least its scale. */
static inline bool
format_covers(uint32 format, uint32 other)
{
	return format >= other && format_places(format ^ other) == 0;
}

/* Two of these add up to no more than the limit. */
static inline bool
units_are_small(int128 units)
{
	return (uint64) (units >> (SUM_UNIT_BITS - 1)) + 1 <= 1;
}

/* All the weights together must fit in an int64.  The context is for the rest. */
static inline void
numeric_sum_add(NumericSum *sum, Datum decimal, int64 weight, MemoryContext context)
{
	if (likely(decimal_is_packed(decimal) && format_covers(sum->format, decimal_format(decimal))))
		sum->units += (int128) decimal_units(decimal) * weight;
	else
		numeric_sum_add_slow(sum, decimal, weight, context);
}

/* Adds the other's units.  Its rest is a pointer that may have come from another process. */
static inline void
numeric_sum_merge(NumericSum *sum, const NumericSum *other, MemoryContext context)
{
	if (likely(format_covers(sum->format, other->format) && units_are_small(sum->units) &&
			   units_are_small(other->units)))
		sum->units += other->units;
	else
		numeric_sum_add_units(sum, other->units, other->format, context);
}

#endif
