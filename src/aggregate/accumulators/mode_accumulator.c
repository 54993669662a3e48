/*
 * mode_accumulator.c
 *	  mode(), from each distinct value of a group and its count.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "aggregate/accumulators/accumulator_kinds.h"
#include "aggregate/accumulators/value_order.h"

typedef struct ModeAccumulator
{
	Accumulator base;
	SortKey *order;
} ModeAccumulator;

typedef struct Mode
{
	Datum value;
	int64 count;
} Mode;

/* As in core, a tie goes to the value that sorts first. */
static void
offer(Accumulator *self, States states, Mode *mode, Datum value, int64 count)
{
	ColumnType type = self->payload_type;
	MemoryContext caller;

	if (count < mode->count ||
		(count == mode->count &&
		 sort_key_compare(((ModeAccumulator *) self)->order, (NullableDatum){.value = value},
						  (NullableDatum){.value = mode->value}) >= 0))
		return;

	if (mode->count > 0 && !type.by_value)
		pfree(DatumGetPointer(mode->value));
	caller = MemoryContextSwitchTo(states_memory(states));
	*mode = (Mode){.value = datumCopy(value, type.by_value, type.length), .count = count};
	MemoryContextSwitchTo(caller);
}

static void
mode_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	const Datum *counts = accumulator_weights(self, columns);
	Column column = accumulator_argument(self, columns);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];

		if (!column.nulls[row])
			offer(self, states, state_of(states, row), column.values[row], (int64) counts[row]);
	}
}

static void
mode_merge(Accumulator *self, States states, const Datum *partials, Column payload,
		   const Selection *selection)
{
	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		const Mode *partial = partial_state_of(states, partials, row);

		if (partial->count > 0)
			offer(self, states, state_of(states, row), payload.values[row], partial->count);
	}
}

static void
mode_values(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	for (int i = 0; i < count; i++)
	{
		const Mode *mode = state_of(states, i);

		result.values[i] = mode->value;
		result.nulls[i] = mode->count == 0;
	}
}

Accumulator *
mode_accumulator_create(const Aggref *aggregate, AccumulatorInput input)
{
	static const AccumulatorMethods methods = {sizeof(Mode), mode_update, mode_values, mode_merge,
											   mode_values};
	Accumulator *self = accumulator_alloc(sizeof(ModeAccumulator), &methods, input);
	SortKeySpec order = value_order(aggregate, 0);

	check_execute_permission(OBJECT_AGGREGATE, aggregate->aggfnoid);
	self->payload_type = column_type(aggregate->aggtype);
	((ModeAccumulator *) self)->order = sort_keys_create(&order, 1)->keys;
	return self;
}
