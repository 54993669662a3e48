/*
 * frame_state.c
 *	  Prepares a function to reduce frames, and turns a sum into its result.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "window/frame_state.h"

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

Datum
numeric_result(Reducer *reducer, FrameState *state, Arena *arena)
{
	bool average = reducer->kind == FUNCTION_AVG_INTEGER || reducer->kind == FUNCTION_AVG_NUMERIC;
	Arena scratch;
	MemoryContext caller;
	Datum result;

	if (!average && state->sum.rest == NULL)
		return numeric_sum_result(&state->sum, arena);

	scratch = (Arena){.context = reducer->scratch};
	caller = MemoryContextSwitchTo(reducer->scratch);
	result = numeric_sum_result(&state->sum, &scratch);
	if (average)
		result = DirectFunctionCall2(numeric_div, result,
									 numeric_from_units(state->count, 0, 0, &scratch));
	result = arena_copy(arena, result, (ColumnType){.length = -1, .alignment = ALIGNOF_INT});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reducer->scratch);

	if (state->sum.rest)
		pfree(state->sum.rest);
	return result;
}
