/*
 * numeric_sum.c
 *	  Exact counts and sums, of rows that may have weights.
 *
 * The units cannot overflow.  Inline paths add at most 2^126 in all, and these functions leave them
 * below UNITS_LIMIT.
 */
#include "postgres.h"

#include "batch/numeric_sum.h"

#define UNITS_LIMIT ((int128) 1 << SUM_UNIT_BITS)

void
report_bigint_overflow(void)
{
	ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errmsg("bigint out of range"));
}

static inline bool
exceeds(int128 units, int128 limit)
{
	return units > limit || units < -limit;
}

/* The places and scale of a sum's format. */
static inline Decimal
format_fields(uint32 format)
{
	return decimal_fields(decimal_with_format(0, format));
}

/* Multiplies units of these places to have more places, or else moves them to the rest. */
static inline int128
rescale(NumericSum *sum, int128 units, int places, int new_places, MemoryContext context)
{
	StaticAssertStmt(DECIMAL_MAX_PLACES <= 15, "a power of ten must fit in 50 bits");
	if (likely(!exceeds(units, new_places == places ? UNITS_LIMIT / 2 : UNITS_LIMIT >> 51)))
		return units * powers_of_ten[new_places - places];
	limb_sum_add_units(&sum->rest, units, places, context);
	return 0;
}

void
numeric_sum_add_units(NumericSum *sum, int128 units, uint32 format, MemoryContext context)
{
	Decimal old = format_fields(sum->format);
	Decimal added = format_fields(format);
	Decimal both = {0, Max(old.places, added.places), Max(old.scale, added.scale)};

	sum->units = rescale(sum, sum->units, old.places, both.places, context) +
				 rescale(sum, units, added.places, both.places, context);
	sum->format = decimal_format(decimal_word(both));
}

void
numeric_sum_add_slow(NumericSum *sum, Datum decimal, int64 weight, MemoryContext context)
{
	if (decimal_is_packed(decimal))
		numeric_sum_add_units(sum, (int128) decimal_units(decimal) * weight,
							  decimal_format(decimal), context);
	else
		limb_sum_add(&sum->rest, decimal, weight, context);
}

Datum
numeric_sum_result(const NumericSum *sum, Arena *arena)
{
	Decimal format = format_fields(sum->format);
	Datum result = numeric_from_units(sum->units, format.places, format.scale, arena);
	LimbSum *whole = NULL;

	if (sum->rest == NULL)
		return result;
	limb_sum_merge(&whole, PointerGetDatum(sum->rest), CurrentMemoryContext);
	limb_sum_add(&whole, result, 1, CurrentMemoryContext);
	result = limb_sum_result(whole);
	pfree(whole);
	return result;
}
