/*
 * plan_walk.c
 *	  Visits the nodes of a finished plan.  Core has a walker only for their executor states.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "planner/analysis/plan_walk.h"

static void
walk_plans(List *plans, PlanVisitor visit, void *context)
{
	ListCell *cell;

	foreach(cell, plans)
		lfirst(cell) = walk_plan(lfirst(cell), visit, context);
}

Plan *
walk_plan(Plan *plan, PlanVisitor visit, void *context)
{
	if (plan == NULL)
		return NULL;

	check_stack_depth();
	outerPlan(plan) = walk_plan(outerPlan(plan), visit, context);
	innerPlan(plan) = walk_plan(innerPlan(plan), visit, context);
	switch (nodeTag(plan))
	{
		case T_Append:
			walk_plans(((Append *) plan)->appendplans, visit, context);
			break;
		case T_MergeAppend:
			walk_plans(((MergeAppend *) plan)->mergeplans, visit, context);
			break;
		case T_BitmapAnd:
			walk_plans(((BitmapAnd *) plan)->bitmapplans, visit, context);
			break;
		case T_BitmapOr:
			walk_plans(((BitmapOr *) plan)->bitmapplans, visit, context);
			break;
		case T_CustomScan:
			walk_plans(((CustomScan *) plan)->custom_plans, visit, context);
			break;
		case T_SubqueryScan:
			((SubqueryScan *) plan)->subplan =
				walk_plan(((SubqueryScan *) plan)->subplan, visit, context);
			break;
		default:
			break;
	}
	return visit(plan, context);
}

void
walk_statement(PlannedStmt *statement, PlanVisitor visit, void *context)
{
	statement->planTree = walk_plan(statement->planTree, visit, context);
	walk_plans(statement->subplans, visit, context);
}
