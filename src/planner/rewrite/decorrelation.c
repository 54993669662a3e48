/*
 * decorrelation.c
 *	  Turns a correlated scalar aggregate into a query for all its groups.
 *
 *		(SELECT 0.2 * avg(x) FROM t WHERE t.k = outer.k AND y > 0)
 *		SELECT t.k, avg(x) FROM t WHERE t.k IS NOT NULL AND y > 0 GROUP BY t.k
 *
 * Whether that is worth planning is known only when the statement's paths are complete, and by then
 * planning has used the subquery up.  A copy made beforehand would go stale, as core merges views
 * and inlines CTEs around it.  So the copy travels in the subquery's own range table, as an entry
 * that FROM does not list.  Core keeps such an entry up to date, and never plans it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/effects.h"
#include "planner/rewrite/decorrelation.h"
#include "planner/rewrite/query_builder.h"

#define COPY_ALIAS "*ALL GROUPS*"

/* Core copies a subquery once for each level above it, and with it all the copies that it holds. */
#define MAX_NESTED_COPIES 2

static bool
is_correlated_scalar_aggregate(Query *query)
{
	return query->hasAggs && query->groupClause == NIL && query->groupingSets == NIL &&
		   !query->hasWindowFuncs && !query->hasTargetSRFs && query->distinctClause == NIL &&
		   query->sortClause == NIL && query->limitCount == NULL && query->limitOffset == NULL &&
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

static RangeTblEntry *
make_copy_entry(const Query *subquery)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = copyObjectImpl(subquery);
	rte->eref = makeAlias(COPY_ALIAS, NIL);
	IncrementVarSublevelsUp((Node *) rte->subquery, 1, 1);
	return rte;
}

/* The copy is made before the subqueries inside get theirs, which would double at each level. */
static void
attach_within(Query *subquery, bool may_be_correlated)
{
	RangeTblEntry *copy = NULL;

	CHECK_FOR_INTERRUPTS();
	if (may_be_correlated && is_correlated_scalar_aggregate(subquery) &&
		!nests_too_deep((Node *) subquery, &(int){0}))
		copy = make_copy_entry(subquery);
	attach_subquery_copies(subquery);
	if (copy)
		subquery->rtable = lappend(subquery->rtable, copy);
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
	foreach_ptr(RangeTblEntry, rte, block->hasAggs ? block->rtable : NIL)
	{
		Query *copy = rte->subquery;

		if (rte->rtekind == RTE_SUBQUERY && rte->alias == NULL &&
			strcmp(rte->eref->aliasname, COPY_ALIAS) == 0)
		{
			rte->rtekind = RTE_RESULT;
			rte->subquery = NULL;
			return copy;
		}
	}
	return NULL;
}

static bool
is_key_of_level(Node *expr, int level)
{
	return contain_vars_of_level(expr, level) && !contain_vars_of_level(expr, 1 - level) &&
		   !checkExprHasSubLink(expr);
}

static Correlation *
as_correlation(Node *clause)
{
	for (int side = 0; side < 2 && is_hashable_equality(clause); side++)
	{
		List *args = ((OpExpr *) clause)->args;

		if (is_key_of_level(list_nth(args, side), 0) &&
			is_key_of_level(list_nth(args, 1 - side), 1))
		{
			Correlation *correlation = palloc(sizeof(Correlation));

			*correlation = (Correlation){(OpExpr *) clause, side};
			return correlation;
		}
	}
	return NULL;
}

/* Returns the condition with each correlation replaced by a test that its key is not NULL. */
static Node *
take_correlations(Node *condition, List **correlations)
{
	Correlation *correlation;
	ListCell *cell;

	if (is_andclause(condition))
	{
		foreach(cell, ((BoolExpr *) condition)->args)
			lfirst(cell) = take_correlations(lfirst(cell), correlations);
		return condition;
	}

	correlation = condition ? as_correlation(condition) : NULL;
	if (correlation == NULL)
		return condition;
	*correlations = lappend(*correlations, correlation);
	return (Node *) make_null_test(
		copyObjectImpl(list_nth(correlation->equality->args, correlation->inner_side)),
		IS_NOT_NULL);
}

/* The condition of an inner join could as well be in WHERE, unless an outer join is above it. */
static void
take_from_join_tree(Node *node, List **correlations)
{
	ListCell *cell;

	if (IsA(node, FromExpr))
	{
		FromExpr *from = (FromExpr *) node;

		from->quals = take_correlations(from->quals, correlations);
		foreach(cell, from->fromlist)
			take_from_join_tree(lfirst(cell), correlations);
	}
	else if (IsA(node, JoinExpr) && ((JoinExpr *) node)->jointype == JOIN_INNER)
	{
		JoinExpr *join = (JoinExpr *) node;

		join->quals = take_correlations(join->quals, correlations);
		take_from_join_tree(join->larg, correlations);
		take_from_join_tree(join->rarg, correlations);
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

static bool
collect_aggregates(Node *node, List **aggregates)
{
	if (node == NULL)
		return false;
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
	Node *results;
	ListCell *cell;

	IncrementVarSublevelsUp((Node *) copy, -1, 2);
	*result =
		(Decorrelation){.groups = copy, .outputs = copy->targetList, .having = copy->havingQual};
	results = (Node *) list_make2(result->outputs, result->having);
	if (checkExprHasSubLink(results))
		return NULL;

	/* A hint on the subquery's block speaks of columns that its groups do not have. */
	copy->queryId = 0;
	copy->targetList = NIL;
	copy->havingQual = NULL;
	take_from_join_tree((Node *) copy->jointree, &result->correlations);
	foreach(cell, result->correlations)
	{
		if (!add_group_key(copy, lfirst(cell)))
			return NULL;
	}
	collect_aggregates(results, &result->aggregates);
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
