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

#include "batch/numeric_sum.h"
#include "window/window_plan.h"

/* All zeros is the state of no rows. */
typedef struct FrameState
{
	union
	{
		NumericSum sum; /* whose rest belongs to this state alone */
		NullableDatum chosen;
	};
	int64 count; /* of the rows that were not ignored as NULL */
} FrameState;

typedef struct Reducer
{
	FunctionKind kind;
	Oid result_type;
	ColumnType value_type;
	SortKey *order; /* for an extreme */
	bool first_tie_wins;
	MemoryContext sums; /* for the sums' rests */
	MemoryContext scratch;
} Reducer;

/* Consumes the state, and returns its sum or its average. */
extern Datum numeric_result(Reducer *reducer, FrameState *state, Arena *arena);

/* Where the state has its one pointer, if it has any. */
static inline Datum *
frame_state_reference(FunctionKind kind, FrameState *state)
{
	return kind >= FUNCTION_EXTREME ? &state->chosen.value : (Datum *) &state->sum.rest;
}

static inline bool
later_is_chosen(Reducer *reducer, FunctionKind kind, Datum earlier, Datum later)
{
	SortKey *order = reducer->order;

	if (kind != FUNCTION_EXTREME)
		return kind == FUNCTION_LAST_VALUE;
	if (order->kind == WORD_INTEGER)
		return (int64) (later ^ order->flip) < (int64) (earlier ^ order->flip);
	return sort_key_compare(order, (NullableDatum){.value = later},
							(NullableDatum){.value = earlier}) < !reducer->first_tie_wins;
}

/* Adds the state of the rows that follow.  A constant kind gives a loop without these tests. */
static pg_attribute_always_inline void
frame_state_add(Reducer *reducer, FunctionKind kind, FrameState *state, const FrameState *later)
{
	if (kind == FUNCTION_SUM_INTEGER || kind == FUNCTION_AVG_INTEGER)
		state->sum.units += later->sum.units;
	else if (later->count == 0)
		return;
	else if (kind == FUNCTION_SUM_NUMERIC || kind == FUNCTION_AVG_NUMERIC)
	{
		if (state->count == 0)
			state->sum.format = later->sum.format;
		numeric_sum_merge(&state->sum, &later->sum, reducer->sums);
		if (unlikely(later->sum.rest))
			limb_sum_merge(&state->sum.rest, PointerGetDatum(later->sum.rest), reducer->sums);
	}
	else if (kind >= FUNCTION_EXTREME &&
			 (state->count == 0 ||
			  later_is_chosen(reducer, kind, state->chosen.value, later->chosen.value)))
		state->chosen = later->chosen;
	state->count += later->count;
}

static pg_attribute_always_inline void
frame_state_add_row(Reducer *reducer, FunctionKind kind, FrameState *state, Column argument,
					int row)
{
	NullableDatum value = argument.values ? column_value(argument, row) : (NullableDatum){0};

	if (value.isnull && kind < FUNCTION_FIRST_VALUE)
		return;
	if (kind == FUNCTION_SUM_NUMERIC || kind == FUNCTION_AVG_NUMERIC)
	{
		Datum decimal = decimal_pack(value.value);

		if (state->count++ == 0 && decimal_is_packed(decimal))
			state->sum.format = decimal_format(decimal);
		numeric_sum_add(&state->sum, decimal, 1, reducer->sums);
	}
	else if (kind < FUNCTION_EXTREME)
		frame_state_add(reducer, kind, state,
						&(FrameState){.sum.units = (int64) value.value, .count = 1});
	else
		frame_state_add(
			reducer, kind, state,
			&(FrameState){.chosen = {value.isnull ? 0 : value.value, value.isnull}, .count = 1});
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
		return state->chosen;
	if (reducer->result_type == INT8OID)
		return (NullableDatum){.value = Int64GetDatum((int64) state->sum.units)};
	return (NullableDatum){.value = numeric_result(reducer, state, arena)};
}

#endif
