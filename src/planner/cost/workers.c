/*
 * workers.c
 *	  Leaves a Gather of salted nodes only the workers that repay their start.
 *
 * Core prices a Gather beside its own nodes, in which a unit of cost lasts far longer than in ours.
 * Charging our paths more would only hand the work to core's parallel plan.  So the plan is chosen
 * at core's price, and then loses the workers.  With none, the leader runs it, as under a cursor.
 * A Gather of nothing but joins has gone by now, if join/serial_paths.c could do without it.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "kernels/kernels.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/context/statement.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"

static Plan *
note_team(Plan *plan, void *found)
{
	*(bool *) found |= plan->parallel_aware && entry_of_plan(plan) != NULL;
	return plan;
}

/* md5() or a regular expression has a comparison's cost, and takes a hundred times as long. */
static bool
may_be_slow(Node *node, void *unused)
{
	const FuncExpr *call = (FuncExpr *) node;
	const OpExpr *test = (OpExpr *) node;

	if (node == NULL)
		return false;
	if ((IsA(node, FuncExpr) && !find_kernel(call->funcid, call->inputcollid)) ||
		(IsA(node, OpExpr) && !find_kernel(test->opfuncid, test->inputcollid) &&
		 !get_func_leakproof(test->opfuncid)))
		return contain_var_clause(node);
	return IsA(node, SubPlan) || expression_tree_walker(node, may_be_slow, NULL);
}

/* An aggregate's target list is only for its groups. */
static Plan *
note_slow_call(Plan *plan, void *found)
{
	const NodeEntry *entry = entry_of_plan(plan);
	List *exprs = entry && entry->operation == OPERATION_AGGREGATE ?
					  ((CustomScan *) plan)->custom_exprs :
					  plan_expressions(plan);

	*(bool *) found |= may_be_slow((Node *) exprs, NULL);
	return plan;
}

static int
count_paying_workers(Plan *input, int workers)
{
	Cost work = input->total_cost * count_sharers(&(Path){.parallel_workers = workers});
	bool is_ours = false;
	bool has_slow_call = false;

	walk_plan(input, note_team, &is_ours);
	if (is_ours)
		walk_plan(input, note_slow_call, &has_slow_call);
	if (!is_ours || has_slow_call)
		return workers;
	if (work - input->total_cost < WORKER_MARGIN * parallel_setup_cost)
		return 0;
	while (workers > 1 &&
		   work / workers - work / (workers + 1) < FURTHER_WORKER_MARGIN * parallel_setup_cost)
		workers--;
	return workers;
}

static Plan *
limit_gather(Plan *plan, void *unused)
{
	int *workers = IsA(plan, Gather)	  ? &((Gather *) plan)->num_workers :
				   IsA(plan, GatherMerge) ? &((GatherMerge *) plan)->num_workers :
											NULL;

	if (workers)
		*workers = count_paying_workers(outerPlan(plan), *workers);
	return plan;
}

void
limit_workers(PlannedStmt *statement)
{
	if (statement->parallelModeNeeded && parallel_leader_participation &&
		!current_statement->is_hinted)
		walk_statement(statement, limit_gather, NULL);
}
