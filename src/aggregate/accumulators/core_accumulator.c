/*
 * core_accumulator.c
 *	  Any aggregate with a combine function, through its own functions.
 *
 * Two hidden Agg nodes, a partial and a final one, are never run.  They resolve those functions and
 * are the context that the functions expect to be called in.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/execExpr.h"
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/tlist.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"

#include "aggregate/accumulators/accumulator_kinds.h"
#include "aggregate/accumulators/hidden_agg.h"
#include "expr/core_expr.h"

typedef struct CoreAccumulator
{
	Accumulator base;
	AggState *partial; /* has the transition and serialization functions */
	AggState *final;   /* has the deserialization, combine and final functions */
	ColumnType result_type;
	bool serializes;
} CoreAccumulator;

typedef struct CoreState
{
	Datum value;
	bool isnull;
	bool started;
	bool awaits_input; /* a strict function's first input is to become the state */
} CoreState;

/* Returns the caller's memory context.  The new one lasts until leave_call(). */
static MemoryContext
enter_call(States states, AggState *agg)
{
	CHECK_FOR_INTERRUPTS();
	agg->curaggcontext = states.memory;
	agg->curpertrans = agg->pertrans;
	return MemoryContextSwitchTo(agg->tmpcontext->ecxt_per_tuple_memory);
}

static void
leave_call(AggState *agg, MemoryContext caller)
{
	MemoryContextSwitchTo(caller);
	ResetExprContext(agg->tmpcontext);
}

static void
set_state(States states, AggStatePerTrans trans, CoreState *state, NullableDatum value)
{
	MemoryContext caller = MemoryContextSwitchTo(states_memory(states));

	*state = (CoreState){.isnull = value.isnull, .started = true, .awaits_input = value.isnull};
	if (!value.isnull)
		state->value = datumCopy(value.value, trans->transtypeByVal, trans->transtypeLen);
	MemoryContextSwitchTo(caller);
}

static inline void
start_state(States states, AggStatePerTrans trans, CoreState *state)
{
	if (!state->started)
		set_state(states, trans, state, (NullableDatum){trans->initValue, trans->initValueIsNull});
}

/* Calls the node's transition or combine function, whose other arguments are in place. */
static inline void
advance(States states, AggState *agg, CoreState *state)
{
	AggStatePerTrans trans = agg->pertrans;
	FunctionCallInfo call = trans->transfn_fcinfo;
	Datum value;

	start_state(states, trans, state);
	if (trans->transfn.fn_strict)
	{
		for (int i = 1; i < call->nargs; i++)
		{
			if (call->args[i].isnull)
				return;
		}
		if (state->awaits_input)
		{
			set_state(states, trans, state, call->args[1]);
			return;
		}
		if (state->isnull)
			return;
	}

	call->args[0] = (NullableDatum){state->value, state->isnull};
	call->isnull = false;
	value = FunctionCallInvoke(call);
	if (!trans->transtypeByVal && value != state->value)
	{
		value = ExecAggCopyTransValue(agg, trans, value, call->isnull, state->value, state->isnull);

		/* That left the states' context current, where the next call's garbage would stay. */
		MemoryContextSwitchTo(agg->tmpcontext->ecxt_per_tuple_memory);
	}
	*state = (CoreState){.value = value, .isnull = call->isnull, .started = true};
}

static void
core_update(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	AggState *agg = ((CoreAccumulator *) self)->partial;
	NullableDatum *arguments = agg->pertrans->transfn_fcinfo->args + 1;
	MemoryContext caller = enter_call(states, agg);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		foreach(cell, self->input.arguments)
			arguments[foreach_current_index(cell)] = (NullableDatum){
				columns[lfirst_int(cell)].values[row], columns[lfirst_int(cell)].nulls[row]};
		advance(states, agg, state_of(states, row));
		reset_if_used(agg->tmpcontext->ecxt_per_tuple_memory);
	}
	leave_call(agg, caller);
}

/* Calls a function whose first argument is a state, unless it is strict and an argument is NULL. */
static NullableDatum
call_on_state(FunctionCallInfo call, NullableDatum state)
{
	Datum result;

	call->args[0] = state;
	for (int i = 0; i < call->nargs && call->flinfo->fn_strict; i++)
	{
		if (call->args[i].isnull)
			return (NullableDatum){.isnull = true};
	}
	call->isnull = false;
	result = FunctionCallInvoke(call);
	return (NullableDatum){result, call->isnull};
}

static void
store_value(Column column, int row, NullableDatum value, ColumnType type, Arena *arena)
{
	column.nulls[row] = value.isnull;
	column.values[row] = value.isnull ? 0 : arena_copy(arena, value.value, type);
}

static void
core_export(Accumulator *self, States states, int count, Column payload, Arena *arena)
{
	CoreAccumulator *core = (CoreAccumulator *) self;

	for (int i = 0; i < count; i++)
	{
		CoreState *state = state_of(states, i);
		NullableDatum value = {state->value, state->isnull || !state->started};
		MemoryContext caller = enter_call(states, core->partial);

		if (core->serializes && state->started)
			value = call_on_state(core->partial->pertrans->serialfn_fcinfo, value);
		store_value(payload, i, value, self->payload_type, arena);
		leave_call(core->partial, caller);
	}
}

static void
core_merge(Accumulator *self, States states, const Datum *partials, Column payload,
		   const Selection *selection)
{
	CoreAccumulator *core = (CoreAccumulator *) self;
	AggStatePerTrans trans = core->final->pertrans;

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		const CoreState *partial = partial_state_of(states, partials, row);
		CoreState *state = state_of(states, row);
		NullableDatum value = {payload.values[row], payload.nulls[row]};
		MemoryContext caller;

		if (!partial->started)
			continue;
		caller = enter_call(states, core->final);
		if (core->serializes)
		{
			trans->deserialfn_fcinfo->args[1] = (NullableDatum){0};
			value = call_on_state(trans->deserialfn_fcinfo, value);
		}

		/* Taking the first state as it is counts the initial value once, as serial core does. */
		if (!state->started && !core->serializes)
		{
			set_state(states, trans, state, value);
			state->awaits_input = partial->awaits_input;
		}
		else
		{
			trans->transfn_fcinfo->args[1] = value;
			advance(states, core->final, state);
		}
		leave_call(core->final, caller);
	}
}

static NullableDatum
call_final_function(AggState *agg, NullableDatum state)
{
	LOCAL_FCINFO(call, FUNC_MAX_ARGS);
	AggStatePerAgg aggregate = agg->peragg;

	InitFunctionCallInfoData(*call, &aggregate->finalfn, aggregate->numFinalArgs,
							 agg->pertrans->aggCollation, (Node *) agg, NULL);
	for (int i = 1; i < call->nargs; i++)
		call->args[i] = (NullableDatum){.isnull = true};

	state.value =
		MakeExpandedObjectReadOnly(state.value, state.isnull, agg->pertrans->transtypeLen);
	agg->curperagg = aggregate;
	state = call_on_state(call, state);
	agg->curperagg = NULL;
	return state;
}

static void
core_finish(Accumulator *self, States states, int count, Column result, Arena *arena)
{
	CoreAccumulator *core = (CoreAccumulator *) self;

	for (int i = 0; i < count; i++)
	{
		CoreState *state = state_of(states, i);
		MemoryContext caller = enter_call(states, core->final);
		NullableDatum value;

		start_state(states, core->final->pertrans, state);
		value = (NullableDatum){state->value, state->isnull};
		if (OidIsValid(core->final->peragg->finalfn_oid))
			value = call_final_function(core->final, value);
		store_value(result, i, value, core->result_type, arena);
		leave_call(core->final, caller);
	}
}

/* The aggregate, with no clauses, over one column for each of these expressions. */
static AggState *
create_agg(const Aggref *aggregate, List *inputs, AggSplit split, PlanState *node,
		   List **hidden_aggs)
{
	Aggref *plain = copyObject(unconstify(Aggref *, aggregate));
	ListCell *cell;

	plain->args = plain->aggdistinct = NIL;
	plain->aggfilter = NULL;
	foreach(cell, inputs)
	{
		int column = foreach_current_index(cell);

		plain->args = lappend(plain->args, makeTargetEntry(hidden_agg_column(column, lfirst(cell)),
														   (AttrNumber) (column + 1), NULL, false));
	}
	return hidden_agg_create(node, list_make1(plain), split, inputs, NULL, NULL, hidden_aggs);
}

Accumulator *
core_accumulator_create(const Aggref *aggregate, AccumulatorInput input, PlanState *node,
						List **hidden_aggs)
{
	static const AccumulatorMethods methods = {sizeof(CoreState), core_update, core_export,
											   core_merge, core_finish};
	CoreAccumulator *core =
		(CoreAccumulator *) accumulator_alloc(sizeof(CoreAccumulator), &methods, input);
	bool serializes = aggregate->aggtranstype == INTERNALOID;
	Oid payload_type = serializes ? BYTEAOID : aggregate->aggtranstype;
	List *payload = list_make1(makeNullConst(payload_type, -1, InvalidOid));

	core->partial = create_agg(aggregate, get_tlist_exprs(aggregate->args, false),
							   AGGSPLIT_INITIAL_SERIAL, node, hidden_aggs);
	core->final = create_agg(aggregate, payload, AGGSPLIT_FINAL_DESERIAL, node, hidden_aggs);
	core->result_type = column_type(aggregate->aggtype);
	core->serializes = serializes;
	core->base.payload_type = column_type(payload_type);
	core->base.finish_may_fail = OidIsValid(core->final->peragg->finalfn_oid);
	return &core->base;
}
