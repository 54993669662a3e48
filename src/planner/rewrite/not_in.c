/*
 * not_in.c
 *	  Proposes an anti join in place of NOT IN.
 *
 * Core makes no join of NOT IN, because of its rules for NULL.  As a condition of WHERE, where NULL
 * counts as false, "x NOT IN (S)" says the same as these two:
 *
 *		NOT EXISTS (SELECT FROM S WHERE x = y)
 *		(x IS NOT NULL AND NOT EXISTS (SELECT FROM S WHERE y IS NULL)) OR NOT EXISTS (SELECT FROM S)
 *
 * The first becomes an anti join, which can use indexes, workers and a SaltedJoin.  The subqueries
 * in the second run once each.  Any other NOT IN is left to a SaltedMembership.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/effects.h"
#include "planner/rewrite/query_builder.h"
#include "planner/rewrite/rewrites.h"

/*
 * The subquery is copied three times.  One that holds a rewritten NOT IN has more blocks than this,
 * so no copy is ever copied again.
 */
#define MAX_COPIED_BLOCKS 6

/* The sublink of a NOT IN or a <> ALL, or NULL. */
static SubLink *
as_not_in(Node *condition)
{
	bool is_negated = is_notclause(condition);
	SubLink *sublink = (SubLink *) (is_negated ? (Node *) get_notclausearg(condition) : condition);

	if (IsA(sublink, SubLink) && sublink->subLinkType == (is_negated ? ANY_SUBLINK : ALL_SUBLINK) &&
		IsA(sublink->testexpr, OpExpr) && op_strict(((OpExpr *) sublink->testexpr)->opno))
		return sublink;
	return NULL;
}

/* x = y, where y is still the Param for the subquery's column.  NULL if the join would be wrong. */
static OpExpr *
join_equality(const SubLink *sublink)
{
	OpExpr *equality = copyObjectImpl(sublink->testexpr);
	Node *value = linitial(equality->args);

	if (sublink->subLinkType == ALL_SUBLINK)
	{
		equality->opno = get_negator(equality->opno);
		equality->opfuncid = InvalidOid;
	}
	if (!OidIsValid(equality->opno) || !is_hashable_equality((Node *) equality) ||
		!contain_vars_of_level(value, 0) || checkExprHasSubLink(value) ||
		count_blocks(castNode(Query, sublink->subselect)) > MAX_COPIED_BLOCKS)
		return NULL;

	/*
	 * Both sides are evaluated more than once, and for rows that core might have passed over.  A
	 * CTE may be defined outside the subquery, where may_fail() does not look.
	 */
	if (may_fail((Node *) equality) || contain_vars_of_level(sublink->subselect, 1) ||
		may_fail(sublink->subselect) || any_block(castNode(Query, sublink->subselect), reads_cte))
		return NULL;
	return equality;
}

static bool
has_joinable_not_in(const NestedBlock *nested)
{
	Query *block = nested->query;

	foreach_ptr(Node, condition,
				block->hasSubLinks ? make_ands_implicit((Expr *) block->jointree->quals) : NIL)
	{
		const SubLink *sublink = as_not_in(condition);

		/* The other conditions will meet the rows that the join removes. */
		if (sublink && join_equality(sublink))
			return may_add_join(block) && !merged_blocks_may_fail(nested);
	}
	return false;
}

static Query *
select_from_subquery(const SubLink *sublink)
{
	Query *subquery = copyObjectImpl(sublink->subselect);

	IncrementVarSublevelsUp((Node *) subquery, 1, 1);
	return make_select_from(subquery, "members");
}

static Node *
read_column(Node *node, Query *select)
{
	if (node && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_SUBLINK)
		return (Node *) first_entry_column(select, 1);
	return expression_tree_mutator(node, read_column, select);
}

static Expr *
not_exists(const Query *select, void *condition)
{
	SubLink *exists = makeNode(SubLink);
	Query *filtered = copyObjectImpl(select);

	filtered->jointree->quals = condition;
	exists->subLinkType = EXISTS_SUBLINK;
	exists->subselect = (Node *) filtered;
	exists->location = -1;
	return make_notclause((Expr *) exists);
}

static List *
anti_join_conditions(const SubLink *sublink, OpExpr *equality)
{
	Query *select = select_from_subquery(sublink);
	Node *value = linitial(equality->args);
	Node *outer_value = copyObjectImpl(value);
	Node *column = read_column(lsecond(equality->args), select);
	Expr *has_no_nulls = make_andclause(list_make2(
		make_null_test(value, IS_NOT_NULL), not_exists(select, make_null_test(column, IS_NULL))));

	IncrementVarSublevelsUp(outer_value, 1, 0);
	equality->args = list_make2(outer_value, column);
	return list_make2(not_exists(select, equality),
					  make_orclause(list_make2(has_no_nulls, not_exists(select, NULL))));
}

static void
make_anti_joins(const NestedBlock *nested)
{
	Query *block = nested->query;
	List *conditions = NIL;
	int njoins = 0;

	foreach_ptr(Node, condition, make_ands_implicit((Expr *) block->jointree->quals))
	{
		const SubLink *sublink = as_not_in(condition);
		OpExpr *equality = sublink && njoins < MAX_ADDED_JOINS ? join_equality(sublink) : NULL;

		njoins += equality != NULL;
		conditions = list_concat(conditions, equality ? anti_join_conditions(sublink, equality) :
														list_make1(condition));
	}
	block->jointree->quals = (Node *) make_ands_explicit(conditions);
}

Query *
join_not_in(const Query *query)
{
	return rewrite_blocks(query, has_joinable_not_in, make_anti_joins);
}
