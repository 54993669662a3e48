/*
 * float_accumulators.c
 *	  Kernels for the sum, average, variance and extremes of real and double precision.
 *
 * They do core's arithmetic in core's order, so they round and overflow as core does.
 */
#include "postgres.h"

#include "utils/float.h"
#include "utils/fmgroids.h"

#include "aggregate/accumulators/accumulator_kinds.h"

/* An aggregate whose state is a value of its argument's type, and starts as the first of them. */
typedef struct Fold
{
	Datum value;
	bool has_value;
} Fold;

static void
fold_finish(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	for (int i = 0; i < count; i++)
	{
		const Fold *state = state_of(states, i);

		result.values[i] = state->value;
		result.nulls[i] = !state->has_value;
	}
}

#define FOLD_KERNEL(name, Type, type, combined)                                                    \
	static inline void name##_add(Fold *state, Datum value)                                        \
	{                                                                                              \
		type a = DatumGet##Type(state->value);                                                     \
		type b = DatumGet##Type(value);                                                            \
                                                                                                   \
		*state = (Fold){state->has_value ? Type##GetDatum(combined) : value, true};                \
	}                                                                                              \
	static void name##_update(Accumulator *self, States states, const Column *columns,             \
							  const Selection *selection)                                          \
	{                                                                                              \
		Column column = accumulator_argument(self, columns);                                       \
                                                                                                   \
		for (int i = 0; i < selection->count; i++)                                                 \
		{                                                                                          \
			if (!column.nulls[selection->rows[i]])                                                 \
				name##_add(state_of(states, selection->rows[i]),                                   \
						   column.values[selection->rows[i]]);                                     \
		}                                                                                          \
	}                                                                                              \
	static void name##_merge(Accumulator *self, States states, const Datum *partials,              \
							 Column payload, const Selection *selection)                           \
	{                                                                                              \
		for (int i = 0; i < selection->count; i++)                                                 \
		{                                                                                          \
			const Fold *partial = partial_state_of(states, partials, selection->rows[i]);          \
                                                                                                   \
			if (partial->has_value)                                                                \
				name##_add(state_of(states, selection->rows[i]), partial->value);                  \
		}                                                                                          \
	}                                                                                              \
	static const AccumulatorMethods name = {sizeof(Fold), name##_update, NULL, name##_merge,       \
											fold_finish}

FOLD_KERNEL(sum_of_reals, Float4, float4, float4_pl(a, b));
FOLD_KERNEL(max_of_reals, Float4, float4, float4_gt(a, b) ? a : b);
FOLD_KERNEL(min_of_reals, Float4, float4, float4_lt(a, b) ? a : b);
FOLD_KERNEL(sum_of_doubles, Float8, float8, float8_pl(a, b));
FOLD_KERNEL(max_of_doubles, Float8, float8, float8_gt(a, b) ? a : b);
FOLD_KERNEL(min_of_doubles, Float8, float8, float8_lt(a, b) ? a : b);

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

static inline void
spread_update(Accumulator *self, States states, const Column *columns, const Selection *selection,
			  bool of_reals)
{
	Column column = accumulator_argument(self, columns);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];

		if (!column.nulls[row])
			spread_add(state_of(states, row), of_reals ? DatumGetFloat4(column.values[row]) :
														 DatumGetFloat8(column.values[row]));
	}
}

static void
real_spread_update(Accumulator *self, States states, const Column *columns,
				   const Selection *selection)
{
	spread_update(self, states, columns, selection, true);
}

static void
double_spread_update(Accumulator *self, States states, const Column *columns,
					 const Selection *selection)
{
	spread_update(self, states, columns, selection, false);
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

static void
spread_merge(Accumulator *self, States states, const Datum *partials, Column payload,
			 const Selection *selection)
{
	for (int i = 0; i < selection->count; i++)
	{
		Spread *state = state_of(states, selection->rows[i]);

		*state = combine_spreads(
			*state, *(const Spread *) partial_state_of(states, partials, selection->rows[i]));
	}
}

#define SPREAD_KERNELS(name, fewest, value)                                                        \
	static void name##_finish(Accumulator *self, States states, int count, Column result,          \
							  Arena *arena)                                                        \
	{                                                                                              \
		for (int i = 0; i < count; i++)                                                            \
		{                                                                                          \
			const Spread *state = state_of(states, i);                                             \
                                                                                                   \
			result.nulls[i] = state->count < (fewest);                                             \
			result.values[i] = result.nulls[i] ? 0 : Float8GetDatum(value);                        \
		}                                                                                          \
	}                                                                                              \
	static const AccumulatorMethods name##_of_reals = {sizeof(Spread), real_spread_update, NULL,   \
													   spread_merge, name##_finish};               \
	static const AccumulatorMethods name##_of_doubles = {sizeof(Spread), double_spread_update,     \
														 NULL, spread_merge, name##_finish}

SPREAD_KERNELS(avg, 1, state->sum / state->count);
SPREAD_KERNELS(var_pop, 1, state->squared_deviations / state->count);
SPREAD_KERNELS(var_samp, 2, state->squared_deviations / (state->count - 1));
SPREAD_KERNELS(stddev_pop, 1, sqrt(state->squared_deviations / state->count));
SPREAD_KERNELS(stddev_samp, 2, sqrt(state->squared_deviations / (state->count - 1)));

/* clang-format off */
#define CASES(NAME, name) \
	case F_##NAME##_FLOAT4: return &name##_of_reals; \
	case F_##NAME##_FLOAT8: return &name##_of_doubles

const AccumulatorMethods *
find_float_kernel(Oid function)
{
	switch (function)
	{
		CASES(SUM, sum);
		CASES(MAX, max);
		CASES(MIN, min);
		CASES(AVG, avg);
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
