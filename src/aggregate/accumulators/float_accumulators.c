/*
 * float_accumulators.c
 *	  Kernels for the sum, average, variance and extremes of real and double precision.
 *
 * They do core's arithmetic in core's order, so they round and overflow as core does.  For the
 * same reason they do not multiply by a row's weight: 0.1 added ten times is not 1.
 */
#include "postgres.h"

#include <float.h>

#include "miscadmin.h"
#include "utils/float.h"
#include "utils/fmgroids.h"

#include "aggregate/accumulators/accumulator.h"

/*
 * Adds the value that many times, and rounds as those additions would.  While the sum stays between
 * the same two powers of two, all steps after the first are equal, so most can be taken at once.
 */
static pg_noinline float8
add_repeatedly(float8 sum, float8 value, int64 times, bool is_real)
{
	for (int steady_steps = 0; times-- > 0;)
	{
		float8 before = sum;

		sum = is_real ? float4_pl((float4) sum, (float4) value) : float8_pl(sum, value);
		if (sum == before || !isfinite(sum))
			break;
		steady_steps = ilogb(sum) == ilogb(before) ? steady_steps + 1 : 0;
		if (steady_steps >= 2)
		{
			float8 edge = fmin(ldexp(1, ilogb(sum) + (fabs(sum) > fabs(before))), DBL_MAX);
			float8 room = (copysign(edge, sum) - sum) / (sum - before);
			int64 steps = Min(times, Max((int64) room - 2, 0));

			sum += (float8) steps * (sum - before);
			times -= steps;
		}
	}
	return sum;
}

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

#define FOLD_METHODS(name, Type, type, combined, is_sum)                                           \
	VALUE_METHOD(name, Fold)                                                                       \
	{                                                                                              \
		type a = DatumGet##Type(state->value);                                                     \
		type b = DatumGet##Type(value);                                                            \
                                                                                                   \
		if (unlikely(weight == 0))                                                                 \
			return;                                                                                \
		a = state->has_value ? (combined) : b;                                                     \
		if ((is_sum) && weight > 1)                                                                \
			a = (type) add_repeatedly(a, b, weight - 1, sizeof(type) == sizeof(float4));           \
		*state = (Fold){Type##GetDatum(a), true};                                                  \
	}                                                                                              \
	STATE_METHOD(name##_merge, Fold)                                                               \
	{                                                                                              \
		const Fold *partial = partial_at(call, row);                                               \
                                                                                                   \
		if (partial->has_value)                                                                    \
			name##_value(call, state, partial->value, 1);                                          \
	}

FOLD_METHODS(sum_of_reals, Float4, float4, float4_pl(a, b), true)
FOLD_METHODS(max_of_reals, Float4, float4, float4_gt(a, b) ? a : b, false)
FOLD_METHODS(min_of_reals, Float4, float4, float4_lt(a, b) ? a : b, false)
FOLD_METHODS(sum_of_doubles, Float8, float8, float8_pl(a, b), true)
FOLD_METHODS(max_of_doubles, Float8, float8, float8_gt(a, b) ? a : b, false)
FOLD_METHODS(min_of_doubles, Float8, float8, float8_lt(a, b) ? a : b, false)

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

/* An average needs the deviations only to overflow as core does, which takes huge values. */
static inline void
spread_add_weighted(Spread *state, float8 value, int64 weight)
{
	if (likely(weight-- > 0))
		spread_add(state, value);
	for (; weight > 0 && isfinite(value) && fabs(value) > 1e100; weight--)
	{
		CHECK_FOR_INTERRUPTS();
		spread_add(state, value);
	}
	if (weight > 0)
	{
		state->count += (float8) weight;
		state->sum = add_repeatedly(state->sum, value, weight, false);
	}
}

VALUE_METHOD(spread_of_reals, Spread)
{
	spread_add_weighted(state, DatumGetFloat4(value), weight);
}

VALUE_METHOD(spread_of_doubles, Spread)
{
	spread_add_weighted(state, DatumGetFloat8(value), weight);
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
#define FOLD(name) sizeof(Fold), name, NULL, name##_merge, fold_finish
#define SPREAD(values) sizeof(Spread), spread_of_##values, NULL, spread_merge
#define AGGREGATES(type, values) \
	{F_SUM_##type, FOLD(sum_of_##values)}, \
	{F_MAX_##type, FOLD(max_of_##values)}, {F_MIN_##type, FOLD(min_of_##values)}, \
	{F_AVG_##type, SPREAD(values), average}, \
	VARIANCES(type, SPREAD(values), variance, IGNORES_WEIGHT)

const AccumulatorKind float_accumulators[] = {
	AGGREGATES(FLOAT4, reals), AGGREGATES(FLOAT8, doubles), {0}};
/* clang-format on */
