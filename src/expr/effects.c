/*
 * effects.c
 *	  What evaluating an expression can do, apart from giving its value.
 *
 * call_effects.c knows each function.  Here we search an expression, and the views, subqueries and
 * CTEs behind it, for an effect that the caller cannot bear.
 *
 * An error that core's planner would raise is no effect, since no plan gets to run.  The planner
 * folds immutable calls on constants, and to estimate "column operator value" it evaluates the
 * value, stable functions and parameters included.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/call_effects.h"

/* A query block, within those that enclose it. */
typedef struct Scope
{
	Query *block;
	PlannerInfo *root;	  /* if the block is planned */
	bool is_all_searched; /* so that its entries and init plans need not be traced */
	const struct Scope *outer;
} Scope;

typedef struct Search
{
	Effects wanted;
	const Scope *scope;
	List *visited; /* CTEs and subplans, which many paths may lead to */
} Search;

/* Each search returns true if it finds a wanted effect. */
static bool search_node(Node *node, Search *search);

static bool
search_in(const Scope *scope, void *node, Search *search)
{
	const Scope *previous = search->scope;
	bool found;

	search->scope = scope;
	found = search_node(node, search);
	search->scope = previous;
	return found;
}

static bool
is_first_visit(void *node, Search *search)
{
	if (list_member_ptr(search->visited, node))
		return false;
	search->visited = lappend(search->visited, node);
	return true;
}

static const Scope *
scope_above(const Scope *scope, Index levels)
{
	for (; scope && levels > 0; levels--)
		scope = scope->outer;
	return scope;
}

bool
reads_rows(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN;
	return IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
		   IsA(node, WindowFunc) || IsA(node, SubLink) || IsA(node, SubPlan) ||
		   IsA(node, CaseTestExpr) || IsA(node, PlaceHolderVar) ||
		   expression_tree_walker(node, reads_rows, NULL);
}

/* Whether something but the volatility of a function keeps the planner from computing it. */
static bool
resists_folding(Node *node, bool *knows_parameters)
{
	switch (node ? nodeTag(node) : T_Const)
	{
		case T_Const:
		case T_SQLValueFunction:
			return false;
		case T_Param:
			return ((Param *) node)->paramkind != PARAM_EXTERN || !*knows_parameters;
		case T_FuncExpr:
			return ((FuncExpr *) node)->funcretset || exprType(node) == RECORDOID ||
				   expression_tree_walker(node, resists_folding, knows_parameters);
		case T_ArrayExpr:
		case T_CoalesceExpr:
		case T_CoerceViaIO:
		case T_CollateExpr:
		case T_List:
		case T_NullIfExpr:
		case T_OpExpr:
		case T_RelabelType:
			return expression_tree_walker(node, resists_folding, knows_parameters);
		default:
			return true;
	}
}

static bool
is_folded(Node *node)
{
	return !resists_folding(node, &(bool){false}) && !contain_mutable_functions(node);
}

/* Unless generic plans are forced, a prepared statement is first planned for its values. */
static bool
is_estimated(Node *column, Node *value)
{
	bool knows_parameters = plan_cache_mode != PLAN_CACHE_MODE_FORCE_GENERIC_PLAN;

	while (IsA(column, FuncExpr) && list_length(((FuncExpr *) column)->args) == 1)
		column = linitial(((FuncExpr *) column)->args);
	column = strip_implicit_coercions(column);
	return IsA(column, Var) && ((Var *) column)->varlevelsup == 0 &&
		   !resists_folding(value, &knows_parameters) && !contain_volatile_functions(value);
}

/* If the planner evaluates one operand of the condition, returns the other. */
static Node *
estimated_column(Node *condition)
{
	const OpExpr *test = (const OpExpr *) condition;

	if (IsA(condition, ScalarArrayOpExpr))
	{
		List *args = ((ScalarArrayOpExpr *) condition)->args;

		return is_estimated(linitial(args), lsecond(args)) ? linitial(args) : NULL;
	}
	if (!IsA(condition, OpExpr) || list_length(test->args) != 2)
		return NULL;
	switch (get_oprrest(test->opno))
	{
		case F_EQSEL:
		case F_NEQSEL:
		case F_SCALARLTSEL:
		case F_SCALARLESEL:
		case F_SCALARGTSEL:
		case F_SCALARGESEL:
			if (is_estimated(linitial(test->args), lsecond(test->args)))
				return linitial(test->args);
			return is_estimated(lsecond(test->args), linitial(test->args)) ? lsecond(test->args) :
																			 NULL;
		default:
			return NULL;
	}
}

static bool
search_condition(Node *condition, Search *search)
{
	Node *column;

	if (condition == NULL)
		return false;
	if (IsA(condition, List) || IsA(condition, BoolExpr))
		return expression_tree_walker(condition, search_condition, search);
	column = estimated_column(condition);
	if (column == NULL)
		return search_node(condition, search);
	return (call_effects(condition) & search->wanted) || search_node(column, search);
}

static bool
search_call(Node *node, Search *search)
{
	Effects effects = call_effects(node);

	if ((effects & (EFFECTS_ROW_ERROR | EFFECT_OVERSIZE | EFFECT_LEAK)) && !reads_rows(node, NULL))
	{
		if (is_folded(node))
			return false;
		if ((effects & EFFECTS_ROW_ERROR) && !(effects & EFFECT_VOLATILE))
			effects = (effects & ~EFFECTS_ROW_ERROR) | EFFECT_CONSTANT_ERROR;
		effects &= ~EFFECT_LEAK;
	}
	return (effects & search->wanted) || expression_tree_walker(node, search_node, search);
}

/* A count of rows, such as a LIMIT, must not be negative. */
static Effects
count_effects(Node *count)
{
	return count == NULL || is_constant_at_least(count, 0) ? 0 : EFFECT_ERROR;
}

/* If so, rows that tie are identical, and a LIMIT takes the same ones under any plan. */
static bool
sorts_by_all_outputs(const Query *block)
{
	foreach_node(TargetEntry, output, block->targetList)
	{
		Node *value = (Node *) output->expr;
		SortGroupClause *order =
			get_sortgroupref_clause_noerr(output->ressortgroupref, block->sortClause);

		if (!output->resjunk &&
			(order == NULL ||
			 order->eqop != lookup_type_cache(exprType(value), TYPECACHE_EQ_OPR)->eq_opr ||
			 !equal_values_are_identical(exprType(value), exprTypmod(value), exprCollation(value))))
			return false;
	}
	return block->sortClause != NIL;
}

/* Apart from its expressions and its range table. */
static Effects
block_effects(const Query *block)
{
	Effects effects = count_effects(block->limitCount) | count_effects(block->limitOffset);

	if (((block->limitCount || block->limitOffset) && !sorts_by_all_outputs(block)) ||
		block->hasDistinctOn || block->hasTargetSRFs)
		effects |= EFFECT_PLAN_DEPENDENT;
	if (block->hasRecursive)
		effects |= EFFECT_ERROR; /* it may never end */
	if (block->rowMarks != NIL || block->commandType != CMD_SELECT)
		effects |= EFFECT_VOLATILE | EFFECT_ERROR;
	foreach_ptr(const WindowClause, window, block->windowClause)
		effects |= count_effects(window->startOffset) | count_effects(window->endOffset);
	return effects;
}

/* Planning moves parts of a block into init plans and the members of appends. */
static bool
search_block(Query *block, PlannerInfo *root, Search *search)
{
	Scope scope = {block, root, .is_all_searched = true, .outer = search->scope};
	bool found;

	search->scope = &scope;
	found =
		(block_effects(block) & search->wanted) ||
		query_tree_walker(block, search_node, search, QTW_IGNORE_RANGE_TABLE) ||
		search_node((Node *) block->rtable, search) ||
		(root && search_node((Node *) list_make2(root->init_plans, root->append_rel_list), search));
	search->scope = scope.outer;
	return found;
}

/* The planner gives an empty FROM clause an entry. */
static bool
reads_no_table(const Query *block)
{
	return block->rtable == NIL ||
		   (list_length(block->rtable) == 1 && rt_fetch(1, block->rtable)->rtekind == RTE_RESULT);
}

/* Core matches a unique index whatever the collation in which its column is compared. */
static bool
names_one_row(PlannerInfo *root, RelOptInfo *table)
{
	foreach_node(RestrictInfo, filter, table->baserestrictinfo)
	{
		Oid collation = exprInputCollation((Node *) filter->clause);

		if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
			return false;
	}
	return relation_has_unique_index_for(root, table, NIL, NIL, NIL);
}

/* root may be NULL. */
static bool
has_one_row_at_most(const Query *block, PlannerInfo *root)
{
	RelOptInfo *rel;
	int relid;

	if (block->limitCount && block->limitOption != LIMIT_OPTION_WITH_TIES &&
		is_constant_at_least(block->limitCount, 0) && !is_constant_at_least(block->limitCount, 2))
		return true;
	if (block->hasTargetSRFs || block->groupingSets != NIL)
		return false;
	if (reads_no_table(block) || (block->hasAggs && block->groupClause == NIL))
		return true;
	if (root == NULL || block->setOperations ||
		!bms_get_singleton_member(root->all_baserels, &relid))
		return false;
	rel = root->simple_rel_array[relid];
	return rel->subroot ? has_one_row_at_most(rel->subroot->parse, rel->subroot) :
						  names_one_row(root, rel);
}

/* A subquery that gives a value fails if it has a second row. */
static bool
may_have_extra_rows(SubLinkType type, const Query *block, PlannerInfo *root)
{
	if (type == EXISTS_SUBLINK || type == ANY_SUBLINK || type == ALL_SUBLINK || type == CTE_SUBLINK)
		return false;
	return type != EXPR_SUBLINK || !has_one_row_at_most(block, root);
}

static bool
search_subplan(SubPlan *subplan, Search *search)
{
	PlannerInfo *parent = search->scope ? search->scope->root : NULL;
	PlannerInfo *root = parent ? list_nth(parent->glob->subroots, subplan->plan_id - 1) : NULL;

	if (root == NULL)
		return true;
	return (may_have_extra_rows(subplan->subLinkType, root->parse, root) &&
			(search->wanted & EFFECT_ERROR)) ||
		   (is_first_visit(root, search) && search_block(root->parse, root, search)) ||
		   expression_tree_walker((Node *) subplan, search_node, search);
}

/* An init plan runs when its Param is first read. */
static bool
search_parameter(const Param *param, Search *search)
{
	if (param->paramkind != PARAM_EXEC)
		return false;
	for (const Scope *scope = search->scope; scope; scope = scope->outer)
	{
		foreach_ptr(SubPlan, init_plan,
					scope->root && !scope->is_all_searched ? scope->root->init_plans : NIL)
		{
			if (list_member_int(init_plan->setParam, param->paramid))
				return search_in(scope, (Node *) init_plan, search);
		}
	}
	return false;
}

static bool
search_cte(const RangeTblEntry *entry, Search *search)
{
	const Scope *scope = scope_above(search->scope, entry->ctelevelsup);

	foreach_node(CommonTableExpr, cte, scope ? scope->block->cteList : NIL)
	{
		if (strcmp(cte->ctename, entry->ctename) == 0)
			return search_in(scope, cte, search);
	}
	return (search->wanted & EFFECT_UNSEEN_CTE) != 0;
}

/* A virtual generated column is computed as it is read, though the query shows only a Var. */
static bool
search_table(const RangeTblEntry *entry, Search *search)
{
	Relation table;
	bool found = false;

	if (entry->relkind == RELKIND_FOREIGN_TABLE)
		return (search->wanted & EFFECT_ERROR) != 0;
	table = table_open(entry->relid, NoLock);
	for (int i = 0; i < RelationGetNumberOfAttributes(table) && !found; i++)
	{
		char generated = TupleDescAttr(RelationGetDescr(table), i)->attgenerated;

		if (generated && generated != ATTRIBUTE_GENERATED_STORED)
			found = search_in(NULL, build_column_default(table, i + 1), search);
	}
	table_close(table, NoLock);
	return found;
}

static bool
search_entry(RangeTblEntry *entry, Search *search)
{
	RangeTblEntry unguarded = *entry;
	Effects effects = 0;

	if (entry->tablesample || entry->rtekind == RTE_FUNCTION)
		effects |= EFFECT_PLAN_DEPENDENT;
	if (entry->rtekind == RTE_CTE && entry->self_reference)
		effects |= EFFECT_ERROR;
	unguarded.securityQuals = NIL;
	return (effects & search->wanted) ||
		   (entry->rtekind == RTE_RELATION && search_table(entry, search)) ||
		   (entry->rtekind == RTE_CTE && search_cte(entry, search)) ||
		   search_condition((Node *) entry->securityQuals, search) ||
		   range_table_entry_walker(&unguarded, search_node, search, 0);
}

static bool
search_node(Node *node, Search *search)
{
	const Scope *scope = search->scope;

	if (node == NULL || IsA(node, Var) || IsA(node, Const))
		return false;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	switch (nodeTag(node))
	{
		case T_Param:
			return search_parameter((Param *) node, search);
		case T_Query:
			return search_block((Query *) node, NULL, search);
		case T_SubPlan:
			return search_subplan((SubPlan *) node, search);
		case T_RangeTblEntry:
			return search_entry((RangeTblEntry *) node, search);
		case T_RangeTblRef:
			return scope && !scope->is_all_searched &&
				   search_entry(rt_fetch(((RangeTblRef *) node)->rtindex, scope->block->rtable),
								search);
		case T_RestrictInfo:
			return search_condition((Node *) ((RestrictInfo *) node)->clause, search);
		case T_FromExpr:
			return search_node((Node *) ((FromExpr *) node)->fromlist, search) ||
				   search_condition(((FromExpr *) node)->quals, search);
		case T_JoinExpr:
			return search_node(((JoinExpr *) node)->larg, search) ||
				   search_node(((JoinExpr *) node)->rarg, search) ||
				   search_condition(((JoinExpr *) node)->quals, search);
		case T_CommonTableExpr:
			return is_first_visit(node, search) &&
				   search_node(((CommonTableExpr *) node)->ctequery, search);
		case T_SubLink:
			if ((search->wanted & EFFECT_ERROR) &&
				may_have_extra_rows(((SubLink *) node)->subLinkType,
									castNode(Query, ((SubLink *) node)->subselect), NULL))
				return true;
			return expression_tree_walker(node, search_node, search);
		case T_AlternativeSubPlan:
		case T_AppendRelInfo:
		case T_List:
		case T_OnConflictExpr:
		case T_RangeTblFunction:
		case T_SetOperationStmt:
		case T_SortGroupClause:
		case T_TargetEntry:
			return expression_tree_walker(node, search_node, search);
		default:
			return search_call(node, search);
	}
}

bool
has_effects(Node *node, Effects effects)
{
	return search_node(node, &(Search){effects});
}

static const Scope *
scope_of(PlannerInfo *root)
{
	return root ? palloc_copy((Scope){root->parse, root, .outer = scope_of(root->parent_root)}) :
				  NULL;
}

bool
has_effects_in_plan(PlannerInfo *root, Node *node, Effects effects)
{
	if (node == (Node *) root->parse)
		return search_block(root->parse, root, &(Search){effects, scope_of(root->parent_root)});
	return search_node(node, &(Search){effects, scope_of(root)});
}

static bool
collect_param_ids(Node *node, Bitmapset **ids)
{
	if (node && IsA(node, RestrictInfo))
		node = (Node *) ((RestrictInfo *) node)->clause;
	if (node && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		*ids = bms_add_member(*ids, ((Param *) node)->paramid);
	return expression_tree_walker(node, collect_param_ids, ids);
}

Bitmapset *
exec_param_ids(void *exprs)
{
	Bitmapset *ids = NULL;

	collect_param_ids(exprs, &ids);
	return ids;
}
