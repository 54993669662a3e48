/*
 * frame_state.c
 *	  The results of frame states, and the sums that outgrow a 128-bit integer.
 *
 * A sum of numerics is kept in two parts.  Values of everyday size are added as scaled integers.
 * The others, NaN and the infinities among them, are added by core.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "window/frame_state.h"

/* Units of this many bits are still safe when multiplied by 10^DECIMAL_MAX_PLACES. */
#define RESCALABLE_BITS 74

void
reducer_init(Reducer *reducer, const FunctionPlan *plan, const Expr *argument)
{
	reducer->kind = plan->kind;
	reducer->result_type =
		function_has_frame(plan->kind) ? get_func_rettype(plan->function) : InvalidOid;
	reducer->value_type = column_type(argument ? exprType((const Node *) argument) : INT8OID);
	reducer->sums =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt frame sums", ALLOCSET_SMALL_SIZES);
	reducer->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt frame result", ALLOCSET_SMALL_SIZES);

	if (plan->kind == FUNCTION_EXTREME)
	{
		SortKeySpec order = {.sort_operator = plan->sort_operator,
							 .collation = exprCollation((const Node *) argument)};

		reducer->order = sort_keys_create(&order, 1)->keys;

		/*
		 * Of equal values that differ, such as 1.0 and 1.00, core keeps the last but for char(n).
		 */
		reducer->first_tie_wins = reducer->result_type == BPCHAROID;
	}
}

/*
 * Adds a numeric to the part of the sum that core adds.  It must outlive the state if it is first.
 */
static void
add_to_value(Reducer *reducer, FrameState *state, Datum addend, bool addend_lasts)
{
	MemoryContext caller = MemoryContextSwitchTo(reducer->scratch);
	Datum earlier = state->value;
	bool owned = state->owns_value;

	if (earlier != 0)
		addend = DirectFunctionCall2(numeric_add, earlier, addend);
	MemoryContextSwitchTo(reducer->sums);
	state->owns_value = earlier != 0 || !addend_lasts;
	state->value = state->owns_value ? datumCopy(addend, false, -1) : addend;
	if (owned)
		pfree(DatumGetPointer(earlier));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reducer->scratch);
}

/* The state's units as a numeric, which lasts until the scratch context is reset. */
static Datum
units_as_numeric(Reducer *reducer, const FrameState *state)
{
	Arena arena = {.context = reducer->scratch};

	return numeric_from_units(state->units, state->places, state->scale, &arena);
}

static bool
can_rescale(int128 units, int more_places)
{
	return more_places == 0 ? units_are_safe(units) : (uint64) (units >> RESCALABLE_BITS) + 1 <= 1;
}

void
add_numeric_sums(Reducer *reducer, FrameState *state, const FrameState *later)
{
	int places = Max(state->places, later->places);

	if (later->value != 0)
		add_to_value(reducer, state, later->value, true);

	if (can_rescale(state->units, places - state->places))
		state->units *= powers_of_ten[places - state->places];
	else
	{
		add_to_value(reducer, state, units_as_numeric(reducer, state), false);
		state->units = 0;
	}
	state->places = places;

	if (can_rescale(later->units, places - later->places))
		state->units += later->units * powers_of_ten[places - later->places];
	else
		add_to_value(reducer, state, units_as_numeric(reducer, later), false);
}

Datum
numeric_result(Reducer *reducer, FrameState *state, Arena *arena)
{
	bool average = reducer->kind == FUNCTION_AVG_INTEGER || reducer->kind == FUNCTION_AVG_NUMERIC;
	MemoryContext caller;
	Datum result;

	if (!average && state->value == 0)
		return numeric_from_units(state->units, state->places, state->scale, arena);

	caller = MemoryContextSwitchTo(reducer->scratch);
	result = units_as_numeric(reducer, state);
	if (state->value != 0)
		result = DirectFunctionCall2(numeric_add, result, state->value);
	if (average)
		result = DirectFunctionCall2(
			numeric_div, result, units_as_numeric(reducer, &(FrameState){.units = state->count}));
	result = arena_copy(arena, result, (ColumnType){.length = -1, .alignment = ALIGNOF_INT});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reducer->scratch);

	if (state->owns_value)
		pfree(DatumGetPointer(state->value));
	return result;
}
