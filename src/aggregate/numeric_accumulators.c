/*
 * numeric_accumulators.c
 *	  Kernels for the sum and average of numeric.
 *
 * A group adds its packed decimals in 128 bits, and whatever does not fit there in a LimbSum.  Both
 * parts are exact, so the result is core's to the last digit.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "aggregate/accumulator_kinds.h"
#include "aggregate/numeric_sum.h"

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

static void
sum_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	const Datum *weights = accumulator_weights(self, columns);
	Column column = accumulator_argument(self, columns);
	MemoryContext memory = states_memory(states);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		NumericState *state = state_of(states, row);

		if (column.nulls[row])
			continue;
		add_to_count(&state->count, (int64) weights[row]);
		numeric_sum_add(&state->sum, decimal_pack(column.values[row]), (int64) weights[row],
						memory);
	}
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

const AccumulatorMethods *
find_numeric_kernel(Oid function)
{
	static const AccumulatorMethods sum = {sizeof(NumericState), sum_update, sum_export, sum_merge,
										   sum_finish};
	static const AccumulatorMethods average = {sizeof(NumericState), sum_update, sum_export,
											   sum_merge, average_finish};

	if (function == F_SUM_NUMERIC)
		return &sum;
	return function == F_AVG_NUMERIC ? &average : NULL;
}
