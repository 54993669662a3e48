/*
 * repeated_gathers.c
 *	  Keeps a nested loop from running a parallel SaltedAggregate again for each outer row.
 *
 *		FROM misjudged m JOIN (SELECT k, count(*) AS n FROM t GROUP BY k) g ON g.n > m.threshold
 *
 * Core leaves out the loop's Materialize when it expects one outer row.  If there are more, its
 * own plan still does well, since the leader's HashAggregate keeps its groups.  Ours are finished
 * in the workers, which a Gather starts afresh for each scan.  So such a loop always gets its
 * Materialize.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/cost.h"
#include "optimizer/planmain.h"

#include "planner/aggregate/aggregate_paths.h"
#include "planner/analysis/plan_walk.h"
#include "scan/batch_node.h"

static Plan *
note_parallel_aggregate(Plan *plan, void *found)
{
	*(bool *) found |= plan->parallel_aware && IsA(plan, CustomScan) &&
					   ((CustomScan *) plan)->methods == &salted_aggregate_scan_methods;
	return plan;
}

static Plan *
note_gathered_aggregate(Plan *plan, void *found)
{
	if (IsA(plan, Gather) || IsA(plan, GatherMerge))
		walk_plan(plan, note_parallel_aggregate, found);
	return plan;
}

/* References are already resolved.  A node's id matters only beneath a Gather. */
static Plan *
make_material(Plan *input)
{
	Plan *plan = materialize_finished_plan(input);

	plan->plan_node_id = input->plan_node_id;
	plan->extParam = bms_copy(input->extParam);
	plan->allParam = bms_copy(input->extParam);
	plan->targetlist = refer_to_columns(input->targetlist, OUTER_VAR);
	return plan;
}

static Plan *
materialize_inner_side(Plan *plan, void *argument)
{
	bool found = false;

	if (!IsA(plan, NestLoop) || ((NestLoop *) plan)->nestParams != NIL ||
		ExecMaterializesOutput(nodeTag(innerPlan(plan))))
		return plan;
	walk_plan(innerPlan(plan), note_gathered_aggregate, &found);
	if (found)
		innerPlan(plan) = make_material(innerPlan(plan));
	return plan;
}

void
materialize_repeated_gathers(PlannedStmt *statement)
{
	if (statement->parallelModeNeeded && enable_material)
		walk_statement(statement, materialize_inner_side, NULL);
}
