/*
 * plan_walk.c
 *	  Visits the nodes of a finished plan.  Core has a walker only for their executor states.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"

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

bool
collect_subplans(Node *node, List **subplans)
{
	if (node && IsA(node, SubPlan))
		*subplans = lappend(*subplans, node);
	return expression_tree_walker(node, collect_subplans, subplans);
}

List *
plan_expressions(const Plan *plan)
{
	List *exprs = list_make2(plan->targetlist, plan->qual);

	if (IsA(plan, NestLoop) || IsA(plan, MergeJoin) || IsA(plan, HashJoin))
		return lappend(exprs, ((const Join *) plan)->joinqual);
	if (IsA(plan, Result))
		return lappend(exprs, ((const Result *) plan)->resconstantqual);
	return IsA(plan, CustomScan) ? lappend(exprs, ((const CustomScan *) plan)->custom_exprs) :
								   exprs;
}

List *
called_subplans(const Plan *plan)
{
	List *subplans = NIL;

	collect_subplans((Node *) plan_expressions(plan), &subplans);
	return subplans;
}

/* The top of a block's plan has the block's init plans and column names. */
Plan *
remove_top_node(Plan *top)
{
	Plan *child = outerPlan(top);

	apply_tlist_labeling(child->targetlist, top->targetlist);
	child->initPlan = list_concat(top->initPlan, child->initPlan);
	child->parallel_safe = top->parallel_safe;
	child->extParam = top->extParam;
	child->allParam = bms_union(top->allParam, child->allParam);
	return child;
}
