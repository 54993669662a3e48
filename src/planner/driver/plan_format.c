/*
 * plan_format.c
 *	  Keeps a worker from running a plan that another release of the library made.
 *
 * A connection keeps the library that it loaded, but each of its workers loads the file anew.
 * After an upgrade they would disagree about the layout of plans and of shared memory.
 */
#include "postgres.h"

#include "access/parallel.h"

#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/driver/driver.h"

/* Each release has its own.  0.1.0 stamped nothing. */
#define PLAN_FORMAT 3

/* Core uses only the lowest bits of CustomScan.flags. */
#define FORMAT_SHIFT 24

static Plan *
stamp_node(Plan *node, void *context)
{
	if (entry_of_plan(node))
		castNode(CustomScan, node)->flags |= PLAN_FORMAT << FORMAT_SHIFT;
	return node;
}

static Plan *
check_node(Plan *node, void *context)
{
	if (entry_of_plan(node) && castNode(CustomScan, node)->flags >> FORMAT_SHIFT != PLAN_FORMAT)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("skewsalt's library was replaced after this connection loaded it"),
				errhint("Reconnect."));
	return node;
}

void
stamp_plan_format(PlannedStmt *plan)
{
	/* A worker checks the plans that it makes itself too, for the queries of a function. */
	if (plan->parallelModeNeeded || IsParallelWorker())
		walk_statement(plan, stamp_node, NULL);
}

void
check_plan_format(PlannedStmt *plan)
{
	walk_statement(plan, check_node, NULL);
}
