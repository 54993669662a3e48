/*
 * word_accumulators.c
 *	  Kernels for count, and for the sum, average and extremes of integers and their like.
 *
 * A NULL takes part with a weight of zero, so the loops have no branch to mispredict.
 */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "aggregate/accumulators/accumulator_kinds.h"
#include "batch/numeric_sum.h"

/* A copy that the compiler can keep in registers, as it cannot know what the states alias. */
typedef struct Loop
{
	char *const *states;
	Size offset;
	const RowIndex *rows;
	int count;
} Loop;

static inline Loop
loop_over(States states, const Selection *selection)
{
	return (Loop){states.entries, states.offset, selection->rows, selection->count};
}

static inline void *
state_at(Loop loop, int i)
{
	return loop.states[loop.rows[i]] + loop.offset;
}

static inline int64
weight_unless_null(const Datum *weights, Column column, RowIndex row)
{
	return (int64) weights[row] & ((int64) column.nulls[row] - 1);
}

static void
count_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	const Datum *weights = accumulator_weights(self, columns);
	Loop loop = loop_over(states, selection);
	Column column;

	if (self->input.arguments == NIL)
	{
		for (int i = 0; i < loop.count; i++)
			add_to_count(state_at(loop, i), (int64) weights[loop.rows[i]]);
		return;
	}
	column = accumulator_argument(self, columns);
	for (int i = 0; i < loop.count; i++)
		add_to_count(state_at(loop, i), weight_unless_null(weights, column, loop.rows[i]));
}

static void
count_merge(Accumulator *self, States states, const Datum *partials, Column payload,
			const Selection *selection)
{
	Loop loop = loop_over(states, selection);

	for (int i = 0; i < loop.count; i++)
		add_to_count(state_at(loop, i),
					 *(const int64 *) partial_state_of(states, partials, loop.rows[i]));
}

static void
count_finish(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	for (int i = 0; i < count; i++)
		result.values[i] = Int64GetDatum(*(int64 *) state_of(states, i));
	memset(result.nulls, false, count);
}

/* While the count fits in 64 bits, the sum fits in 128. */
typedef struct IntegerSum
{
	int128 sum;
	int64 count;
} IntegerSum;

static void
sum_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	const Datum *weights = accumulator_weights(self, columns);
	Column column = accumulator_argument(self, columns);
	Loop loop = loop_over(states, selection);

	for (int i = 0; i < loop.count; i++)
	{
		IntegerSum *state = state_at(loop, i);
		int64 weight = weight_unless_null(weights, column, loop.rows[i]);

		add_to_count(&state->count, weight);
		state->sum += (int128) (int64) column.values[loop.rows[i]] * weight;
	}
}

static void
sum_merge(Accumulator *self, States states, const Datum *partials, Column payload,
		  const Selection *selection)
{
	Loop loop = loop_over(states, selection);

	for (int i = 0; i < loop.count; i++)
	{
		const IntegerSum *partial = partial_state_of(states, partials, loop.rows[i]);
		IntegerSum *state = state_at(loop, i);

		add_to_count(&state->count, partial->count);
		state->sum += partial->sum;
	}
}

static Datum
bigint_result(int128 sum)
{
	if (sum != (int64) sum)
		report_bigint_overflow();
	return Int64GetDatum((int64) sum);
}

#define DEFINE_FINISH(name, State, value)                                                          \
	static void name(Accumulator *self, States states, int count, Column result, Arena *arena)     \
	{                                                                                              \
		for (int i = 0; i < count; i++)                                                            \
		{                                                                                          \
			const State *state = state_of(states, i);                                              \
                                                                                                   \
			result.nulls[i] = state->count == 0;                                                   \
			result.values[i] = state->count == 0 ? 0 : (value);                                    \
		}                                                                                          \
	}

DEFINE_FINISH(bigint_sum_finish, IntegerSum, bigint_result(state->sum))
DEFINE_FINISH(numeric_sum_finish, IntegerSum, numeric_from_units(state->sum, 0, 0, arena))
DEFINE_FINISH(average_finish, IntegerSum,
			  numeric_average(numeric_from_units(state->sum, 0, 0, arena), state->count))

/* With these bits flipped, the best value is the greatest unsigned one, and the worst is zero. */
#define MAX_FLIP ((uint64) PG_INT64_MIN)
#define MIN_FLIP ((uint64) PG_INT64_MAX)

typedef struct Extreme
{
	uint64 flipped;
	int64 count;
} Extreme;

static inline void
extreme_update(Accumulator *self, States states, const Column *columns, const Selection *selection,
			   uint64 flip)
{
	Column column = accumulator_argument(self, columns);
	Loop loop = loop_over(states, selection);

	for (int i = 0; i < loop.count; i++)
	{
		Extreme *state = state_at(loop, i);
		bool isnull = column.nulls[loop.rows[i]];
		uint64 flipped = (column.values[loop.rows[i]] ^ flip) & ((uint64) isnull - 1);

		state->flipped = Max(state->flipped, flipped);
		state->count += !isnull;
	}
}

static void
max_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	extreme_update(self, states, columns, selection, MAX_FLIP);
}

static void
min_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	extreme_update(self, states, columns, selection, MIN_FLIP);
}

static void
extreme_merge(Accumulator *self, States states, const Datum *partials, Column payload,
			  const Selection *selection)
{
	Loop loop = loop_over(states, selection);

	for (int i = 0; i < loop.count; i++)
	{
		const Extreme *partial = partial_state_of(states, partials, loop.rows[i]);
		Extreme *state = state_at(loop, i);

		state->flipped = Max(state->flipped, partial->flipped);
		state->count += partial->count;
	}
}

DEFINE_FINISH(max_finish, Extreme, state->flipped ^ MAX_FLIP)
DEFINE_FINISH(min_finish, Extreme, state->flipped ^ MIN_FLIP)

/* clang-format off */
#define KERNEL(name, State, update, merge) \
	static const AccumulatorMethods name##_kernel = {sizeof(State), update, NULL, merge, name##_finish}

KERNEL(count, int64, count_update, count_merge);
KERNEL(bigint_sum, IntegerSum, sum_update, sum_merge);
KERNEL(numeric_sum, IntegerSum, sum_update, sum_merge);
KERNEL(average, IntegerSum, sum_update, sum_merge);
KERNEL(max, Extreme, max_update, extreme_merge);
KERNEL(min, Extreme, min_update, extreme_merge);

#define EXTREME_CASES(name) \
	case F_##name##_INT2: case F_##name##_INT4: case F_##name##_INT8: case F_##name##_DATE: \
	case F_##name##_TIME: case F_##name##_TIMESTAMP: case F_##name##_TIMESTAMPTZ

const AccumulatorMethods *
find_word_kernel(Oid function)
{
	switch (function)
	{
		case F_COUNT_: case F_COUNT_ANY: return &count_kernel;
		case F_SUM_INT2: case F_SUM_INT4: return &bigint_sum_kernel;
		case F_SUM_INT8: return &numeric_sum_kernel;
		case F_AVG_INT2: case F_AVG_INT4: case F_AVG_INT8: return &average_kernel;
		EXTREME_CASES(MAX): return &max_kernel;
		EXTREME_CASES(MIN): return &min_kernel;
		default: return NULL;
	}
}
/* clang-format on */
