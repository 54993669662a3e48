/*
 * fallible.c
 *	  Finds the parts of a query, an expression or a path that may fail.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/demand.h"
#include "planner/guard/exposure.h"

/* In a block of one table, only a step above the scan can make us choose another scan. */
static bool
may_fail_in_scan(const Query *query)
{
	return (query->hasAggs || query->groupClause || query->groupingSets || query->distinctClause ||
			query->hasWindowFuncs) &&
		   ((query->jointree->quals && IsA(query->jointree->quals, BoolExpr)) ||
			query->havingQual) &&
		   has_effects((Node *) list_make2(query->jointree, query->havingQual), EFFECTS_ANY_ERROR);
}

bool
may_fail_by_plan(const Query *query)
{
	Query joined = *query;
	bool may_join = query->hasSubLinks || query->cteList != NIL;
	int ntables = 0;

	foreach_ptr(const RangeTblEntry, rte, query->rtable)
	{
		ntables += rte->rtekind == RTE_RELATION || rte->rtekind == RTE_VALUES;
		may_join |= rte->rtekind == RTE_SUBQUERY || rte->rtekind == RTE_FUNCTION ||
					rte->rtekind == RTE_JOIN || rte->securityQuals != NIL;
	}
	if (!may_join && ntables < 2 && list_length(query->jointree->fromlist) < 2)
		return may_fail_in_scan(query);

	/* These see only rows of the finished join, which are the same in every plan. */
	if (!query->hasSubLinks)
		joined.targetList = NIL;
	joined.limitCount = joined.limitOffset = NULL;
	return has_effects((Node *) &joined, EFFECTS_ANY_ERROR);
}

/* An aggregate or a DISTINCT may itself take only the first row that passes the conditions. */
bool
may_stop_before_failure(const Query *query, int nblocks)
{
	bool has_step = query->hasAggs || query->groupClause || query->groupingSets ||
					query->distinctClause || query->hasWindowFuncs;

	if (nblocks == 1 && !has_step && list_length(query->rtable) < 2)
		return false;
	if (nblocks > 1 || query->limitCount || caller_may_stop_early(query->commandType))
		return has_effects((Node *) query, EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
	return ((query->hasAggs && !query->groupClause) || query->distinctClause) &&
		   has_effects((Node *) query->jointree, EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
}

static bool
may_raise(PlannerInfo *root, void *node)
{
	return has_effects_in_plan(root, node, EFFECTS_ANY_ERROR);
}

/* Stands for a subquery that may fail. */
static Node *
bare_subplan(int plan_id, Oid type, List *operands)
{
	SubPlan *bare = makeNode(SubPlan);

	bare->subLinkType = EXPR_SUBLINK;
	bare->plan_id = plan_id;
	bare->firstColType = type;
	bare->args = operands;
	return (Node *) bare;
}

/* Those that the expressions read, under whatever condition. */
List *
fallible_init_plans(PlannerInfo *root, Node *exprs)
{
	Bitmapset *ids = exec_param_ids(exprs);
	List *found = NIL;

	for (; root != NULL && ids != NULL; root = root->parent_root)
	{
		foreach_node(SubPlan, subplan, root->init_plans)
		{
			if (bms_overlap_list(ids, subplan->setParam) && may_raise(root, subplan))
				found = lappend(found, bare_subplan(subplan->plan_id, subplan->firstColType, NIL));
		}
	}
	return found;
}

/* Costs and the numbers of parameters differ from one planning to the next. */
Node *
comparable_form(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, AlternativeSubPlan))
		node = linitial(((AlternativeSubPlan *) node)->subplans);

	if (IsA(node, SubPlan))
	{
		SubPlan *subplan = (SubPlan *) node;
		List *operands =
			(List *) comparable_form((Node *) with(subplan->args, subplan->testexpr), root);
		CoalesceExpr *harmless = makeNode(CoalesceExpr);

		harmless->args = list_delete_ptr(operands, NULL);
		harmless->coalescetype = exprType(node);
		harmless->coalescecollid = exprCollation(node);
		return may_raise(root, node) ?
				   bare_subplan(subplan->plan_id, exprType(node), harmless->args) :
				   (Node *) harmless;
	}
	if (IsA(node, Param) && may_raise(root, node))
		return linitial(fallible_init_plans(root, node));

	/* It has been computed below, so here it is only a column. */
	if (IsA(node, PlaceHolderVar))
		return (Node *) makeVar(bms_next_member(((PlaceHolderVar *) node)->phrels, -1),
								(AttrNumber) (MaxAttrNumber - ((PlaceHolderVar *) node)->phid),
								exprType(node), -1, exprCollation(node), 0);

	node = expression_tree_mutator(node, comparable_form, root);
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		((Param *) node)->paramid = 0;
	return node;
}

/* An operator that cannot fail itself is left out, since plans differ in where they apply it. */
static List *
fallible_parts(Node *expr)
{
	List *parts = NIL;
	OpExpr bare;
	ListCell *cell;

	check_stack_depth();
	if (!has_effects(expr, EFFECTS_ANY_ERROR))
		return NIL;
	if (!IsA(expr, OpExpr))
		return list_make1(expr);

	bare = *(OpExpr *) expr;
	bare.args = list_copy(bare.args);
	foreach(cell, bare.args)
	{
		Node *operand = lfirst(cell);
		List *own = fallible_parts(operand);

		if (own != NIL)
			lfirst(cell) = makeVar(1, 1, exprType(operand), -1, exprCollation(operand), 0);
		parts = list_concat(parts, own);
	}
	return has_effects((Node *) &bare, EFFECTS_ANY_ERROR) ? list_make1(expr) : parts;
}

List *
fallible_parts_of(PlannerInfo *root, Node *node)
{
	if (IsA(node, Var) || !may_raise(root, node))
		return NIL;
	if (IsA(node, RestrictInfo))
		node = (Node *) ((RestrictInfo *) node)->clause;
	return fallible_parts(comparable_form(node, root));
}

/* Whether a rel that is not a table may fail while it makes its rows. */
bool
source_may_fail(PlannerInfo *root, const RelOptInfo *rel)
{
	PlannerInfo *block = rel->subroot;

	if (block && !block->parse->setOperations)
		return may_raise(block, list_make2(block->processed_tlist, block->parse->havingQual));
	return rel->rtekind != RTE_RELATION && may_raise(root, root->simple_rte_array[rel->relid]);
}

typedef struct OwnWork
{
	List *computed; /* by the path's inputs */
	bool computes_arguments;
} OwnWork;

/* A copy with plain columns in place of what the path does not compute row by row. */
static Node *
keep_own_work(Node *node, OwnWork *work)
{
	if (node == NULL)
		return NULL;
	if (list_member(work->computed, node))
		return (Node *) makeVar(1, 1, exprType(node), exprTypmod(node), exprCollation(node), 0);
	if (IsA(node, Aggref) && !work->computes_arguments)
	{
		Aggref *aggregate = (Aggref *) copyObject(node);

		aggregate->aggfilter = NULL;
		foreach_ptr(TargetEntry, argument, aggregate->args)
		{
			argument->expr = (Expr *) keep_own_work((Node *) argument->expr,
													&(OwnWork){list_make1(argument->expr)});
		}
		return (Node *) aggregate;
	}
	return expression_tree_mutator(node, keep_own_work, work);
}

/* It returns its groups in no promised order, so no query can count on a stop to spare some. */
bool
is_unordered_grouping(PlannerInfo *root, Path *path)
{
	return (IsA(path, AggPath) || IsA(path, GroupingSetsPath)) &&
		   input_use(root, path, 0).appetite == READS_ALL;
}

bool
own_work_may_fail(PlannerInfo *root, Path *path)
{
	RelOptInfo *rel = path->parent;
	List *inputs = IsA(path, SubqueryScanPath) ? NIL : input_paths(path);
	OwnWork work = {.computes_arguments = !is_unordered_grouping(root, path) &&
										  (!IsA(path, AggPath) ||
										   !DO_AGGSPLIT_COMBINE(((AggPath *) path)->aggsplit))};
	Node *having = NULL;
	List *others = NIL;

	if (IsA(path, AppendPath) || IsA(path, MergeAppendPath) ||
		(IsA(path, AggPath) && ((AggPath *) path)->aggstrategy == AGG_PLAIN))
		return false;
	foreach_ptr(Path, input, inputs)
		work.computed = list_concat(work.computed, input->pathtarget->exprs);

	if (IsA(path, AggPath))
		having = (Node *) ((AggPath *) path)->qual;
	else if (IsA(path, GroupPath) || IsA(path, GroupingSetsPath))
		having = root->parse->havingQual;
	else if (IsA(path, MinMaxAggPath))
		others = list_make1(root->parse->jointree);
	else if (IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath))
		others = ((JoinPath *) path)->joinrestrictinfo;
	else if (inputs == NIL && IS_SIMPLE_REL(rel))
		others = list_make3(rel->baserestrictinfo,
							path->param_info ? path->param_info->ppi_clauses : NIL,
							rel->rtekind == RTE_VALUES || rel->rtekind == RTE_TABLEFUNC ||
									(rel->rtekind == RTE_FUNCTION && path->param_info) ?
								root->simple_rte_array[rel->relid] :
								NULL);
	return has_effects_in_plan(
		root,
		(Node *) list_make2(
			keep_own_work((Node *) list_make2(path->pathtarget->exprs, having), &work), others),
		EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
}

/* Whether all that may fail in a path is done before it gives a row. */
bool
fails_before_first_row(PlannerInfo *root, Path *path)
{
	List *inputs = IsA(path, SubqueryScanPath) ? NIL : input_paths(path);

	return list_length(inputs) == 1 && !own_work_may_fail(root, path) &&
		   (input_use(root, path, 0).appetite == READS_ALL ||
			(!IsA(path, LimitPath) && fails_before_first_row(root, linitial(inputs))));
}
