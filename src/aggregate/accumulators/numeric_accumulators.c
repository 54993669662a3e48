/*
 * numeric_accumulators.c
 *	  Kernels for the sum, average and extremes of numeric.
 *
 * A group adds its packed decimals in 128 bits, and whatever does not fit there in a LimbSum.  Both
 * parts are exact, so the result is core's to the last digit.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "aggregate/accumulators/accumulator_kinds.h"
#include "batch/numeric_sum.h"

Datum
numeric_average(Datum sum, int64 count)
{
	return DirectFunctionCall2(numeric_div, sum, NumericGetDatum(int64_to_numeric(count)));
}

typedef struct NumericState
{
	NumericSum sum;
	int64 count;
} NumericState;

static pg_attribute_always_inline void
add_rows(States states, Column column, const Datum *weights, const Selection *selection)
{
	MemoryContext memory = states_memory(states);
	int count = selection->count;

	for (int i = 0; i < count; i++)
	{
		RowIndex row = selection->rows[i];
		NumericState *state = state_of(states, row);
		int64 weight = weights ? (int64) weights[row] : 1;

		if (column.nulls[row])
			continue;
		add_to_count(&state->count, weight);
		numeric_sum_add(&state->sum, decimal_pack(column.values[row]), weight, memory);
	}
}

static void
sum_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	if (self->input.weight == NO_COLUMN)
		add_rows(states, accumulator_argument(self, columns), NULL, selection);
	else
		add_rows(states, accumulator_argument(self, columns), accumulator_weights(self, columns),
				 selection);
}

static void
sum_export(Accumulator *self, States states, int count, Column payload, Arena *arena)
{
	for (int i = 0; i < count; i++)
	{
		const NumericState *state = state_of(states, i);

		payload.values[i] = PointerGetDatum(state->sum.rest);
		payload.nulls[i] = state->sum.rest == NULL;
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
		NumericState *state = state_of(states, row);
		const NumericState *partial = partial_state_of(states, partials, row);

		add_to_count(&state->count, partial->count);
		numeric_sum_merge(&state->sum, &partial->sum, memory);
		if (!payload.nulls[row])
			limb_sum_merge(&state->sum.rest, payload.values[row], memory);
	}
}

static void
sum_finish(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	for (int i = 0; i < count; i++)
	{
		const NumericState *state = state_of(states, i);

		result.nulls[i] = state->count == 0;
		result.values[i] = numeric_sum_result(&state->sum, arena);
	}
}

static void
average_finish(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	sum_finish(self, states, count, result, arena);
	for (int i = 0; i < count; i++)
	{
		const NumericState *state = state_of(states, i);

		if (state->count > 0)
			result.values[i] = numeric_average(result.values[i], state->count);
	}
}

typedef struct Extreme
{
	Datum numeric; /* or zero */
	Datum decimal; /* the same, packed if it fits */
} Extreme;

/* The sign is 1 for the maximum.  As in core, the later of two equal values gives the scale. */
static inline void
offer(Extreme *state, Datum numeric, int sign, MemoryContext memory)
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
	caller = MemoryContextSwitchTo(memory);
	state->numeric = PointerGetDatum(PG_DETOAST_DATUM_COPY(numeric));
	state->decimal = decimal_pack(state->numeric);
	MemoryContextSwitchTo(caller);
}

static void
offer_rows(States states, Column column, const Selection *selection, int sign)
{
	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];

		if (!column.nulls[row])
			offer(state_of(states, row), column.values[row], sign, states_memory(states));
	}
}

/* Both the payload and the result are the value. */
static void
extreme_value(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	for (int i = 0; i < count; i++)
	{
		Datum numeric = ((const Extreme *) state_of(states, i))->numeric;

		result.nulls[i] = numeric == 0;
		result.values[i] = numeric == 0 ? 0 : arena_copy(arena, numeric, self->payload_type);
	}
}

#define EXTREME_KERNEL(name, sign)                                                                 \
	static void name##_update(Accumulator *self, States states, const Column *columns,             \
							  const Selection *selection)                                          \
	{                                                                                              \
		offer_rows(states, accumulator_argument(self, columns), selection, sign);                  \
	}                                                                                              \
	static void name##_merge(Accumulator *self, States states, const Datum *partials,              \
							 Column payload, const Selection *selection)                           \
	{                                                                                              \
		offer_rows(states, payload, selection, sign);                                              \
	}                                                                                              \
	static const AccumulatorMethods name##_kernel = {sizeof(Extreme), name##_update,               \
													 extreme_value, name##_merge, extreme_value}

EXTREME_KERNEL(max, 1);
EXTREME_KERNEL(min, -1);

const AccumulatorMethods *
find_numeric_kernel(Oid function)
{
	static const AccumulatorMethods sum = {sizeof(NumericState), sum_update, sum_export, sum_merge,
										   sum_finish};
	static const AccumulatorMethods average = {sizeof(NumericState), sum_update, sum_export,
											   sum_merge, average_finish};

	switch (function)
	{
		case F_SUM_NUMERIC:
			return &sum;
		case F_AVG_NUMERIC:
			return &average;
		case F_MAX_NUMERIC:
			return &max_kernel;
		case F_MIN_NUMERIC:
			return &min_kernel;
		default:
			return NULL;
	}
}
