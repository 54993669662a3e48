/*
 * decorrelation.c
 *	  Turns a correlated aggregate, or top N, into a query for all its keys.
 *
 *		(SELECT 0.2 * avg(x) FROM t WHERE t.k = outer.k AND y > 0)
 *		SELECT t.k, avg(x) FROM t WHERE t.k IS NOT NULL AND y > 0 GROUP BY t.k
 *
 *		(SELECT x FROM t WHERE t.k = outer.k ORDER BY at LIMIT 3)
 *		SELECT t.k, x, row_number() OVER (PARTITION BY t.k ORDER BY at) FROM t, for low numbers
 *
 * The subquery may also group by its keys, or compare them inside an IN or EXISTS of its own.
 * A key with a zero divisor, or a tie among its first rows, is left in doubt for core's plan.
 *
 * Whether that is worth planning is known only when the statement's paths are complete, and by then
 * planning has used the subquery up.  A copy made beforehand would go stale, as core merges views
 * and inlines CTEs around it.  So the copy travels in the subquery itself, in a place that core
 * keeps up to date and otherwise ignores: the EXCLUDED list of an ON CONFLICT.  In the range table
 * it would renumber the tables, and in WITH it would keep min() and max() from an index.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_clause.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/typcache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/call_effects.h"
#include "expr/expr.h"
#include "planner/rewrite/query_builder.h"
#include "planner/rewrite/rewrites.h"

/* Core copies a subquery once for each level above it, and with it all the copies that it holds. */
#define MAX_NESTED_COPIES 2

/* An equality between the subquery's rows and the outer query's. */
typedef struct Correlation
{
	OpExpr *equality;
	int inner_side; /* 0 or 1 */
} Correlation;

static bool
keeps_first_row(const Query *query)
{
	return query->limitOffset == NULL &&
		   (query->limitCount == NULL || is_constant_at_least(query->limitCount, 1));
}

static bool
has_plain_rows(const Query *query)
{
	return !query->hasAggs && query->groupClause == NIL && query->havingQual == NULL;
}

/* With GROUP BY an aggregate is scalar only if groups_by_keys(), which is asked later. */
static bool
may_have_groups(Query *query)
{
	bool is_top = has_plain_rows(query) && query->sortClause != NIL && query->limitCount &&
				  query->limitOption == LIMIT_OPTION_COUNT;
	bool is_aggregate =
		query->hasAggs && (query->groupClause || (!query->sortClause && !query->limitCount));

	return (is_top || is_aggregate) && query->groupingSets == NIL && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && query->distinctClause == NIL && keeps_first_row(query) &&
		   contain_vars_of_level((Node *) query->jointree, 1);
}

/* levels counts the blocks with copies that enclose the node. */
static bool
nests_too_deep(Node *node, int *levels)
{
	int inner_levels;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, nests_too_deep, levels);
	inner_levels = *levels + may_have_groups((Query *) node);
	return inner_levels > MAX_NESTED_COPIES ||
		   query_tree_walker((Query *) node, nests_too_deep, &inner_levels, 0);
}

/* The copy is made before the subqueries inside get theirs, which would double at each level. */
static void
attach_within(Query *subquery, bool may_be_correlated)
{
	OnConflictExpr *copy = NULL;

	CHECK_FOR_INTERRUPTS();
	if (may_be_correlated && may_have_groups(subquery) &&
		!nests_too_deep((Node *) subquery, &(int){0}))
	{
		copy = makeNode(OnConflictExpr);
		copy->exclRelTlist = list_make1(copyObject(subquery));
		IncrementVarSublevelsUp(linitial(copy->exclRelTlist), 1, 1);
	}
	attach_subquery_copies(subquery);
	if (copy)
		subquery->onConflict = copy;
}

static bool
attach_in_sublinks(Node *node, void *context)
{
	if (node == NULL || IsA(node, Query))
		return false;

	/* A copy would keep core from making a join of an EXISTS. */
	if (IsA(node, SubLink))
		attach_within(castNode(Query, ((SubLink *) node)->subselect),
					  ((SubLink *) node)->subLinkType != EXISTS_SUBLINK ||
						  ((Query *) ((SubLink *) node)->subselect)->hasAggs);
	return expression_tree_walker(node, attach_in_sublinks, context);
}

void
attach_subquery_copies(Query *statement)
{
	check_stack_depth();
	if (statement->hasSubLinks)
		query_tree_walker(statement, attach_in_sublinks, NULL, QTW_IGNORE_RC_SUBQUERIES);
	foreach_node(CommonTableExpr, cte, statement->cteList)
		attach_within(castNode(Query, cte->ctequery), false);
	foreach_ptr(RangeTblEntry, rte, statement->rtable)
	{
		if (rte->rtekind == RTE_SUBQUERY)
			attach_within(rte->subquery, rte->lateral);
	}
}

Query *
detach_subquery_copy(Query *block)
{
	const OnConflictExpr *wrapper = block->commandType == CMD_SELECT ? block->onConflict : NULL;

	if (wrapper == NULL)
		return NULL;
	block->onConflict = NULL;
	return linitial_node(Query, wrapper->exclRelTlist);
}

static bool
is_key_of_level(Node *expr, int level, int other_level)
{
	return contain_vars_of_level(expr, level) && !contain_vars_of_level(expr, other_level) &&
		   !checkExprHasSubLink(expr);
}

static Correlation *
as_correlation(Node *clause, int level)
{
	for (int side = 0; side < 2 && is_hashable_equality(clause); side++)
	{
		List *args = ((OpExpr *) clause)->args;

		if (is_key_of_level(list_nth(args, side), 0, level) &&
			is_key_of_level(list_nth(args, 1 - side), level, 0))
		{
			return palloc_copy((Correlation){(OpExpr *) clause, side});
		}
	}
	return NULL;
}

/* Replaces each correlation with the block at that level by a test that its key is not NULL. */
static Node *
take_correlations(Node *condition, int level, List **correlations)
{
	Correlation *correlation;
	ListCell *cell;

	if (is_andclause(condition))
	{
		foreach(cell, ((BoolExpr *) condition)->args)
			lfirst(cell) = take_correlations(lfirst(cell), level, correlations);
		return condition;
	}

	correlation = condition ? as_correlation(condition, level) : NULL;
	if (correlation == NULL)
		return condition;
	*correlations = lappend(*correlations, correlation);
	return (Node *) make_null_test(
		copyObjectImpl(list_nth(correlation->equality->args, correlation->inner_side)),
		IS_NOT_NULL);
}

/* The condition of an inner join could as well be in WHERE, unless an outer join is above it. */
static void
take_from_join_tree(Node *node, int level, List **correlations)
{
	if (IsA(node, FromExpr))
	{
		FromExpr *from = (FromExpr *) node;

		from->quals = take_correlations(from->quals, level, correlations);
		foreach_ptr(Node, item, from->fromlist)
			take_from_join_tree(item, level, correlations);
	}
	else if (IsA(node, JoinExpr) && ((JoinExpr *) node)->jointype == JOIN_INNER)
	{
		JoinExpr *join = (JoinExpr *) node;

		join->quals = take_correlations(join->quals, level, correlations);
		take_from_join_tree(join->larg, level, correlations);
		take_from_join_tree(join->rarg, level, correlations);
	}
}

/* Groups by the correlation's own equality and collation, so that a key matches one group. */
static bool
add_group_key(Query *query, const Correlation *correlation)
{
	const OpExpr *equality = correlation->equality;
	Node *key = list_nth(equality->args, correlation->inner_side);
	SortGroupClause *clause = makeNode(SortGroupClause);
	Oid operators[2];

	if (!get_compatible_hash_operators(equality->opno, &operators[0], &operators[1]))
		return false;
	if (exprCollation(key) != equality->inputcollid)
		key = (Node *) makeRelabelType((Expr *) key, exprType(key), exprTypmod(key),
									   equality->inputcollid, COERCE_IMPLICIT_CAST);

	clause->tleSortGroupRef =
		assignSortGroupRef(add_output(query, copyObjectImpl(key), NULL), query->targetList);
	clause->eqop = operators[correlation->inner_side];
	clause->hashable = true;
	if (op_mergejoinable(clause->eqop, exprType(key)))
		clause->sortop = get_ordering_op_for_equality_op(clause->eqop, true);
	query->groupClause = lappend(query->groupClause, clause);
	return true;
}

/* Adds the comparisons of an IN, as they would be written inside its subquery. */
static bool
add_tested_columns(const SubLink *sublink, List **correlations)
{
	List *outputs = castNode(Query, sublink->subselect)->targetList;

	foreach_ptr(OpExpr, equality, make_ands_implicit((Expr *) sublink->testexpr))
	{
		Correlation *correlation = palloc(sizeof(Correlation));
		Node **column;

		if (!is_hashable_equality((Node *) equality) || checkExprHasSubLink((Node *) equality))
			return false;
		column = (Node **) &lsecond(equality->args);
		while (IsA(*column, RelabelType))
			column = (Node **) &((RelabelType *) *column)->arg;
		if (!IsA(*column, Param) || ((Param *) *column)->paramkind != PARAM_SUBLINK)
			return false;
		*column =
			(Node *) list_nth_node(TargetEntry, outputs, ((Param *) *column)->paramid - 1)->expr;
		IncrementVarSublevelsUp(linitial(equality->args), 1, 0);
		*correlation = (Correlation){equality, 1};
		*correlations = lappend(*correlations, correlation);
	}
	return true;
}

static bool
only_filters_rows(const Query *query)
{
	return has_plain_rows(query) && query->groupingSets == NIL && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && !query->hasDistinctOn && query->setOperations == NULL &&
		   keeps_first_row(query);
}

/*
 * Makes a join of an IN or EXISTS that reads the outer row, which brings its correlations within
 * reach.  Returns the conditions that replace it, or NIL after spoiling it.
 *
 *		x IN (SELECT a FROM u WHERE u.k = outer.k)
 *		FROM (SELECT k, a FROM u GROUP BY k, a) d WHERE d.k = outer.k AND x = d.a
 */
static List *
join_sublink(Query *query, SubLink *sublink)
{
	Query *matches = castNode(Query, sublink->subselect);
	RangeTblRef *reference = make_reference(list_length(query->rtable) + 1);
	List *correlations = NIL;
	List *equalities = NIL;

	if (!only_filters_rows(matches) ||
		(sublink->subLinkType != EXISTS_SUBLINK &&
		 (sublink->subLinkType != ANY_SUBLINK || matches->limitCount ||
		  !add_tested_columns(sublink, &correlations))))
		return NIL;
	take_from_join_tree((Node *) matches->jointree, 2, &correlations);
	take_from_join_tree((Node *) matches->jointree, 1, &correlations);
	matches->targetList = matches->sortClause = matches->distinctClause = NIL;
	matches->limitCount = NULL;
	matches->limitOption = LIMIT_OPTION_COUNT;

	foreach_ptr(const Correlation, correlation, correlations)
	{
		List *args = correlation->equality->args;

		if (!add_group_key(matches, correlation))
			return NIL;
		IncrementVarSublevelsUp(list_nth(args, 1 - correlation->inner_side), -1, 1);
		lfirst(list_nth_cell(args, correlation->inner_side)) =
			makeVarFromTargetEntry(reference->rtindex, llast(matches->targetList));
		equalities = lappend(equalities, correlation->equality);
	}
	if (contain_vars_of_level((Node *) matches, 1))
		return NIL;
	query->rtable = lappend(query->rtable, make_subquery_entry(matches, "matches"));
	query->jointree->fromlist = lappend(query->jointree->fromlist, reference);
	return equalities;
}

static bool
join_correlated_sublinks(Query *query)
{
	List *conditions = NIL;

	foreach_ptr(Node, condition, make_ands_implicit((Expr *) query->jointree->quals))
	{
		bool reads_outer_row =
			IsA(condition, SubLink) && contain_vars_of_level(((SubLink *) condition)->subselect, 2);
		List *replacements =
			reads_outer_row ? join_sublink(query, (SubLink *) condition) : list_make1(condition);

		if (replacements == NIL)
			return false;
		conditions = list_concat(conditions, replacements);
	}
	query->jointree->quals = (Node *) make_ands_explicit(conditions);
	return true;
}

/* Whether the rows that match one key are all equal in this grouping expression. */
static bool
is_fixed_by_key(List *correlations, const SortGroupClause *clause, Expr *expr)
{
	foreach_ptr(const Correlation, correlation, correlations)
	{
		const OpExpr *equality = correlation->equality;

		if (equal(without_relabeling(list_nth(equality->args, correlation->inner_side)),
				  without_relabeling(expr)) &&
			equality->inputcollid == exprCollation((Node *) expr) &&
			equality_ops_are_compatible(equality->opno, clause->eqop))
			return true;
	}
	return false;
}

/* If so, a key has one group at most.  A grouping column that is not shown becomes a NULL. */
static bool
groups_by_keys(List *correlations, List *group_clauses, List *outputs)
{
	foreach_node(SortGroupClause, clause, group_clauses)
	{
		TargetEntry *output = get_sortgroupclause_tle(clause, outputs);
		Node *key = (Node *) output->expr;

		if (!is_fixed_by_key(correlations, clause, output->expr))
			return false;
		if (output->resjunk)
			output->expr =
				(Expr *) makeNullConst(exprType(key), exprTypmod(key), exprCollation(key));
	}
	return true;
}

static Var *
column_for(Query *groups, void *expr)
{
	TargetEntry *column = tlist_member(expr, groups->targetList);

	return makeVarFromTargetEntry(INDEX_VAR,
								  column ? column : add_output(groups, copyObjectImpl(expr), NULL));
}

/* Of the aggregates that cannot fail, count() is the only one that is not NULL for no rows. */
static Node *
read_from_groups(Node *node, Query *groups)
{
	const Aggref *call = (Aggref *) node;
	CoalesceExpr *coalesce;

	if (node && IsA(node, Var) && ((Var *) node)->varlevelsup == 0)
		return (Node *) column_for(groups, node);
	if (node == NULL || !IsA(node, Aggref) || call->agglevelsup > 0)
		return expression_tree_mutator(node, read_from_groups, groups);
	if (call->aggfnoid != F_COUNT_ && call->aggfnoid != F_COUNT_ANY)
		return (Node *) column_for(groups, node);

	coalesce = makeNode(CoalesceExpr);
	coalesce->coalescetype = INT8OID;
	coalesce->args = list_make2(column_for(groups, node), make_integer(INT8OID, 0));
	coalesce->location = -1;
	return (Node *) coalesce;
}

static bool
reads_ungrouped_rows(Node *node, void *unused)
{
	if (node == NULL || IsA(node, Aggref))
		return false;
	return IsA(node, GroupingFunc) || (IsA(node, Var) && ((Var *) node)->varlevelsup == 0) ||
		   expression_tree_walker(node, reads_ungrouped_rows, NULL);
}

/* Makes each division of numerics give NULL in place of its error, and lists the tests for that. */
static bool
spare_zero_divisors(Node *node, List **tests)
{
	OpExpr *division = (OpExpr *) node;
	OpExpr *test;

	if (node == NULL || IsA(node, SubLink))
		return false;
	expression_tree_walker(node, spare_zero_divisors, tests);
	if (!IsA(node, OpExpr) || division->opfuncid != F_NUMERIC_DIV ||
		!(call_effects(node) & EFFECT_ERROR))
		return false;

	test = (OpExpr *) make_opclause(lookup_type_cache(NUMERICOID, TYPECACHE_EQ_OPR)->eq_opr,
									BOOLOID, false, lsecond(division->args),
									(Expr *) makeConst(NUMERICOID, -1, InvalidOid, -1,
													   NumericGetDatum(int64_to_numeric(0)), false,
													   false),
									InvalidOid, InvalidOid);
	set_opfuncid(test);
	*tests = list_append_unique(*tests, copyObject(test));
	test->opresulttype = NUMERICOID;
	NodeSetTag(test, T_NullIfExpr);
	lsecond(division->args) = test;
	return false;
}

/* A row with a zero divisor passes the condition that has it, and puts its group in doubt. */
static Expr *
doubt_zero_divisors(Query *groups, int nkeys)
{
	List *conditions = make_ands_implicit((Expr *) groups->jointree->quals);
	List *all_tests = NIL;
	ListCell *cell;

	spare_zero_divisors((Node *) list_copy_tail(groups->targetList, nkeys), &all_tests);
	foreach(cell, conditions)
	{
		List *tests = NIL;

		spare_zero_divisors(lfirst(cell), &tests);
		all_tests = list_concat_unique(all_tests, tests);
		if (tests != NIL)
			lfirst(cell) = make_orclause(lcons(lfirst(cell), tests));
	}
	groups->jointree->quals = (Node *) make_ands_explicit(conditions);
	if (all_tests == NIL)
		return NULL;
	return (Expr *) column_for(groups,
							   make_aggregate(F_BOOL_OR, BOOLOID, make_orclause(all_tests)));
}

static Var *
add_ranking(Query *rows, Oid function)
{
	WindowFunc *call = makeNode(WindowFunc);

	call->winfnoid = function;
	call->wintype = INT8OID;
	call->winref = 1;
	call->location = -1;
	return column_for(rows, call);
}

/* Keeps one row more than the LIMIT, to see whether it ties with the last. */
static Query *
keep_first_rows(Query *rows, int64 limit, bool ties_show, GroupsPlan *plan)
{
	WindowClause *window = makeNode(WindowClause);
	Var *number = add_ranking(rows, F_ROW_NUMBER);
	Query *groups;

	plan->order = number->varattno;
	plan->having = make_less_than(number, make_integer(INT8OID, limit + 1));
	if (ties_show)
		plan->doubt = make_less_than(add_ranking(rows, F_RANK_), number);

	window->partitionClause = rows->groupClause;
	window->orderClause = rows->sortClause;
	window->frameOptions = FRAMEOPTION_DEFAULTS;
	window->winref = 1;
	rows->groupClause = rows->sortClause = NIL;
	rows->windowClause = list_make1(window);
	rows->hasWindowFuncs = true;

	IncrementVarSublevelsUp((Node *) rows, 1, 1);
	groups = make_select_from(rows, "ranked");
	foreach_node(TargetEntry, column, rows->targetList)
		add_output(groups, first_entry_column(groups, column->resno), column->resname);
	groups->jointree->quals = (Node *) make_less_than(first_entry_column(groups, plan->order),
													  make_integer(INT8OID, limit + 2));
	return groups;
}

/*
 * Core must evaluate a lone key if any group exists.  But it may skip one key where another matches
 * nothing, and all of them where HAVING is false by itself.
 */
static bool
match_keys(Query *groups, List *correlations, GroupsPlan *plan)
{
	foreach_ptr(const Correlation, correlation, correlations)
	{
		OpExpr *match = copyObject(correlation->equality);

		if (!add_group_key(groups, correlation) ||
			((list_length(correlations) > 1 || plan->having) &&
			 may_fail(list_nth(match->args, 1 - correlation->inner_side))))
			return false;
		lfirst(list_nth_cell(match->args, correlation->inner_side)) =
			makeVarFromTargetEntry(INDEX_VAR, llast(groups->targetList));
		set_opfuncid(match);
		plan->matches = lappend(plan->matches, match);
	}
	return correlations != NIL;
}

Query *
decorrelate(Query *copy, GroupsPlan *plan)
{
	Node *limit = eval_const_expressions(NULL, copy->limitCount);
	bool ties_show = limit && has_effects((Node *) copy, EFFECT_PLAN_DEPENDENT);
	List *group_clauses = copy->groupClause;
	List *correlations = NIL;
	List *outputs;

	IncrementVarSublevelsUp((Node *) copy, -1, 2);
	outputs = (List *) ungrouped_expr(copy, copy->targetList);
	*plan = (GroupsPlan){.having = (Expr *) ungrouped_expr(copy, copy->havingQual)};
	if (checkExprHasSubLink((Node *) list_make2(outputs, plan->having)) ||
		!join_correlated_sublinks(copy))
		return NULL;

	/* A hint on the subquery's block speaks of columns that its groups do not have. */
	copy->queryId = 0;
	copy->targetList = copy->groupClause = NIL;
	copy->havingQual = copy->limitCount = NULL;
	copy->limitOption = LIMIT_OPTION_COUNT;
	take_from_join_tree((Node *) copy->jointree, 1, &correlations);
	if (!match_keys(copy, correlations, plan) ||
		!groups_by_keys(correlations, group_clauses, outputs) ||
		(copy->hasAggs && reads_ungrouped_rows((Node *) list_make2(outputs, plan->having), NULL)))
		return NULL;

	if (copy->hasAggs)
		copy->sortClause = NIL;
	foreach_node(SortGroupClause, clause, copy->sortClause)
		clause->tleSortGroupRef = assignSortGroupRef(
			add_output(copy, copyObjectImpl(get_sortgroupclause_expr(clause, outputs)), NULL),
			copy->targetList);
	plan->outputs = (List *) read_from_groups((Node *) outputs, copy);
	plan->having = (Expr *) read_from_groups((Node *) plan->having, copy);

	/* With GROUP BY, a key without rows gives no row. */
	if (group_clauses != NIL)
		plan->having = make_ands_explicit(lcons(
			make_null_test((Node *) makeVarFromTargetEntry(INDEX_VAR, linitial(copy->targetList)),
						   IS_NOT_NULL),
			make_ands_implicit(plan->having)));
	if (copy->hasAggs)
		plan->doubt = doubt_zero_divisors(copy, list_length(correlations));

	if (contain_vars_of_level((Node *) copy, 1) || may_fail((Node *) copy))
		return NULL;
	if (copy->hasAggs)
		return copy;
	if (!IsA(limit, Const) || DatumGetInt64(((Const *) limit)->constvalue) > PG_INT32_MAX ||
		!grouping_is_sortable(copy->groupClause))
		return NULL;
	return keep_first_rows(copy, DatumGetInt64(((Const *) limit)->constvalue), ties_show, plan);
}
