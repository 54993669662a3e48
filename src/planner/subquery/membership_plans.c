/*
 * membership_plans.c
 *	  Puts a SaltedMembership in front of each IN, NOT IN or <> ALL that core does not hash.
 *
 *		SELECT * FROM o WHERE o.is_new OR o.k NOT IN (SELECT k FROM larger_than_work_mem)
 *
 * The node must know the values that are being looked for.  So the SubPlan, which had no
 * parameters, gets one for each.  A finished plan can hold several copies of a SubPlan, as it does
 * for the partitions of a table, and each is changed by itself.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paramassign.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "batch/hashable.h"
#include "expr/effects.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/statement.h"
#include "planner/cost/margins.h"
#include "planner/rewrite/query_builder.h"
#include "planner/subquery/subquery_plans.h"
#include "settings.h"
#include "subquery/proxy.h"

/* What the copies of one SubPlan share. */
typedef struct Membership
{
	List *columns; /* the right side of each equality */
	List *key_ids;
	Param *has_rows;
} Membership;

/* ANY takes a row that equals in every column, and ALL wants each row to differ in some. */
static List *
test_equalities(const SubPlan *subplan)
{
	bool is_all = subplan->subLinkType == ALL_SUBLINK;
	Node *test = subplan->testexpr;
	bool has_columns = is_all ? is_orclause(test) : is_andclause(test);
	List *equalities = NIL;
	ListCell *cell;

	foreach(cell, has_columns ? ((BoolExpr *) test)->args : list_make1(test))
	{
		OpExpr *equality = copyObjectImpl(lfirst(cell));

		if (!IsA(equality, OpExpr) || !op_strict(equality->opno))
			return NIL;
		if (is_all)
			equality->opno = get_negator(equality->opno);
		if (!OidIsValid(equality->opno) || !is_hashable_equality((Node *) equality))
			return NIL;
		equalities = lappend(equalities, equality);
	}
	return equalities;
}

/* In the test, the subquery's columns are Params. */
static Node *
read_from_row(Node *node, const SubPlan *subplan)
{
	foreach_int(id, node && IsA(node, Param) ? subplan->paramIds : NIL)
	{
		const Param *column = (Param *) node;

		if (column->paramkind == PARAM_EXEC && column->paramid == id)
			return (Node *) makeVar(INDEX_VAR, (AttrNumber) (foreach_current_index(id) + 1),
									column->paramtype, column->paramtypmod, column->paramcollid, 0);
	}
	return expression_tree_mutator(node, read_from_row, unconstify(SubPlan *, subplan));
}

/* NIL unless each equality has a value that can be evaluated again, and then only the row. */
static List *
compared_columns(const SubPlan *subplan, List *equalities)
{
	List *columns = NIL;

	foreach_ptr(OpExpr, equality, equalities)
	{
		Node *value = linitial(equality->args);
		Node *column = read_from_row(lsecond(equality->args), subplan);

		if (contain_volatile_functions((Node *) equality->args) ||
			contain_mutable_functions(column) || contain_subplans((Node *) equality->args) ||
			!equal(value, read_from_row(value, subplan)) ||
			contain_var_clause(lsecond(equality->args)) || pull_paramids((Expr *) column) != NULL)
			return NIL;
		columns = lappend(columns, column);
	}
	return columns;
}

static Plan *
add_node(Membership *membership, PlannerInfo *root, Plan *rows, List *equalities)
{
	CustomScan *scan = make_proxy(root->glob, &salted_membership_scan_methods, rows);
	MembershipPlan plan = {.matches = copyObject(equalities), .forced = skewsalt_force};

	foreach_node(OpExpr, match, plan.matches)
	{
		Node *value = linitial(match->args);
		Param *key = generate_new_exec_param(root, exprType(value), -1, exprCollation(value));

		match->args = list_make2(key, list_nth(membership->columns, foreach_current_index(match)));
		membership->key_ids = lappend_int(membership->key_ids, key->paramid);
	}
	membership->has_rows = generate_new_exec_param(root, BOOLOID, -1, InvalidOid);
	plan.has_rows_id = membership->has_rows->paramid;
	store_plan(scan, &plan, NODE_FIELD(plan.matches));
	return &scan->scan.plan;
}

/*
 * Core evaluates the first value whenever the subquery has a row, and a later one only if a row
 * matches so far.  We evaluate all of them if the subquery had a row when it last ran.
 */
static bool
may_fail_too_early(List *equalities, const Plan *rows)
{
	foreach_node(OpExpr, clause, equalities)
	{
		if ((foreach_current_index(clause) > 0 || !bms_is_empty(rows->extParam)) &&
			may_fail(linitial(clause->args)))
			return true;
	}
	return false;
}

/*
 * The node runs the subquery once, which changes nothing only if core would have done so too.  A
 * scan of stored rows still filters and projects them each time.  It also reads every row, where
 * core stops at the first match.
 */
static bool
may_stand_in(PlannerInfo *root, Plan *plan)
{
	return ExecMaterializesOutput(nodeTag(plan)) &&
		   !has_effects_in_plan(root, (Node *) root->parse, EFFECTS_ANY_ERROR) &&
		   (IsA(plan, Material) || !block_is_volatile(root)) &&
		   !get_path_options(root->parent_root, NULL, NULL).forbidden &&
		   !refuse_expressions(root, get_tlist_exprs(plan->targetlist, true), NIL);
}

static void
convert_subplan(Membership *membership, SubPlan *subplan)
{
	const Form *form = current_statement->form;
	PlannerInfo *root = list_nth(form->root->glob->subroots, subplan->plan_id - 1);
	ListCell *place = list_nth_cell(form->plan->subplans, subplan->plan_id - 1);
	List *equalities = test_equalities(subplan);
	List *columns = compared_columns(subplan, equalities);

	if (columns == NIL || may_fail_too_early(equalities, lfirst(place)))
		return;
	if (membership->columns == NIL && may_stand_in(root, lfirst(place)))
	{
		membership->columns = columns;
		lfirst(place) = add_node(membership, root, lfirst(place), equalities);
		form->plan->paramExecTypes = root->glob->paramExecTypes;
	}
	if (!equal(columns, membership->columns))
		return;

	subplan->parParam = membership->key_ids;
	foreach_node(OpExpr, clause, equalities)
		subplan->args = lappend(
			subplan->args, make_case_when((Expr *) membership->has_rows, linitial(clause->args)));
}

static Plan *
convert_in_node(Plan *plan, void *memberships)
{
	foreach_node(SubPlan, subplan, called_subplans(plan))
	{
		if ((subplan->subLinkType == ANY_SUBLINK || subplan->subLinkType == ALL_SUBLINK) &&
			subplan->parParam == NIL && !subplan->useHashTable)
			convert_subplan((Membership *) memberships + subplan->plan_id, subplan);
	}
	return plan;
}

void
add_membership_nodes(PlannedStmt *statement)
{
	Membership *memberships; /* by plan_id */

	/* Core lists there the subplans that it reads again and again. */
	if (bms_is_empty(statement->rewindPlanIDs) || current_statement->form->root == NULL ||
		(statement->planTree->total_cost < MIN_COST_TO_KEEP_ANSWERS && !skewsalt_force))
		return;

	memberships = palloc0((list_length(statement->subplans) + 1) * sizeof(Membership));
	foreach_ptr(Plan, plan, lcons(statement->planTree, list_copy(statement->subplans)))
		walk_plan(plan, convert_in_node, memberships);
}
