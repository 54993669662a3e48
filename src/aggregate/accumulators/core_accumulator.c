/*
 * core_accumulator.c
 *	  Any aggregate with a combine function, through its own functions.
 *
 * Two hidden Agg nodes, a partial and a final one, are never run.  They resolve those functions and
 * are the context that the functions expect to be called in.
 */
#include "postgres.h"

#include "executor/execExpr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/tlist.h"
#include "utils/expandeddatum.h"

#include "aggregate/accumulators/accumulator.h"
#include "batch/numeric_sum.h"
#include "scan/batch_node.h"

/* Past this weight, doubling a row's state is faster than giving the row again. */
#define MAX_REPEATS 32

typedef struct CoreAccumulator
{
	Accumulator base;
	AggState *partial; /* has the transition and serialization functions */
	AggState *final;   /* has the deserialization, combine and final functions */
	ColumnType result_type;
	bool serializes;
	GroupTable doubled; /* has only the memory for a weighted row's own states */
	int64 total_weight; /* which must not overflow a count in those */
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
enter_call(const GroupTable *table, AggState *agg)
{
	CHECK_FOR_INTERRUPTS();
	agg->curaggcontext = table->state_memory;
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
set_state(const GroupTable *table, AggStatePerTrans trans, CoreState *state, NullableDatum value)
{
	*state = (CoreState){.isnull = value.isnull, .started = true, .awaits_input = value.isnull};
	if (!value.isnull)
		state->value = keep_value(table, value.value,
								  (ColumnType){trans->transtypeLen, trans->transtypeByVal});
}

static inline void
start_state(const GroupTable *table, AggStatePerTrans trans, CoreState *state)
{
	if (!state->started)
		set_state(table, trans, state, (NullableDatum){trans->initValue, trans->initValueIsNull});
}

/* Calls the node's transition or combine function, whose other arguments are in place. */
static inline void
advance(const GroupTable *table, AggState *agg, CoreState *state)
{
	AggStatePerTrans trans = agg->pertrans;
	FunctionCallInfo call = trans->transfn_fcinfo;
	Datum value;

	start_state(table, trans, state);
	if (trans->transfn.fn_strict)
	{
		for (int i = 1; i < call->nargs; i++)
		{
			if (call->args[i].isnull)
				return;
		}
		if (state->awaits_input)
		{
			set_state(table, trans, state, call->args[1]);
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
combine(const GroupTable *table, AggState *final, CoreState *state, NullableDatum other)
{
	MemoryContext caller = enter_call(table, final);

	final->pertrans->transfn_fcinfo->args[1] = other;
	advance(table, final, state);
	leave_call(final, caller);
}

/* Makes a state of the row alone, and combines those of its doublings that make up the weight. */
static pg_noinline void
advance_by_doubling(CoreAccumulator *core, const GroupTable *table, CoreState *state, int64 weight)
{
	CoreState power = {0};

	add_to_count(&core->total_weight, weight);
	core->partial->curaggcontext = core->doubled.state_memory;
	advance(&core->doubled, core->partial, &power);
	core->partial->curaggcontext = table->state_memory;
	for (; weight > 0; weight /= 2)
	{
		NullableDatum value = {power.value, power.isnull};

		if (weight % 2 == 1)
			combine(table, core->final, state, value);
		power = (CoreState){0};
		for (int i = 0; i < 2 && weight > 1; i++)
			combine(&core->doubled, core->final, &power, value);
	}
	ResetExprContext(core->doubled.state_memory);
}

STATE_METHOD(update_states, CoreState)
{
	CoreAccumulator *core = (CoreAccumulator *) call->accumulator;
	AggState *agg = core->partial;
	int64 weight = weight_at(call, row);
	NullableDatum *arguments = agg->pertrans->transfn_fcinfo->args + 1;
	List *positions = call->accumulator->input.arguments;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < list_length(positions); i++)
		arguments[i] = column_value(call->columns[list_nth_int(positions, i)], row);
	if (weight > MAX_REPEATS)
		advance_by_doubling(core, call->table, state, weight);
	for (int i = 0; i < weight && weight <= MAX_REPEATS; i++)
		advance(call->table, agg, state);
	reset_if_used(agg->tmpcontext->ecxt_per_tuple_memory);
}

static void
core_update(const StateCall *call)
{
	AggState *agg = ((CoreAccumulator *) call->accumulator)->partial;
	MemoryContext caller = enter_call(call->table, agg);

	update_states(call);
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

RESULT_METHOD(core_export, CoreState)
{
	CoreAccumulator *core = (CoreAccumulator *) call->accumulator;
	NullableDatum value = {state->value, state->isnull || !state->started};
	MemoryContext caller = enter_call(call->table, core->partial);

	if (core->serializes && state->started)
		value = call_on_state(core->partial->pertrans->serialfn_fcinfo, value);
	value = RESULT_IF(!value.isnull, arena_copy(call->arena, value.value, core->base.payload_type));
	leave_call(core->partial, caller);
	return value;
}

STATE_METHOD(core_merge, CoreState)
{
	CoreAccumulator *core = (CoreAccumulator *) call->accumulator;
	AggStatePerTrans trans = core->final->pertrans;
	const CoreState *partial = partial_at(call, row);
	NullableDatum value = column_value(call->values, row);
	MemoryContext caller;

	if (!partial->started)
		return;
	caller = enter_call(call->table, core->final);
	if (core->serializes)
	{
		trans->deserialfn_fcinfo->args[1] = (NullableDatum){0};
		value = call_on_state(trans->deserialfn_fcinfo, value);
	}

	/* Taking the first state as it is counts the initial value once, as serial core does. */
	if (!state->started && !core->serializes)
	{
		set_state(call->table, trans, state, value);
		state->awaits_input = partial->awaits_input;
	}
	else
		combine(call->table, core->final, state, value);
	leave_call(core->final, caller);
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

RESULT_METHOD(core_finish, CoreState)
{
	CoreAccumulator *core = (CoreAccumulator *) call->accumulator;
	MemoryContext caller = enter_call(call->table, core->final);
	NullableDatum value;

	start_state(call->table, core->final->pertrans, state);
	value = (NullableDatum){state->value, state->isnull};
	if (OidIsValid(core->final->peragg->finalfn_oid))
		value = call_final_function(core->final, value);
	value = RESULT_IF(!value.isnull, arena_copy(call->arena, value.value, core->result_type));
	leave_call(core->final, caller);
	return value;
}

/* The aggregate, with no clauses, over one column for each of these expressions. */
static AggState *
create_agg(const Aggref *aggregate, List *inputs, AggSplit split, PlanState *node,
		   List **hidden_aggs)
{
	Aggref *plain = copyObject(unconstify(Aggref *, aggregate));

	plain->args = plain->aggdistinct = NIL;
	plain->aggfilter = NULL;
	foreach_ptr(Expr, input, inputs)
		plain->args =
			append_column(plain->args, hidden_agg_column(foreach_current_index(input), input));
	return hidden_agg_create(node, list_make1(plain), split, inputs, NULL, NULL, hidden_aggs);
}

Accumulator *
core_accumulator_create(const Aggref *aggregate, PlanState *node, List **hidden_aggs)
{
	static const AccumulatorKind kind = {InvalidOid, sizeof(CoreState), core_update,   core_export,
										 core_merge, core_finish,		IGNORES_WEIGHT};
	CoreAccumulator *core = palloc0(sizeof(CoreAccumulator));
	bool serializes = aggregate->aggtranstype == INTERNALOID;
	Oid payload_type = serializes ? BYTEAOID : aggregate->aggtranstype;
	List *payload = list_make1(makeNullConst(payload_type, -1, InvalidOid));

	core->partial = create_agg(aggregate, get_tlist_exprs(aggregate->args, false),
							   AGGSPLIT_INITIAL_SERIAL, node, hidden_aggs);
	core->final = create_agg(aggregate, payload, AGGSPLIT_FINAL_DESERIAL, node, hidden_aggs);
	core->result_type = column_type(aggregate->aggtype);
	core->serializes = serializes;
	core->doubled.state_memory = CreateStandaloneExprContext();
	core->base.kind = &kind;
	core->base.payload_type = column_type(payload_type);
	core->base.finish_may_fail = OidIsValid(core->final->peragg->finalfn_oid);
	return &core->base;
}
