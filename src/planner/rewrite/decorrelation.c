/*
 * decorrelation.c
 *	  Turns a correlated scalar aggregate into a query for all its groups.
 *
 *		(SELECT 0.2 * avg(x) FROM t WHERE t.k = outer.k AND y > 0)
 *		SELECT t.k, avg(x) FROM t WHERE t.k IS NOT NULL AND y > 0 GROUP BY t.k
 *
 * The subquery may also group by its keys, or compare them inside an IN or EXISTS of its own.
 *
 * Whether that is worth planning is known only when the statement's paths are complete, and by then
 * planning has used the subquery up.  A copy made beforehand would go stale, as core merges views
 * and inlines CTEs around it.  So the copy travels in the subquery itself, in a place that core
 * keeps up to date and otherwise ignores: the EXCLUDED list of an ON CONFLICT.  In the range table
 * it would renumber the tables, and in WITH it would keep min() and max() from an index.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_clause.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/call_effects.h"
#include "expr/effects.h"
#include "planner/rewrite/decorrelation.h"
#include "planner/rewrite/query_builder.h"

/* Core copies a subquery once for each level above it, and with it all the copies that it holds. */
#define MAX_NESTED_COPIES 2

static bool
keeps_first_row(const Query *query)
{
	return query->limitOffset == NULL &&
		   (query->limitCount == NULL || is_constant_at_least(query->limitCount, 1));
}

/* With GROUP BY it is scalar only if groups_by_keys(), which is asked later. */
static bool
is_correlated_scalar_aggregate(Query *query)
{
	return query->hasAggs && query->groupingSets == NIL && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && query->distinctClause == NIL && keeps_first_row(query) &&
		   (query->groupClause != NIL || (query->sortClause == NIL && query->limitCount == NULL)) &&
		   contain_vars_of_level((Node *) query->jointree, 1);
}

/* levels counts the correlated aggregates that enclose the node. */
static bool
nests_too_deep(Node *node, int *levels)
{
	int inner_levels;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, nests_too_deep, levels);
	inner_levels = *levels + is_correlated_scalar_aggregate((Query *) node);
	return inner_levels > MAX_NESTED_COPIES ||
		   query_tree_walker((Query *) node, nests_too_deep, &inner_levels, 0);
}

static OnConflictExpr *
wrap_copy(const Query *subquery)
{
	OnConflictExpr *wrapper = makeNode(OnConflictExpr);
	Node *copy = copyObjectImpl(subquery);

	IncrementVarSublevelsUp(copy, 1, 1);
	wrapper->exclRelTlist = list_make1(copy);
	return wrapper;
}

/* The copy is made before the subqueries inside get theirs, which would double at each level. */
static void
attach_within(Query *subquery, bool may_be_correlated)
{
	OnConflictExpr *copy = NULL;

	CHECK_FOR_INTERRUPTS();
	if (may_be_correlated && is_correlated_scalar_aggregate(subquery) &&
		!nests_too_deep((Node *) subquery, &(int){0}))
		copy = wrap_copy(subquery);
	attach_subquery_copies(subquery);
	if (copy)
		subquery->onConflict = copy;
}

static bool
attach_in_sublinks(Node *node, void *context)
{
	if (node == NULL || IsA(node, Query))
		return false;
	if (IsA(node, SubLink))
		attach_within(castNode(Query, ((SubLink *) node)->subselect), true);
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
			Correlation *correlation = palloc(sizeof(Correlation));

			*correlation = (Correlation){(OpExpr *) clause, side};
			return correlation;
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
	ListCell *cell;

	if (IsA(node, FromExpr))
	{
		FromExpr *from = (FromExpr *) node;

		from->quals = take_correlations(from->quals, level, correlations);
		foreach(cell, from->fromlist)
			take_from_join_tree(lfirst(cell), level, correlations);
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
	return !query->hasAggs && query->groupClause == NIL && query->groupingSets == NIL &&
		   query->havingQual == NULL && !query->hasWindowFuncs && !query->hasTargetSRFs &&
		   !query->hasDistinctOn && query->setOperations == NULL && keeps_first_row(query);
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
	RangeTblRef *reference = makeNode(RangeTblRef);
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

	reference->rtindex = list_length(query->rtable) + 1;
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

static Node *
strip_relabeling(Node *expr)
{
	while (IsA(expr, RelabelType))
		expr = (Node *) ((RelabelType *) expr)->arg;
	return expr;
}

/* Whether the rows that match one key are all equal in this grouping expression. */
static bool
is_fixed_by_key(const Decorrelation *parts, const SortGroupClause *clause, Node *expr)
{
	foreach_ptr(const Correlation, correlation, parts->correlations)
	{
		const OpExpr *equality = correlation->equality;

		if (equal(strip_relabeling(list_nth(equality->args, correlation->inner_side)),
				  strip_relabeling(expr)) &&
			equality->inputcollid == exprCollation(expr) &&
			equality_ops_are_compatible(equality->opno, clause->eqop))
			return true;
	}
	return false;
}

/* If so, a key has one group at most.  A grouping column that is not shown becomes a NULL. */
static bool
groups_by_keys(Decorrelation *parts, List *group_clauses)
{
	foreach_node(SortGroupClause, clause, group_clauses)
	{
		TargetEntry *output = get_sortgroupclause_tle(clause, parts->outputs);

		if (!is_fixed_by_key(parts, clause, (Node *) output->expr))
			return false;
		if (output->resjunk)
			output->expr = (Expr *) value_for_no_rows((Node *) output->expr);
	}
	return true;
}

/* Returns true if something outside the aggregates reads the subquery's rows. */
static bool
collect_aggregates(Node *node, List **aggregates)
{
	if (node == NULL)
		return false;
	if (IsA(node, GroupingFunc) || (IsA(node, Var) && ((Var *) node)->varlevelsup == 0))
		return true;
	if (!IsA(node, Aggref))
		return expression_tree_walker(node, collect_aggregates, aggregates);
	*aggregates = list_append_unique(*aggregates, node);
	return false;
}

/*
 * Core must evaluate a lone key if any group exists.  But it may skip one key where another matches
 * nothing, and all of them where HAVING is false by itself.
 */
static bool
key_may_fail_too_early(const Decorrelation *parts)
{
	if (list_length(parts->correlations) == 1 && parts->having == NULL)
		return false;
	foreach_ptr(const Correlation, correlation, parts->correlations)
	{
		if (may_fail(list_nth(correlation->equality->args, 1 - correlation->inner_side)))
			return true;
	}
	return false;
}

Decorrelation *
decorrelate(Query *copy)
{
	Decorrelation *result = palloc0(sizeof(Decorrelation));
	List *group_clauses = copy->groupClause;
	Node *results;
	ListCell *cell;

	IncrementVarSublevelsUp((Node *) copy, -1, 2);
	*result = (Decorrelation){.groups = copy,
							  .outputs = (List *) ungrouped_expr(copy, copy->targetList),
							  .having = ungrouped_expr(copy, copy->havingQual),
							  .needs_group = group_clauses != NIL};
	results = (Node *) list_make2(result->outputs, result->having);
	if (checkExprHasSubLink(results) || !join_correlated_sublinks(copy))
		return NULL;

	/* A hint on the subquery's block speaks of columns that its groups do not have. */
	copy->queryId = 0;
	copy->targetList = copy->groupClause = copy->sortClause = NIL;
	copy->havingQual = copy->limitCount = NULL;
	copy->limitOption = LIMIT_OPTION_COUNT;
	take_from_join_tree((Node *) copy->jointree, 1, &result->correlations);
	foreach(cell, result->correlations)
	{
		if (!add_group_key(copy, lfirst(cell)))
			return NULL;
	}
	if (!groups_by_keys(result, group_clauses) || collect_aggregates(results, &result->aggregates))
		return NULL;
	foreach(cell, result->aggregates)
		add_output(copy, copyObjectImpl(lfirst(cell)), NULL);

	if (result->correlations == NIL || contain_vars_of_level((Node *) copy, 1) ||
		may_fail((Node *) copy) || key_may_fail_too_early(result))
		return NULL;
	return result;
}

int
aggregate_position(const Decorrelation *parts, const Aggref *aggregate)
{
	ListCell *cell;

	foreach(cell, parts->aggregates)
	{
		if (equal(lfirst(cell), aggregate))
			return list_length(parts->correlations) + foreach_current_index(cell);
	}
	elog(ERROR, "aggregate not found among the groups' columns");
}

/* Of the aggregates that cannot fail, count() is the only one that is not NULL for no rows. */
Const *
value_for_no_rows(Node *column)
{
	Oid function = IsA(column, Aggref) ? ((Aggref *) column)->aggfnoid : InvalidOid;

	if (function == F_COUNT_ || function == F_COUNT_ANY)
		return makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(0), false, true);
	return makeNullConst(exprType(column), exprTypmod(column), exprCollation(column));
}
