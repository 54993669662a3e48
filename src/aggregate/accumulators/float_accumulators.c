/*
 * float_accumulators.c
 *	  Kernels for the sum, average, variance and extremes of real and double precision.
 *
 * They do core's arithmetic in core's order, so they round and overflow as core does.  For the
 * same reason they do not multiply by a row's weight.
 */
#include "postgres.h"

#include "utils/float.h"
#include "utils/fmgroids.h"

#include "aggregate/accumulators/accumulator.h"

/* An aggregate whose state is a value of its argument's type, and starts as the first of them. */
typedef struct Fold
{
	Datum value;
	bool has_value;
} Fold;

RESULT_METHOD(fold_finish, Fold)
{
	return RESULT_IF(state->has_value, state->value);
}

#define FOLD_METHODS(name, Type, type, combined)                                                   \
	VALUE_METHOD(name, Fold)                                                                       \
	{                                                                                              \
		type a = DatumGet##Type(state->value);                                                     \
		type b = DatumGet##Type(value);                                                            \
                                                                                                   \
		*state = (Fold){state->has_value ? Type##GetDatum(combined) : value, true};                \
	}                                                                                              \
	STATE_METHOD(name##_merge, Fold)                                                               \
	{                                                                                              \
		const Fold *partial = partial_at(call, row);                                               \
                                                                                                   \
		if (partial->has_value)                                                                    \
			name##_value(call, state, partial->value, 1);                                          \
	}

FOLD_METHODS(sum_of_reals, Float4, float4, float4_pl(a, b))
FOLD_METHODS(max_of_reals, Float4, float4, float4_gt(a, b) ? a : b)
FOLD_METHODS(min_of_reals, Float4, float4, float4_lt(a, b) ? a : b)
FOLD_METHODS(sum_of_doubles, Float8, float8, float8_pl(a, b))
FOLD_METHODS(max_of_doubles, Float8, float8, float8_gt(a, b) ? a : b)
FOLD_METHODS(min_of_doubles, Float8, float8, float8_lt(a, b) ? a : b)

/* The state of Youngs and Cramer's algorithm. */
typedef struct Spread
{
	float8 count;
	float8 sum;
	float8 squared_deviations;
} Spread;

static inline void
spread_add(Spread *state, float8 value)
{
	Spread next = {state->count + 1, state->sum + value, state->squared_deviations};
	float8 deviation = value * next.count - next.sum;

	if (unlikely(state->count == 0))
		next.squared_deviations = isfinite(value) ? 0 : get_float8_nan();
	else
	{
		next.squared_deviations += deviation * deviation / (next.count * state->count);
		if (unlikely(isinf(next.sum) || isinf(next.squared_deviations)))
		{
			if (!isinf(state->sum) && !isinf(value))
				float_overflow_error();
			next.squared_deviations = get_float8_nan();
		}
	}
	*state = next;
}

VALUE_METHOD(spread_of_reals, Spread)
{
	spread_add(state, DatumGetFloat4(value));
}

VALUE_METHOD(spread_of_doubles, Spread)
{
	spread_add(state, DatumGetFloat8(value));
}

static Spread
combine_spreads(Spread a, Spread b)
{
	Spread both = {a.count + b.count};
	float8 gap;

	if (a.count == 0 || b.count == 0)
		return a.count == 0 ? b : a;
	both.sum = float8_pl(a.sum, b.sum);
	gap = a.sum / a.count - b.sum / b.count;
	both.squared_deviations =
		a.squared_deviations + b.squared_deviations + a.count * b.count * gap * gap / both.count;
	if (isinf(both.squared_deviations) && !isinf(a.squared_deviations) &&
		!isinf(b.squared_deviations))
		float_overflow_error();
	return both;
}

STATE_METHOD(spread_merge, Spread)
{
	*state = combine_spreads(*state, *(const Spread *) partial_at(call, row));
}

RESULT_METHOD(average, Spread)
{
	return RESULT_IF(state->count > 0, Float8GetDatum(state->sum / state->count));
}

RESULT_METHOD(variance, Spread)
{
	int flags = call->accumulator->kind->flags;
	float8 degrees = state->count - ((flags & OF_SAMPLE) != 0);
	float8 variance = state->squared_deviations / Max(degrees, 1);

	return RESULT_IF(degrees > 0, Float8GetDatum(flags & TAKES_ROOT ? sqrt(variance) : variance));
}

/* clang-format off */
#define FOLD(name) sizeof(Fold), name, NULL, name##_merge, fold_finish, IGNORES_WEIGHT
#define SPREAD(values) sizeof(Spread), spread_of_##values, NULL, spread_merge
#define AGGREGATES(type, values) \
	{F_SUM_##type, FOLD(sum_of_##values)}, \
	{F_MAX_##type, FOLD(max_of_##values)}, {F_MIN_##type, FOLD(min_of_##values)}, \
	{F_AVG_##type, SPREAD(values), average, IGNORES_WEIGHT}, \
	VARIANCES(type, SPREAD(values), variance, IGNORES_WEIGHT)

const AccumulatorKind float_accumulators[] = {
	AGGREGATES(FLOAT4, reals), AGGREGATES(FLOAT8, doubles), {0}};
/* clang-format on */
