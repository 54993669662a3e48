/*
 * frame_state.h
 *	  What an aggregate, first_value or last_value needs to know of some consecutive rows.
 *
 * The states of two adjacent stretches of rows add up to the state of both, exactly.  That lets a
 * frame slide without subtracting anything, and lets a partition be cut anywhere.
 */
#ifndef SKEWSALT_WINDOW_FRAME_STATE_H
#define SKEWSALT_WINDOW_FRAME_STATE_H

#include "catalog/pg_type.h"
#include "nodes/primnodes.h"

#include "batch/decimal.h"
#include "window/window_plan.h"

/* All zeros is the state of no rows. */
typedef struct FrameState
{
	int128 units; /* a sum, times 10^places */
	int64 count;  /* of the rows that were not ignored as NULL */
	Datum value;  /* the chosen value, or the part of a sum that is not in units; else zero */
	uint8 places;
	uint8 scale; /* decimal places to show */
	bool isnull;
	bool owns_value; /* so it is freed when it is replaced */
} FrameState;

typedef struct Reducer
{
	FunctionKind kind;
	Oid result_type;
	ColumnType value_type;
	SortKey *order; /* for an extreme */
	bool first_tie_wins;
	MemoryContext sums; /* for the values that states own */
	MemoryContext scratch;
} Reducer;

extern void reducer_init(Reducer *reducer, const FunctionPlan *plan, const Expr *argument);

extern void add_numeric_sums(Reducer *reducer, FrameState *state, const FrameState *later);

/* Consumes the state, and returns its sum or its average. */
extern Datum numeric_result(Reducer *reducer, FrameState *state, Arena *arena);

/* A state to add to without harming the original. */
static inline FrameState
frame_state_copy(const FrameState *state)
{
	FrameState copy = *state;

	copy.owns_value = false;
	return copy;
}

/* Pass these a constant kind, to get a loop without the switch. */
static pg_attribute_always_inline FrameState
frame_state_of_row(FunctionKind kind, Column argument, int row)
{
	bool isnull = argument.values && argument.nulls[row];
	Datum value = argument.values && !isnull ? argument.values[row] : 0;
	FrameState state = {.count = !isnull};

	switch (kind)
	{
		case FUNCTION_SUM_INTEGER:
		case FUNCTION_AVG_INTEGER:
			state.units = (int64) value;
			break;
		case FUNCTION_SUM_NUMERIC:
		case FUNCTION_AVG_NUMERIC:
			value = isnull ? 0 : decimal_pack(value);
			if (decimal_is_packed(value))
			{
				state.units = decimal_fields(value).units;
				state.places = decimal_fields(value).places;
				state.scale = decimal_fields(value).scale;
			}
			else
				state.value = value;
			break;
		case FUNCTION_EXTREME:
			state.value = value;
			break;
		case FUNCTION_FIRST_VALUE:
		case FUNCTION_LAST_VALUE:
			state = (FrameState){.count = 1, .value = value, .isnull = isnull};
			break;
		default:
			break;
	}
	return state;
}

static inline bool
later_is_extreme(Reducer *reducer, Datum earlier, Datum later)
{
	SortKey *order = reducer->order;

	if (order->kind == WORD_INTEGER)
		return (int64) (later ^ order->flip) < (int64) (earlier ^ order->flip);
	return sort_key_compare(order, (NullableDatum){.value = later},
							(NullableDatum){.value = earlier}) < !reducer->first_tie_wins;
}

/* Two of these add up without overflow. */
static inline bool
units_are_safe(int128 units)
{
	return (uint64) (units >> 125) + 1 <= 1;
}

/* Adds the state of the rows that follow. */
static pg_attribute_always_inline void
frame_state_add(Reducer *reducer, FunctionKind kind, FrameState *state, const FrameState *later)
{
	bool replace = false;

	switch (kind)
	{
		case FUNCTION_SUM_INTEGER:
		case FUNCTION_AVG_INTEGER:
			state->units += later->units;
			break;
		case FUNCTION_SUM_NUMERIC:
		case FUNCTION_AVG_NUMERIC:
			if (state->count == 0)
				state->places = later->places;
			if (likely(state->places == later->places && later->value == 0 &&
					   units_are_safe(state->units) && units_are_safe(later->units)))
				state->units += later->units;
			else if (later->count > 0)
				add_numeric_sums(reducer, state, later);
			state->scale = Max(state->scale, later->scale);
			break;
		case FUNCTION_EXTREME:
			replace = later->count > 0 &&
					  (state->count == 0 || later_is_extreme(reducer, state->value, later->value));
			break;
		case FUNCTION_FIRST_VALUE:
			replace = state->count == 0;
			break;
		case FUNCTION_LAST_VALUE:
			replace = later->count > 0;
			break;
		default:
			break;
	}
	state->value = replace ? later->value : state->value;
	state->isnull = replace ? later->isnull : state->isnull;
	state->count += later->count;
}

/* Consumes the state.  A by-reference result lasts as long as the arena and the state's rows. */
static pg_attribute_always_inline NullableDatum
frame_state_result(Reducer *reducer, FunctionKind kind, FrameState *state, Arena *arena)
{
	if (kind == FUNCTION_COUNT)
		return (NullableDatum){.value = Int64GetDatum(state->count)};
	if (state->count == 0)
		return (NullableDatum){.isnull = true};
	if (kind >= FUNCTION_EXTREME)
		return (NullableDatum){.value = state->value, .isnull = state->isnull};
	if (reducer->result_type == INT8OID)
		return (NullableDatum){.value = Int64GetDatum((int64) state->units)};
	return (NullableDatum){.value = numeric_result(reducer, state, arena)};
}

#endif
