/*
 * variance_accumulators.c
 *	  Kernels for the variance and standard deviation of integers and of numeric(p, s).
 *
 * The sums of the values and of their squares are exact, and the result comes from them by core's
 * formula.  A numeric without a precision is left to core, since its square may not fit in a
 * numeric.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "aggregate/accumulators/accumulator_kinds.h"
#include "batch/numeric_sum.h"

#define MAX_PRECISION 100

typedef struct Moments
{
	NumericSum sum;
	NumericSum squares;
	int64 count;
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

static void
integer_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	const Datum *weights = accumulator_weights(self, columns);
	Column column = accumulator_argument(self, columns);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		Moments *state = state_of(states, row);
		int64 value = column.nulls[row] ? 0 : (int64) column.values[row];
		int64 weight = column.nulls[row] ? 0 : (int64) weights[row];

		add_to_count(&state->count, weight);
		state->sum.units += (int128) value * weight;
		if (likely(has_small_square(value)))
			state->squares.units += (int128) (value * value) * weight;
		else if (weight == 1)
			numeric_sum_add_units(&state->squares, (int128) value * value, 0,
								  states_memory(states));
		else
		{
			Numeric number = int64_to_numeric(value);

			add_square_slowly(&state->squares, NumericGetDatum(number), weight,
							  states_memory(states));
			pfree(number);
		}
	}
}

static void
numeric_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	const Datum *weights = accumulator_weights(self, columns);
	Column column = accumulator_argument(self, columns);
	MemoryContext memory = states_memory(states);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		Moments *state = state_of(states, row);
		int64 weight = (int64) weights[row];
		Datum decimal;
		Decimal number;

		if (column.nulls[row])
			continue;
		decimal = decimal_pack(column.values[row]);
		number = decimal_fields(decimal);
		add_to_count(&state->count, weight);
		numeric_sum_add(&state->sum, decimal, weight, memory);
		if (likely(decimal_is_packed(decimal) && has_small_square(number.units) &&
				   format_places(state->squares.format) == number.places * 2))
			state->squares.units += (int128) (number.units * number.units) * weight;
		else
			add_square_slowly(&state->squares, decimal, weight, memory);
	}
}

/* The payload holds the two rests, one after the other. */
static void
export_rests(Accumulator *self, States states, int count, Column payload, Arena *arena)
{
	for (int i = 0; i < count; i++)
	{
		Moments *state = state_of(states, i);
		Size first;
		Size second;
		char *both;

		payload.nulls[i] = state->sum.rest == NULL && state->squares.rest == NULL;
		if (payload.nulls[i])
			continue;
		limb_sum_add_units(&state->sum.rest, 0, 0, states_memory(states));
		limb_sum_add_units(&state->squares.rest, 0, 0, states_memory(states));
		first = VARSIZE(state->sum.rest);
		second = VARSIZE(state->squares.rest);

		both = arena_alloc(arena, VARHDRSZ + first + second, ALIGNOF_INT);
		SET_VARSIZE(both, VARHDRSZ + first + second);
		memcpy(VARDATA(both), state->sum.rest, first);
		memcpy(VARDATA(both) + first, state->squares.rest, second);
		payload.values[i] = PointerGetDatum(both);
	}
}

static void
merge(Accumulator *self, States states, const Datum *partials, Column payload,
	  const Selection *selection)
{
	MemoryContext memory = states_memory(states);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		Moments *state = state_of(states, row);
		const Moments *partial = partial_state_of(states, partials, row);

		add_to_count(&state->count, partial->count);
		numeric_sum_merge(&state->sum, &partial->sum, memory);
		numeric_sum_merge(&state->squares, &partial->squares, memory);
		if (!payload.nulls[row])
		{
			/* It is too long for a short header, so it is aligned. */
			const char *first = VARDATA(DatumGetPointer(payload.values[row]));

			limb_sum_merge(&state->sum.rest, PointerGetDatum(first), memory);
			limb_sum_merge(&state->squares.rest, PointerGetDatum(first + VARSIZE(first)), memory);
		}
	}
}

static Datum
integer(int64 value)
{
	return NumericGetDatum(int64_to_numeric(value));
}

/* (n * squares - sum^2) / (n * degrees) */
static Datum
variance(const Moments *state, int64 degrees, Arena *arena)
{
	Datum sum = numeric_sum_result(&state->sum, arena);
	Datum squares = numeric_sum_result(&state->squares, arena);
	Datum spread = DirectFunctionCall2(
		numeric_sub, DirectFunctionCall2(numeric_mul, integer(state->count), squares),
		DirectFunctionCall2(numeric_mul, sum, sum));

	if (DatumGetBool(DirectFunctionCall2(numeric_eq, spread, integer(0))))
		return integer(0);
	return DirectFunctionCall2(
		numeric_div, spread,
		DirectFunctionCall2(numeric_mul, integer(state->count), integer(degrees)));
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

static void
finish(States states, int count, Column result, Arena *arena, bool of_sample, bool takes_root)
{
	for (int i = 0; i < count; i++)
	{
		const Moments *state = state_of(states, i);
		int64 degrees = state->count - of_sample;

		result.nulls[i] = degrees <= 0;
		result.values[i] = degrees <= 0 ? 0 : variance(state, degrees, arena);
		if (degrees > 0 && takes_root)
			result.values[i] = standard_deviation(result.values[i]);
	}
}

/* clang-format off */
#define KERNELS(name, of_sample, takes_root) \
	static void name##_finish(Accumulator *self, States states, int count, Column result, Arena *arena) \
	{ \
		finish(states, count, result, arena, of_sample, takes_root); \
	} \
	static const AccumulatorMethods name##_of_integers = \
		{sizeof(Moments), integer_update, export_rests, merge, name##_finish}; \
	static const AccumulatorMethods name##_of_numerics = \
		{sizeof(Moments), numeric_update, export_rests, merge, name##_finish}

KERNELS(var_pop, false, false);
KERNELS(var_samp, true, false);
KERNELS(stddev_pop, false, true);
KERNELS(stddev_samp, true, true);
/* clang-format on */

static bool
has_modest_precision(int32 typmod)
{
	typmod -= VARHDRSZ;
	return typmod >= 0 && typmod >> 16 <= MAX_PRECISION && (typmod & 0xFFFF) <= MAX_PRECISION;
}

/* clang-format off */
#define CASES(NAME, name) \
	case F_##NAME##_INT2: case F_##NAME##_INT4: case F_##NAME##_INT8: return &name##_of_integers; \
	case F_##NAME##_NUMERIC: return has_modest_precision(typmod) ? &name##_of_numerics : NULL

const AccumulatorMethods *
find_variance_kernel(Oid function, int32 typmod)
{
	switch (function)
	{
		CASES(VAR_POP, var_pop);
		CASES(VAR_SAMP, var_samp);
		CASES(VARIANCE, var_samp);
		CASES(STDDEV_POP, stddev_pop);
		CASES(STDDEV_SAMP, stddev_samp);
		CASES(STDDEV, stddev_samp);
		default: return NULL;
	}
}
/* clang-format on */
