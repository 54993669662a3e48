/*
 * word_accumulators.c
 *	  Kernels for count, and for the sum, average and extremes of integers and their like.
 *
 * A NULL takes part with a weight of zero, so the loops have no branch to mispredict.
 */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "aggregate/accumulators/accumulator.h"
#include "batch/numeric_sum.h"

static inline int64
weight_unless_null(const StateCall *call, RowIndex row)
{
	return weight_at(call, row) & ((int64) call->values.nulls[row] - 1);
}

STATE_METHOD(count_rows, int64)
{
	add_to_count(state, weight_at(call, row));
}

STATE_METHOD(count_values, int64)
{
	add_to_count(state, weight_unless_null(call, row));
}

STATE_METHOD(count_merge, int64)
{
	add_to_count(state, *(const int64 *) partial_at(call, row));
}

RESULT_METHOD(count_finish, int64)
{
	return (NullableDatum){Int64GetDatum(*state)};
}

/* While the count fits in 64 bits, the sum fits in 128. */
typedef struct IntegerSum
{
	int128 sum;
	int64 count;
} IntegerSum;

STATE_METHOD(sum_update, IntegerSum)
{
	int64 weight = weight_unless_null(call, row);

	add_to_count(&state->count, weight);
	state->sum += (int128) (int64) call->values.values[row] * weight;
}

STATE_METHOD(sum_merge, IntegerSum)
{
	const IntegerSum *partial = partial_at(call, row);

	add_to_count(&state->count, partial->count);
	state->sum += partial->sum;
}

RESULT_METHOD(bigint_sum, IntegerSum)
{
	if (state->sum != (int64) state->sum)
		report_bigint_overflow();
	return RESULT_IF(state->count > 0, Int64GetDatum((int64) state->sum));
}

RESULT_METHOD(numeric_sum, IntegerSum)
{
	return RESULT_IF(state->count > 0, numeric_from_units(state->sum, 0, 0, call->arena));
}

RESULT_METHOD(average, IntegerSum)
{
	return RESULT_IF(state->count > 0,
					 numeric_average(numeric_sum_of(call, state).value, state->count));
}

/* With some bits flipped, the best value is the greatest unsigned one, and the worst is zero. */
typedef struct Extreme
{
	uint64 flipped;
	int64 count;
} Extreme;

#define EXTREME_METHODS(name, flip)                                                                \
	STATE_METHOD(name##_update, Extreme)                                                           \
	{                                                                                              \
		bool isnull = call->values.nulls[row];                                                     \
		uint64 flipped = (call->values.values[row] ^ (flip)) & ((uint64) isnull - 1);              \
                                                                                                   \
		state->flipped = Max(state->flipped, flipped);                                             \
		state->count += !isnull;                                                                   \
	}                                                                                              \
	RESULT_METHOD(name##_finish, Extreme)                                                          \
	{                                                                                              \
		return RESULT_IF(state->count > 0, state->flipped ^ (flip));                               \
	}

EXTREME_METHODS(max, (uint64) PG_INT64_MIN)
EXTREME_METHODS(min, (uint64) PG_INT64_MAX)

STATE_METHOD(extreme_merge, Extreme)
{
	const Extreme *partial = partial_at(call, row);

	state->flipped = Max(state->flipped, partial->flipped);
	state->count += partial->count;
}

/* clang-format off */
#define SUM sizeof(IntegerSum), sum_update, NULL, sum_merge
#define EXTREMES(type) \
	{F_MAX_##type, sizeof(Extreme), max_update, NULL, extreme_merge, max_finish}, \
	{F_MIN_##type, sizeof(Extreme), min_update, NULL, extreme_merge, min_finish}

const AccumulatorKind word_accumulators[] = {
	{F_COUNT_, sizeof(int64), count_rows, NULL, count_merge, count_finish},
	{F_COUNT_ANY, sizeof(int64), count_values, NULL, count_merge, count_finish},
	{F_SUM_INT2, SUM, bigint_sum}, {F_SUM_INT4, SUM, bigint_sum}, {F_SUM_INT8, SUM, numeric_sum},
	{F_AVG_INT2, SUM, average}, {F_AVG_INT4, SUM, average}, {F_AVG_INT8, SUM, average},
	EXTREMES(INT2), EXTREMES(INT4), EXTREMES(INT8),
	EXTREMES(DATE), EXTREMES(TIME), EXTREMES(TIMESTAMP), EXTREMES(TIMESTAMPTZ),
	{0}};
/* clang-format on */
