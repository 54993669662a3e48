/*
 * control.c
 *	  The trial: executions that skewsalt.control_rate leaves to core's plan.
 *
 * Only an execution whose plan we have changed takes part, so the two groups get the same mix of
 * parameters.  The draw is made as it starts.  Core's plan is made for the first control, and then
 * kept inside ours, provided that what locks or invalidates ours does so for both.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/pg_prng.h"

#include "planner/analysis/plan_walk.h"
#include "planner/driver/second_plan.h"
#include "settings.h"

bool control_suspended = false;

bool
control_is_on(void)
{
	return skewsalt_control_rate > 0 && !control_suspended;
}

/* What tells a node from others of its kind, costs aside. */
static uint32
variant_of(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_SeqScan:
			return ((const Scan *) plan)->scanrelid;
		case T_IndexScan:
			return ((const IndexScan *) plan)->indexid;
		case T_IndexOnlyScan:
			return ((const IndexOnlyScan *) plan)->indexid;
		case T_BitmapIndexScan:
			return ((const BitmapIndexScan *) plan)->indexid;
		case T_Agg:
			return ((const Agg *) plan)->aggstrategy;
		case T_Gather:
			return ((const Gather *) plan)->num_workers;
		default:
			return 0;
	}
}

static Plan *
add_to_shape(Plan *plan, void *shape)
{
	uint32 traits[] = {nodeTag(plan), variant_of(plan), plan->parallel_aware};

	*(uint64 *) shape =
		hash_bytes_extended((const unsigned char *) traits, sizeof(traits), *(uint64 *) shape);
	return plan;
}

uint64
shape_of_plan(PlannedStmt *plan)
{
	uint64 shape = 0;

	walk_statement(plan, add_to_shape, &shape);
	return shape;
}

PlannedStmt *
draw_control(const QueryDesc *execution, PlanNotes *notes)
{
	PlannedStmt *plan;
	MemoryContext caller;

	if (!control_is_on() || pg_prng_double(&pg_global_prng_state) >= skewsalt_control_rate)
		return NULL;
	if (notes->control)
		return notes->control;

	/* Later executions lock only our plan's tables, and core's may have pruned fewer partitions. */
	plan = plan_again(execution, notes, PLAN_CONTROL);
	if (!notes->is_generic ||
		list_difference_oid(plan->relationOids, execution->plannedstmt->relationOids) != NIL)
		return plan;

	caller = MemoryContextSwitchTo(GetMemoryChunkContext(notes));
	notes->control = copyObject(plan);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(notes_of(plan)->context);
	notes_of(notes->control)->context = NULL;
	return notes->control;
}
