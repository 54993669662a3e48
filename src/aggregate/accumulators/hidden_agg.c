/*
 * hidden_agg.c
 *	  An Agg node of core's, outside the plan tree, over rows that we supply.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"

#include "aggregate/accumulators/accumulator.h"
#include "scan/batch_node.h"

/* The Agg's child is a Result in form only: we replace the function that gives its rows. */
typedef struct SourcePlan
{
	Result result;
	RowSource source;
	void *argument;
} SourcePlan;

static TupleTableSlot *
next_source_row(PlanState *state)
{
	const SourcePlan *plan = (SourcePlan *) state->plan;
	TupleTableSlot *slot = ExecClearTuple(state->ps_ResultTupleSlot);

	return plan->source(plan->argument, slot) ? ExecStoreVirtualTuple(slot) : NULL;
}

Expr *
hidden_agg_column(int column, const Expr *like)
{
	return (Expr *) makeVar(OUTER_VAR, (AttrNumber) (column + 1), exprType((const Node *) like),
							exprTypmod((const Node *) like), exprCollation((const Node *) like), 0);
}

static bool
computes_expressions(const Aggref *aggregate)
{
	foreach_ptr(Node, expr, lappend(get_tlist_exprs(aggregate->args, true), aggregate->aggfilter))
	{
		if (expr != NULL && !IsA(expr, Var) && !IsA(expr, Const))
			return true;
	}
	return false;
}

AggState *
hidden_agg_create(PlanState *parent, List *aggregates, AggSplit split, List *columns,
				  RowSource source, void *argument, List **hidden_aggs)
{
	EState *estate = parent->state;
	int instrument = estate->es_instrument;
	int jit_flags = estate->es_jit_flags;
	MemoryContext query_context = estate->es_query_cxt;
	bool computes = false;
	Agg *agg = makeNode(Agg);
	SourcePlan *child = (SourcePlan *) newNode(sizeof(SourcePlan), T_Result);
	AggState *state;

	agg->aggstrategy = AGG_PLAIN;
	agg->aggsplit = split;
	agg->numGroups = 1;
	outerPlan(agg) = (Plan *) child;
	child->source = source;
	child->argument = argument;
	foreach_ptr(Node, like, columns)
		child->result.plan.targetlist =
			append_column(child->result.plan.targetlist,
						  makeNullConst(exprType(like), exprTypmod(like), exprCollation(like)));
	foreach_node(Aggref, original, aggregates)
	{
		Aggref *aggregate = copyObject(original);

		aggregate->aggno = aggregate->aggtransno = foreach_current_index(original);
		computes |= computes_expressions(aggregate);
		mark_partial_aggref(aggregate, split);
		agg->plan.targetlist = append_column(agg->plan.targetlist, aggregate);
	}

	/*
	 * Nobody would see its instrumentation, and fetching columns is not worth compiling.  Its
	 * states and all its other memory go under the current context, where the meter counts them.
	 */
	estate->es_instrument = 0;
	estate->es_jit_flags = computes ? jit_flags : 0;
	estate->es_query_cxt = CurrentMemoryContext;
	state = castNode(AggState, ExecInitNode(&agg->plan, estate, 0));
	estate->es_instrument = instrument;
	estate->es_jit_flags = jit_flags;
	estate->es_query_cxt = query_context;

	ExecSetExecProcNode(outerPlanState(state), next_source_row);
	*hidden_aggs = lappend(*hidden_aggs, state);
	return state;
}
