/*
 * numeric_accumulators.c
 *	  Kernels for the sum and average of numeric.
 *
 * A group's sum is a 128-bit fixed-point number, whose scale grows with its inputs', plus a numeric
 * for whatever does not fit that.  Both parts are exact, so the result is core's to the last digit.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "aggregate/accumulator_kinds.h"
#include "batch/short_numeric.h"

#define QUINTILLION INT64CONST(1000000000000000000)

/* No sum stays above this, and no addend is above it: 10^37, of the 1.7 * 10^38 that fit. */
#define UNITS_LIMIT ((int128) QUINTILLION * QUINTILLION * 10)
#define MAX_WEIGHT 1000000000
#define MAX_SCALE ((MAX_LIMBS - 1) * LIMB_DIGITS)

typedef struct NumericSum
{
	int128 units; /* of LIMB_BASE^-fraction_limbs(scale) */
	int64 count;
	Datum rest; /* or zero */
	int scale;
} NumericSum;

Datum
fixed_point_to_numeric(int128 units, int scale)
{
	Datum high;

	if (units == (int64) units)
		return NumericGetDatum(scale == 0 ? int64_to_numeric((int64) units) :
											int64_div_fast_to_numeric((int64) units, scale));

	high = DirectFunctionCall2(numeric_mul, fixed_point_to_numeric(units / QUINTILLION, scale),
							   fixed_point_to_numeric(QUINTILLION, 0));
	return DirectFunctionCall2(numeric_add, high,
							   fixed_point_to_numeric(units % QUINTILLION, scale));
}

Datum
numeric_average(Datum sum, int64 count)
{
	return DirectFunctionCall2(numeric_div, sum, fixed_point_to_numeric(count, 0));
}

static Datum
units_to_numeric(const NumericSum *sum)
{
	int padding = 1;

	for (int place = sum->scale; place % LIMB_DIGITS != 0; place++)
		padding *= 10;
	return fixed_point_to_numeric(sum->units / padding, sum->scale);
}

static inline bool
exceeds(int128 units, int128 limit)
{
	return (uint128) (units + limit) > (uint128) limit * 2;
}

/* Adds weight times the value, or else the units of another sum, to the rest. */
static pg_noinline void
add_to_rest(MemoryContext memory, NumericSum *sum, Datum value, int64 weight,
			const NumericSum *other)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt numeric", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	value = other ? units_to_numeric(other) : NumericGetDatum(DatumGetNumeric(value));
	if (weight != 1)
		value = DirectFunctionCall2(numeric_mul, value, fixed_point_to_numeric(weight, 0));
	if (sum->rest)
	{
		value = DirectFunctionCall2(numeric_add, sum->rest, value);
		pfree(DatumGetPointer(sum->rest));
	}

	MemoryContextSwitchTo(memory);
	sum->rest = datumCopy(value, false, -1);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Raises the scale of part, moving its units to the rest of sum if they would not fit. */
static pg_noinline void
raise_scale(MemoryContext memory, NumericSum *sum, NumericSum *part, int scale)
{
	int128 factor = 1;

	for (int limb = fraction_limbs(part->scale); limb < fraction_limbs(scale); limb++)
		factor *= LIMB_BASE;
	if (part->units != 0 && exceeds(part->units, UNITS_LIMIT / factor))
	{
		add_to_rest(memory, sum, 0, 1, part);
		part->units = 0;
	}
	part->units *= factor;
	part->scale = scale;
}

static inline void
add_units(MemoryContext memory, NumericSum *sum, int128 units)
{
	sum->units += units;
	if (unlikely(exceeds(sum->units, UNITS_LIMIT)))
	{
		add_to_rest(memory, sum, 0, 1, sum);
		sum->units = 0;
	}
}

static inline bool
add_short_numeric(MemoryContext memory, NumericSum *sum, Datum value, int64 weight)
{
	ShortNumeric number;
	int128 units;

	if (!short_numeric_read(value, &number) || number.scale > MAX_SCALE || weight > MAX_WEIGHT)
		return false;
	if (sum->count == 0)
		sum->scale = number.scale;
	else if (unlikely(number.scale > sum->scale))
		raise_scale(memory, sum, sum, number.scale);
	if (!short_numeric_units(&number, fraction_limbs(sum->scale), &units))
		return false;
	add_units(memory, sum, units * weight);
	return true;
}

static void
sum_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	const Datum *weights = accumulator_weights(self, columns);
	Column column = accumulator_argument(self, columns);
	MemoryContext memory = states_memory(states);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		NumericSum *sum = state_of(states, row);
		int64 weight = (int64) weights[row];

		if (column.nulls[row])
			continue;
		if (unlikely(!add_short_numeric(memory, sum, column.values[row], weight)))
			add_to_rest(memory, sum, column.values[row], weight, NULL);
		sum->count += weight;
	}
}

static void
sum_export(Accumulator *self, States states, int count, Column payload, Arena *arena)
{
	for (int i = 0; i < count; i++)
	{
		payload.values[i] = ((NumericSum *) state_of(states, i))->rest;
		payload.nulls[i] = payload.values[i] == 0;
	}
}

static void
sum_merge(Accumulator *self, States states, const Datum *partials, Column payload,
		  const Selection *selection)
{
	MemoryContext memory = states_memory(states);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		NumericSum *sum = state_of(states, row);
		NumericSum partial = *(const NumericSum *) partial_state_of(states, partials, row);

		if (partial.scale > sum->scale)
			raise_scale(memory, sum, sum, partial.scale);
		else if (partial.scale < sum->scale)
			raise_scale(memory, sum, &partial, sum->scale);
		add_units(memory, sum, partial.units);
		if (!payload.nulls[row])
			add_to_rest(memory, sum, payload.values[row], 1, NULL);
		sum->count += partial.count;
	}
}

static void
sum_finish(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	for (int i = 0; i < count; i++)
	{
		const NumericSum *sum = state_of(states, i);

		result.nulls[i] = sum->count == 0;
		result.values[i] = units_to_numeric(sum);
		if (sum->rest)
			result.values[i] = DirectFunctionCall2(numeric_add, result.values[i], sum->rest);
	}
}

static void
average_finish(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	sum_finish(self, states, count, result, arena);
	for (int i = 0; i < count; i++)
	{
		const NumericSum *sum = state_of(states, i);

		if (sum->count > 0)
			result.values[i] = numeric_average(result.values[i], sum->count);
	}
}

const AccumulatorMethods *
find_numeric_kernel(Oid function)
{
	static const AccumulatorMethods sum = {sizeof(NumericSum), sum_update, sum_export, sum_merge,
										   sum_finish};
	static const AccumulatorMethods average = {sizeof(NumericSum), sum_update, sum_export,
											   sum_merge, average_finish};

	if (function == F_SUM_NUMERIC)
		return &sum;
	return function == F_AVG_NUMERIC ? &average : NULL;
}
