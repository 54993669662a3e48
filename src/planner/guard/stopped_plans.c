/*
 * stopped_plans.c
 *	  Searches a finished plan of core's for work that it may leave undone, and that could fail.
 *
 * While paths are made, demand.c must allow for any plan that core might choose above them.  A
 * joined subquery might be merged, for one, though most are hashed.  Here the choice is known.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "expr/effects.h"
#include "planner/guard/stopped_plans.h"

typedef struct Search
{
	Bitmapset *ctes; /* the ids of their plans */
	Bitmapset *stopped_ctes;
} Search;

static List *
inputs_of(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Append:
			return ((const Append *) plan)->appendplans;
		case T_MergeAppend:
			return ((const MergeAppend *) plan)->mergeplans;
		case T_CustomScan:
			return lappend(list_copy(((const CustomScan *) plan)->custom_plans), outerPlan(plan));
		case T_SubqueryScan:
			return list_make1(((const SubqueryScan *) plan)->subplan);
		default:
			return list_make2(outerPlan(plan), innerPlan(plan));
	}
}

/* Apart from its inputs. */
static bool
node_may_fail(const Plan *plan)
{
	List *exprs = list_make2(plan->targetlist, plan->qual);

	if (IsA(plan, ForeignScan) || IsA(plan, CustomScan) || IsA(plan, RecursiveUnion))
		return true;
	if (IsA(plan, NestLoop) || IsA(plan, MergeJoin) || IsA(plan, HashJoin))
		exprs = lappend(exprs, ((const Join *) plan)->joinqual);
	if (IsA(plan, MergeJoin))
		exprs = lappend(exprs, ((const MergeJoin *) plan)->mergeclauses);
	else if (IsA(plan, HashJoin))
		exprs = lappend(exprs, ((const HashJoin *) plan)->hashkeys);
	else if (IsA(plan, IndexScan))
		exprs = lappend(exprs, ((const IndexScan *) plan)->indexqual);
	else if (IsA(plan, IndexOnlyScan))
		exprs = lappend(exprs, ((const IndexOnlyScan *) plan)->indexqual);
	else if (IsA(plan, BitmapIndexScan))
		exprs = lappend(exprs, ((const BitmapIndexScan *) plan)->indexqual);
	else if (IsA(plan, ValuesScan))
		exprs = lappend(exprs, ((const ValuesScan *) plan)->values_lists);
	return has_effects((Node *) exprs, EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
}

static bool
may_stop_input(const Plan *plan, const Plan *input, bool is_stopped)
{
	switch (nodeTag(plan))
	{
		case T_Sort:
		case T_Hash:
			return false;
		case T_Agg:
			return is_stopped && ((const Agg *) plan)->aggstrategy != AGG_HASHED;
		case T_Limit:
			return is_stopped || ((const Limit *) plan)->limitCount != NULL;
		case T_MergeJoin:
			return true;
		case T_NestLoop:
			return is_stopped ||
				   (input == innerPlan(plan) && (((const Join *) plan)->jointype == JOIN_SEMI ||
												 ((const Join *) plan)->jointype == JOIN_ANTI));
		case T_WindowAgg:
			return is_stopped || ((const WindowAgg *) plan)->runCondition != NIL;
		default:
			return is_stopped;
	}
}

static bool
search_plan(Search *search, const Plan *plan, bool is_stopped)
{
	ListCell *cell;

	if (plan == NULL)
		return false;
	check_stack_depth();

	/* Its one row needs all of its work. */
	if (IsA(plan, Agg) && ((const Agg *) plan)->aggstrategy == AGG_PLAIN)
		is_stopped = false;
	if (is_stopped && node_may_fail(plan))
		return true;

	if (IsA(plan, CteScan))
	{
		int id = ((const CteScan *) plan)->ctePlanId;

		search->ctes = bms_add_member(search->ctes, id);
		if (is_stopped)
			search->stopped_ctes = bms_add_member(search->stopped_ctes, id);
	}
	foreach(cell, inputs_of(plan))
	{
		if (search_plan(search, lfirst(cell), may_stop_input(plan, lfirst(cell), is_stopped)))
			return true;
	}
	return false;
}

bool
stop_may_hide_error(const PlannedStmt *statement, bool caller_may_stop)
{
	Search search = {0};

	if (search_plan(&search, statement->planTree, caller_may_stop))
		return true;

	/* A CTE's readers are planned after it.  Any other subplan may be that of an EXISTS. */
	for (int id = list_length(statement->subplans); id > 0; id--)
	{
		if (search_plan(&search, list_nth(statement->subplans, id - 1),
						!bms_is_member(id, search.ctes) || bms_is_member(id, search.stopped_ctes)))
			return true;
	}
	return false;
}
