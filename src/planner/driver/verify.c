/*
 * verify.c
 *	  With assertions, checks what core's executor assumes of a plan and our passes could break.
 *
 * Core numbers a plan's nodes, resolves its references and works out its parameters before the
 * finishing passes run, so a pass that adds a node must do all that by hand.  A slip would seldom
 * fail outright: it would give stale rows after a rescan, or the same rows from every worker.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/driver/driver.h"

#ifdef USE_ASSERT_CHECKING

typedef struct Check
{
	const PlannedStmt *statement;
	const char *last_step;
	bool is_finished; /* until then, a subplan for workers may not be marked safe */
	const Plan *node;
	Bitmapset *seen;	 /* node ids */
	Bitmapset *gathered; /* those beneath a Gather */
} Check;

static void
require(const Check *check, bool holds, const char *fault)
{
	if (!holds)
		elog(ERROR, "after %s, plan node %d %s", check->last_step, check->node->plan_node_id,
			 fault);
}

static bool
is_gather(const Plan *plan)
{
	return IsA(plan, Gather) || IsA(plan, GatherMerge);
}

static Plan *
note_id(Plan *plan, void *ids)
{
	*(Bitmapset **) ids = bms_add_member(*(Bitmapset **) ids, plan->plan_node_id);
	return plan;
}

static Plan *
note_in_worker(Plan *plan, void *context)
{
	Check *check = context;

	foreach_node(SubPlan, subplan, called_subplans(plan))
		walk_plan(list_nth(check->statement->subplans, subplan->plan_id - 1), note_in_worker,
				  check);
	return note_id(plan, &check->gathered);
}

static Plan *
note_gathered(Plan *plan, void *check)
{
	if (is_gather(plan))
		walk_plan(outerPlan(plan), note_in_worker, check);
	return plan;
}

static void
check_var(const Check *check, const Var *var)
{
	const Plan *node = check->node;
	const List *columns;

	if (var->varno == OUTER_VAR && outerPlan(node))
		columns = outerPlan(node)->targetlist;
	else if (var->varno == INNER_VAR && innerPlan(node))
		columns = innerPlan(node)->targetlist;
	else if (var->varno == INDEX_VAR && entry_of_plan(node))
		columns = ((const CustomScan *) node)->custom_scan_tlist;
	else
		return;
	require(check, var->varattno >= 1 && var->varattno <= list_length(columns),
			"reads a column that its input lacks");
	require(check,
			exprType((Node *) list_nth_node(TargetEntry, columns, var->varattno - 1)->expr) ==
				var->vartype,
			"reads a column as another type");
}

static void
check_subplan(const Check *check, int id)
{
	const List *subplans = check->statement->subplans;
	const Plan *plan = id >= 1 && id <= list_length(subplans) ? list_nth(subplans, id - 1) : NULL;

	require(check, plan != NULL, "calls a missing subplan");
	if (plan && !plan->parallel_safe && check->is_finished)
		require(check, !bms_is_member(check->node->plan_node_id, check->gathered),
				"calls a subplan that workers do not get");
}

static bool
check_expression(Node *node, Check *check)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		check_var(check, (Var *) node);
	else if (IsA(node, SubPlan))
		check_subplan(check, ((SubPlan *) node)->plan_id);
	else if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		require(check, ((Param *) node)->paramid < list_length(check->statement->paramExecTypes),
				"reads a parameter that has no slot");
	return expression_tree_walker(node, check_expression, check);
}

/* A node tells its input of a changed parameter only if it depends on that parameter itself. */
static void
check_parameters(const Check *check, const Plan *input)
{
	const Plan *node = check->node;
	bool sets_parameters = IsA(node, NestLoop) || is_gather(node) || IsA(node, RecursiveUnion) ||
						   IsA(node, LockRows) || IsA(node, ModifyTable);

	if (input && !sets_parameters)
		require(check, bms_is_subset(input->extParam, node->allParam),
				"hides a parameter from its input");
}

static Plan *
check_node(Plan *node, void *context)
{
	Check *check = context;
	int id = node->plan_node_id;

	/* See repeated_gathers.c for the exception. */
	check->node = node;
	require(check,
			!bms_is_member(id, check->seen) ||
				(IsA(node, Material) && !bms_is_member(id, check->gathered)),
			"shares its id");
	note_id(node, &check->seen);

	require(check, !node->parallel_aware || bms_is_member(id, check->gathered),
			"is parallel aware, but beneath no Gather");
	require(check, !is_gather(node) || check->statement->parallelModeNeeded,
			"is a Gather in a serial statement");

	foreach_node(TargetEntry, column, node->targetlist)
		require(check, column->resno == foreach_current_index(column) + 1,
				"has misnumbered columns");
	check_expression((Node *) plan_expressions(node), check);
	check_expression((Node *) node->initPlan, check);

	require(check, bms_is_subset(node->extParam, node->allParam), "has extParam beyond allParam");
	check_parameters(check, outerPlan(node));
	check_parameters(check, innerPlan(node));
	foreach_ptr(Plan, input, entry_of_plan(node) ? ((CustomScan *) node)->custom_plans : NIL)
		check_parameters(check, input);
	return node;
}

#endif

void
verify_plan(PlannedStmt *plan, const char *last_step, bool is_finished)
{
#ifdef USE_ASSERT_CHECKING
	Check check = {plan, last_step, is_finished};

	/* Other extensions' planners need not keep these rules. */
	if (!has_salted_node(plan))
		return;
	walk_statement(plan, note_gathered, &check);
	walk_statement(plan, check_node, &check);
#endif
}
