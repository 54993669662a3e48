/*
 * word_accumulators.c
 *	  Kernels for count, and for the sum, average and extremes of integers and their like.
 *
 * A NULL takes part with a weight of zero, so the loops have no branch to mispredict.
 */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "aggregate/accumulator_kinds.h"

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
			*(int64 *) state_at(loop, i) += (int64) weights[loop.rows[i]];
		return;
	}
	column = accumulator_argument(self, columns);
	for (int i = 0; i < loop.count; i++)
		*(int64 *) state_at(loop, i) += weight_unless_null(weights, column, loop.rows[i]);
}

static void
count_merge(Accumulator *self, States states, const Datum *partials, Column payload,
			const Selection *selection)
{
	Loop loop = loop_over(states, selection);

	for (int i = 0; i < loop.count; i++)
		*(int64 *) state_at(loop, i) +=
			*(const int64 *) partial_state_of(states, partials, loop.rows[i]);
}

static void
count_finish(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	for (int i = 0; i < count; i++)
		result.values[i] = Int64GetDatum(*(int64 *) state_of(states, i));
	memset(result.nulls, false, count);
}

/* As in core, smallint and integer are summed in 64 bits, and bigint in 128. */
#define DEFINE_SUM(name, State, Sum)                                                               \
	struct State                                                                                   \
	{                                                                                              \
		Sum sum;                                                                                   \
		int64 count;                                                                               \
	};                                                                                             \
                                                                                                   \
	static void name##_update(Accumulator *self, States states, const Column *columns,             \
							  const Selection *selection)                                          \
	{                                                                                              \
		const Datum *weights = accumulator_weights(self, columns);                                 \
		Column column = accumulator_argument(self, columns);                                       \
		Loop loop = loop_over(states, selection);                                                  \
                                                                                                   \
		for (int i = 0; i < loop.count; i++)                                                       \
		{                                                                                          \
			struct State *state = state_at(loop, i);                                               \
			int64 weight = weight_unless_null(weights, column, loop.rows[i]);                      \
                                                                                                   \
			state->sum += (Sum) (int64) column.values[loop.rows[i]] * weight;                      \
			state->count += weight;                                                                \
		}                                                                                          \
	}                                                                                              \
                                                                                                   \
	static void name##_merge(Accumulator *self, States states, const Datum *partials,              \
							 Column payload, const Selection *selection)                           \
	{                                                                                              \
		Loop loop = loop_over(states, selection);                                                  \
                                                                                                   \
		for (int i = 0; i < loop.count; i++)                                                       \
		{                                                                                          \
			const struct State *partial = partial_state_of(states, partials, loop.rows[i]);        \
			struct State *state = state_at(loop, i);                                               \
                                                                                                   \
			state->sum += partial->sum;                                                            \
			state->count += partial->count;                                                        \
		}                                                                                          \
	}

DEFINE_SUM(narrow, NarrowSum, int64)
DEFINE_SUM(wide, WideSum, int128)

#define DEFINE_FINISH(name, State, value)                                                          \
	static void name(Accumulator *self, States states, int count, Column result, Arena *arena)     \
	{                                                                                              \
		for (int i = 0; i < count; i++)                                                            \
		{                                                                                          \
			const struct State *state = state_of(states, i);                                       \
                                                                                                   \
			result.nulls[i] = state->count == 0;                                                   \
			result.values[i] = state->count == 0 ? 0 : (value);                                    \
		}                                                                                          \
	}

DEFINE_FINISH(narrow_sum_finish, NarrowSum, Int64GetDatum(state->sum))
DEFINE_FINISH(narrow_average_finish, NarrowSum,
			  numeric_average(fixed_point_to_numeric(state->sum, 0), state->count))
DEFINE_FINISH(wide_sum_finish, WideSum, fixed_point_to_numeric(state->sum, 0))
DEFINE_FINISH(wide_average_finish, WideSum,
			  numeric_average(fixed_point_to_numeric(state->sum, 0), state->count))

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
KERNEL(narrow_sum, struct NarrowSum, narrow_update, narrow_merge);
KERNEL(narrow_average, struct NarrowSum, narrow_update, narrow_merge);
KERNEL(wide_sum, struct WideSum, wide_update, wide_merge);
KERNEL(wide_average, struct WideSum, wide_update, wide_merge);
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
		case F_SUM_INT2: case F_SUM_INT4: return &narrow_sum_kernel;
		case F_AVG_INT2: case F_AVG_INT4: return &narrow_average_kernel;
		case F_SUM_INT8: return &wide_sum_kernel;
		case F_AVG_INT8: return &wide_average_kernel;
		EXTREME_CASES(MAX): return &max_kernel;
		EXTREME_CASES(MIN): return &min_kernel;
		default: return NULL;
	}
}
/* clang-format on */
