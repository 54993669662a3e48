/*
 * hidden_agg.c
 *	  An Agg node of core's, outside the plan tree, over rows that we supply.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"

#include "aggregate/accumulators/hidden_agg.h"
#include "scan/batch_node.h"

typedef struct SourceState
{
	CustomScanState css;
	RowSource source;
	void *argument;
} SourceState;

static void
begin_source(CustomScanState *state, EState *estate, int eflags)
{
}

static TupleTableSlot *
next_source_row(CustomScanState *state)
{
	SourceState *self = (SourceState *) state;
	TupleTableSlot *slot = ExecClearTuple(state->ss.ss_ScanTupleSlot);

	return self->source(self->argument, slot) ? ExecStoreVirtualTuple(slot) : NULL;
}

static void
leave_source(CustomScanState *state)
{
}

static Node *
create_source_state(CustomScan *scan)
{
	static const CustomExecMethods methods = {.CustomName = "SaltedGroup",
											  .BeginCustomScan = begin_source,
											  .ExecCustomScan = next_source_row,
											  .EndCustomScan = leave_source,
											  .ReScanCustomScan = leave_source};
	SourceState *state = (SourceState *) newNode(sizeof(SourceState), T_CustomScanState);

	state->css.methods = &methods;
	return (Node *) state;
}

static Expr *
make_column(int varno, int column, const Expr *like)
{
	return (Expr *) makeVar(varno, (AttrNumber) (column + 1), exprType((const Node *) like),
							exprTypmod((const Node *) like), exprCollation((const Node *) like), 0);
}

Expr *
hidden_agg_column(int column, const Expr *like)
{
	return make_column(OUTER_VAR, column, like);
}

static Plan *
make_source_plan(List *columns)
{
	static const CustomScanMethods methods = {"SaltedGroup", create_source_state};
	CustomScan *scan = makeNode(CustomScan);

	foreach_ptr(Expr, column, columns)
		scan->custom_scan_tlist = append_column(
			scan->custom_scan_tlist, make_column(INDEX_VAR, foreach_current_index(column), column));
	scan->scan.plan.targetlist = scan->custom_scan_tlist;
	scan->methods = &methods;
	return &scan->scan.plan;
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
	AggState *state;

	agg->aggstrategy = AGG_PLAIN;
	agg->aggsplit = split;
	agg->numGroups = 1;
	outerPlan(agg) = make_source_plan(columns);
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

	((SourceState *) outerPlanState(state))->source = source;
	((SourceState *) outerPlanState(state))->argument = argument;
	*hidden_aggs = lappend(*hidden_aggs, state);
	return state;
}
