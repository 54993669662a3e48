/*
 * numeric_accumulators.c
 *	  Kernels for the aggregates of numeric, and for the variance of integers.
 *
 * A group adds its packed decimals in 128 bits, and whatever does not fit there in a LimbSum.  Both
 * parts are exact, so the result is core's to the last digit.  A variance comes from two such sums,
 * of the values and of their squares, by core's formula.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "aggregate/accumulators/accumulator.h"
#include "batch/numeric_sum.h"

static Datum
integer(int64 value)
{
	return NumericGetDatum(int64_to_numeric(value));
}

Datum
numeric_average(Datum sum, int64 count)
{
	return DirectFunctionCall2(numeric_div, sum, integer(count));
}

typedef struct NumericState
{
	NumericSum sum;
	int64 count;
} NumericState;

VALUE_METHOD(sum_update, NumericState)
{
	add_to_count(&state->count, weight);
	numeric_sum_add(&state->sum, decimal_pack(value), weight, states_memory(call->table));
}

RESULT_METHOD(sum_export, NumericState)
{
	return RESULT_IF(state->sum.rest, PointerGetDatum(state->sum.rest));
}

static inline void
merge_units(NumericState *state, const NumericState *partial, MemoryContext memory)
{
	add_to_count(&state->count, partial->count);
	numeric_sum_merge(&state->sum, &partial->sum, memory);
}

STATE_METHOD(sum_merge, NumericState)
{
	merge_units(state, partial_at(call, row), states_memory(call->table));
	if (!call->values.nulls[row])
		limb_sum_merge(&state->sum.rest, call->values.values[row], states_memory(call->table));
}

RESULT_METHOD(sum_finish, NumericState)
{
	return RESULT_IF(state->count > 0, numeric_sum_result(&state->sum, call->arena));
}

RESULT_METHOD(average, NumericState)
{
	return RESULT_IF(state->count > 0,
					 numeric_average(sum_finish_of(call, state).value, state->count));
}

typedef struct Extreme
{
	Datum numeric; /* or zero */
	Datum decimal; /* the same, packed if it fits */
} Extreme;

/* The sign is 1 for the maximum.  As in core, the later of two equal values gives the scale. */
static inline void
offer(Extreme *state, Datum numeric, int sign, const GroupTable *table)
{
	Datum decimal = decimal_pack(numeric);
	MemoryContext caller;

	if (decimal_is_packed(decimal) && decimal_format(decimal) == decimal_format(state->decimal))
	{
		if ((decimal_units(decimal) - decimal_units(state->decimal)) * sign <= 0)
			return;
	}
	else if (state->numeric &&
			 DatumGetInt32(DirectFunctionCall2(numeric_cmp, numeric, state->numeric)) * sign < 0)
		return;

	if (state->numeric)
		pfree(DatumGetPointer(state->numeric));
	caller = MemoryContextSwitchTo(states_memory(table));
	state->numeric = PointerGetDatum(PG_DETOAST_DATUM_COPY(numeric));
	state->decimal = decimal_pack(state->numeric);
	MemoryContextSwitchTo(caller);
}

/* The payload is the value, so these also merge. */
VALUE_METHOD(max_update, Extreme)
{
	offer(state, value, 1, call->table);
}

VALUE_METHOD(min_update, Extreme)
{
	offer(state, value, -1, call->table);
}

RESULT_METHOD(extreme_value, Extreme)
{
	return RESULT_IF(state->numeric,
					 arena_copy(call->arena, state->numeric, call->accumulator->payload_type));
}

typedef struct Moments
{
	NumericState values;
	NumericSum squares;
} Moments;

/* No number of such squares can overflow a NumericSum's units. */
static inline bool
has_small_square(int64 units)
{
	return units == (int32) units;
}

static pg_noinline void
add_square_slowly(NumericSum *squares, Datum decimal, int64 weight, MemoryContext memory)
{
	Decimal number = decimal_fields(decimal);
	Decimal format = {0, number.places * 2, number.scale * 2};
	Datum numeric;
	Datum square;

	if (decimal_is_packed(decimal) && decimal_fits(format) &&
		(weight == 1 || has_small_square(number.units)))
	{
		numeric_sum_add_units(squares, (int128) number.units * number.units * weight,
							  decimal_format(decimal_word(format)), memory);
		return;
	}

	/* The scale of a packed value does not matter here, since the squares' comes from the sum's. */
	numeric = decimal_is_packed(decimal) ?
				  NumericGetDatum(int64_div_fast_to_numeric(number.units, number.places)) :
				  PointerGetDatum(PG_DETOAST_DATUM_COPY(decimal));
	square = DirectFunctionCall2(numeric_mul, numeric, numeric);
	limb_sum_add(&squares->rest, square, weight, memory);
	pfree(DatumGetPointer(numeric));
	pfree(DatumGetPointer(square));
}

VALUE_METHOD(integer_moments, Moments)
{
	MemoryContext memory = states_memory(call->table);
	int64 units = (int64) value;

	add_to_count(&state->values.count, weight);
	state->values.sum.units += (int128) units * weight;
	if (likely(has_small_square(units)))
		state->squares.units += (int128) (units * units) * weight;
	else if (weight == 1)
		numeric_sum_add_units(&state->squares, (int128) units * units, 0, memory);
	else
	{
		Datum numeric = integer(units);

		add_square_slowly(&state->squares, numeric, weight, memory);
		pfree(DatumGetPointer(numeric));
	}
}

VALUE_METHOD(numeric_moments, Moments)
{
	Datum decimal = decimal_pack(value);
	Decimal number = decimal_fields(decimal);

	sum_update_value(call, &state->values, decimal, weight);
	if (likely(decimal_is_packed(decimal) && has_small_square(number.units) &&
			   format_places(state->squares.format) == number.places * 2))
		state->squares.units += (int128) (number.units * number.units) * weight;
	else
		add_square_slowly(&state->squares, decimal, weight, states_memory(call->table));
}

/* The payload holds the two rests, one after the other. */
RESULT_METHOD(export_rests, Moments)
{
	LimbSum **first = &state->values.sum.rest;
	LimbSum **second = &state->squares.rest;
	Size size;
	char *both;

	if (*first == NULL && *second == NULL)
		return (NullableDatum){.isnull = true};
	limb_sum_add_units(first, 0, 0, states_memory(call->table));
	limb_sum_add_units(second, 0, 0, states_memory(call->table));

	size = VARHDRSZ + VARSIZE(*first) + VARSIZE(*second);
	both = arena_alloc(call->arena, size, ALIGNOF_INT);
	SET_VARSIZE(both, size);
	memcpy(VARDATA(both), *first, VARSIZE(*first));
	memcpy(VARDATA(both) + VARSIZE(*first), *second, VARSIZE(*second));
	return (NullableDatum){PointerGetDatum(both)};
}

STATE_METHOD(merge_moments, Moments)
{
	const Moments *partial = partial_at(call, row);
	MemoryContext memory = states_memory(call->table);

	merge_units(&state->values, &partial->values, memory);
	numeric_sum_merge(&state->squares, &partial->squares, memory);
	if (!call->values.nulls[row])
	{
		/* It is too long for a short header, so it is aligned. */
		const char *first = VARDATA(DatumGetPointer(call->values.values[row]));

		limb_sum_merge(&state->values.sum.rest, PointerGetDatum(first), memory);
		limb_sum_merge(&state->squares.rest, PointerGetDatum(first + VARSIZE(first)), memory);
	}
}

/* (n * squares - sum^2) / (n * degrees) */
static Datum
variance(const Moments *state, int64 degrees, Arena *arena)
{
	Datum sum = numeric_sum_result(&state->values.sum, arena);
	Datum squares = numeric_sum_result(&state->squares, arena);
	Datum spread = DirectFunctionCall2(
		numeric_sub, DirectFunctionCall2(numeric_mul, integer(state->values.count), squares),
		DirectFunctionCall2(numeric_mul, sum, sum));

	if (DatumGetBool(DirectFunctionCall2(numeric_eq, spread, integer(0))))
		return integer(0);
	return DirectFunctionCall2(
		numeric_div, spread,
		DirectFunctionCall2(numeric_mul, integer(state->values.count), integer(degrees)));
}

/*
 * Core gives the root the scale of the variance.  sqrt() may give a large number more, and rounding
 * twice could then err, unless the first time is beyond where any root can differ from a half.
 */
static Datum
standard_deviation(Datum variance)
{
	Datum root = DirectFunctionCall1(numeric_sqrt, variance);
	Limbs square;
	Limbs found;

	if (!read_numeric(variance, &square) || !read_numeric(root, &found) ||
		found.scale == square.scale)
		return root;
	variance = DirectFunctionCall2(numeric_round, variance,
								   Int32GetDatum(square.scale * 2 + NUMERIC_MIN_SIG_DIGITS * 2));
	return DirectFunctionCall2(numeric_round, DirectFunctionCall1(numeric_sqrt, variance),
							   Int32GetDatum(square.scale));
}

RESULT_METHOD(moments_finish, Moments)
{
	int flags = call->accumulator->kind->flags;
	int64 degrees = state->values.count - ((flags & OF_SAMPLE) != 0);
	Datum result = degrees > 0 ? variance(state, degrees, call->arena) : 0;

	return RESULT_IF(degrees > 0, flags & TAKES_ROOT ? standard_deviation(result) : result);
}

/* clang-format off */
#define MOMENTS(update) sizeof(Moments), update, export_rests, merge_moments

const AccumulatorKind numeric_accumulators[] = {
	{F_SUM_NUMERIC, sizeof(NumericState), sum_update, sum_export, sum_merge, sum_finish},
	{F_AVG_NUMERIC, sizeof(NumericState), sum_update, sum_export, sum_merge, average},
	{F_MAX_NUMERIC, sizeof(Extreme), max_update, extreme_value, max_update, extreme_value},
	{F_MIN_NUMERIC, sizeof(Extreme), min_update, extreme_value, min_update, extreme_value},
	VARIANCES(INT2, MOMENTS(integer_moments), moments_finish, 0),
	VARIANCES(INT4, MOMENTS(integer_moments), moments_finish, 0),
	VARIANCES(INT8, MOMENTS(integer_moments), moments_finish, 0),
	VARIANCES(NUMERIC, MOMENTS(numeric_moments), moments_finish, NEEDS_PRECISION),
	{0}};
/* clang-format on */
