/*
 * proxy.c
 *	  What the nodes share that stand in for a finished plan, and answer for it when they can.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "runtime/shared_area.h"
#include "scan/batch_node.h"
#include "subquery/proxy.h"

CustomScan *
make_proxy(PlannerGlobal *glob, const CustomScanMethods *methods, Plan *child)
{
	CustomScan *proxy = makeNode(CustomScan);
	Plan *plan = &proxy->scan.plan;

	*plan = *child;
	plan->type = T_CustomScan;
	plan->plan_node_id = glob->lastPlanNodeId++;
	plan->parallel_aware = plan->async_capable = false;
	plan->targetlist = refer_to_columns(child->targetlist, INDEX_VAR);
	plan->qual = plan->initPlan = NIL;
	plan->extParam = bms_copy(child->extParam);
	plan->allParam = bms_copy(child->extParam);
	outerPlan(plan) = child;
	innerPlan(plan) = NULL;
	proxy->custom_scan_tlist = refer_to_columns(child->targetlist, OUTER_VAR);
	proxy->methods = methods;
	return proxy;
}

/* The top of a block's plan has the block's init plans and column names. */
Plan *
remove_top_node(Plan *top)
{
	Plan *child = outerPlan(top);

	apply_tlist_labeling(child->targetlist, top->targetlist);
	child->initPlan = list_concat(top->initPlan, child->initPlan);
	child->extParam = top->extParam;
	child->allParam = bms_union(top->allParam, child->allParam);
	return child;
}

static bool
collect_param_ids(Node *node, Bitmapset **ids)
{
	if (node && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		*ids = bms_add_member(*ids, ((Param *) node)->paramid);
	return expression_tree_walker(node, collect_param_ids, ids);
}

Bitmapset *
exec_param_ids(void *exprs)
{
	Bitmapset *ids = NULL;

	collect_param_ids(exprs, &ids);
	return ids;
}

Node *
proxy_create_state(Size size, const CustomExecMethods *methods)
{
	CustomScanState *state = (CustomScanState *) newNode(size, T_CustomScanState);

	state->methods = methods;
	return (Node *) state;
}

void
proxy_begin(CustomScanState *state, int eflags)
{
	PlanState *node = &state->ss.ps;

	outerPlanState(node) = ExecInitNode(outerPlan(node->plan), node->state, eflags);
	if (node->plan->parallel_aware)
		allowance_enroll(node->state);
	node->resultopsset = true;
	node->resultopsfixed = false;
}

TupleTableSlot *
proxy_slot_for(PlanState *plan)
{
	return ExecInitExtraTupleSlot(plan->state, ExecGetResultType(plan), &TTSOpsMinimalTuple);
}

MinimalTuple
row_of_slot(TupleTableSlot *slot, ExprContext *context)
{
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	MinimalTuple row = ExecFetchSlotMinimalTuple(slot, &(bool){false});

	MemoryContextSwitchTo(caller);
	return row;
}

TupleTableSlot *
proxy_first_row(PlanState *child)
{
	/* With changed parameters, ExecProcNode() does the rescan. */
	if (child->chgParam == NULL)
		ExecReScan(child);
	return ExecProcNode(child);
}

bool
other_params_changed(const PlanState *node, const Bitmapset *params)
{
	return bms_nonempty_difference(node->chgParam, params);
}

void
proxy_explain_list(PlanState *node, const char *label, List *exprs, List *ancestors,
				   ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, node->plan, ancestors);
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		texts = lappend(
			texts, deparse_expression(lfirst(cell), context, explain_qualifies_names(es), false));
	ExplainPropertyList(label, texts, es);
}
