/*
 * set_pushdown.c
 *	  Tells how far core would push an outer block's conditions into a set operation.
 *
 *		SELECT * FROM (SELECT d FROM a INTERSECT SELECT d FROM b) s WHERE 100 / s.d > 3
 *
 * Core pushes a condition into all the leaves or into none, but below a UNION ALL it decides for
 * each leaf.  That shows when the condition fails on a row that the result lacks, or a leaf fails
 * on a row that the condition removes.  See subquery_is_pushdown_safe(), which is private.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "batch/hashable.h"
#include "compat.h"
#include "planner/analysis/query_search.h"
#include "planner/rewrite/set_pushdown.h"

static SetPushdown
leaf_pushdown(const Query *leaf, List *result_types)
{
	if (leaf->limitCount || leaf->limitOffset)
		return PUSHDOWN_NONE;
	if (leaf->groupingSets != NIL || leaf->hasDistinctOn || leaf->hasWindowFuncs ||
		leaf->hasTargetSRFs || !tlist_same_datatypes(leaf->targetList, result_types, true))
		return PUSHDOWN_SOME;
	return PUSHDOWN_ALL;
}

static SetPushdown
operation_pushdown(const SetOperationStmt *operation)
{
	ListCell *type;
	ListCell *typmod;
	ListCell *collation;

	if (operation->op != SETOP_INTERSECT)
		return operation->op == SETOP_EXCEPT ? PUSHDOWN_NONE : PUSHDOWN_ALL;

	/* A condition that tells equal values apart passes a GROUP BY more easily than an INTERSECT. */
	forthree(type, operation->colTypes, typmod, operation->colTypmods, collation,
			 operation->colCollations)
	{
		if (!equal_values_are_identical(lfirst_oid(type), lfirst_int(typmod),
										lfirst_oid(collation)))
			return PUSHDOWN_SOME;
	}
	return PUSHDOWN_ALL;
}

static SetPushdown
tree_pushdown(const Query *block, const Node *tree)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) tree;
	SetPushdown left;
	SetPushdown right;
	SetPushdown own;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
		return leaf_pushdown(
			rt_fetch(((const RangeTblRef *) tree)->rtindex, block->rtable)->subquery,
			castNode(SetOperationStmt, block->setOperations)->colTypes);

	left = tree_pushdown(block, operation->larg);
	right = tree_pushdown(block, operation->rarg);
	own = operation_pushdown(operation);
	return Max(own, Max(left, right));
}

SetPushdown
set_pushdown(const Query *block)
{
	return tree_pushdown(block, block->setOperations);
}

static bool
may_be_set_operation(Query *block)
{
	return block->setOperations != NULL || reads_cte(block);
}

/* A lateral reference may lead to one in another block. */
bool
has_set_condition(Query *block)
{
	FromExpr *from = block->jointree;
	bool has_conditions = block->havingQual || (from && from->quals);
	ListCell *cell;

	foreach(cell, from ? from->fromlist : NIL)
		has_conditions |= IsA(lfirst(cell), JoinExpr);
	return has_conditions &&
		   (any_block(block, may_be_set_operation) || contain_vars_of_level((Node *) from, 1));
}

bool
has_volatile_set_condition(Query *block)
{
	return has_set_condition(block) &&
		   contain_volatile_functions((Node *) list_make2(block->jointree, block->havingQual));
}

bool
has_set_operation_as_leaf(Query *block)
{
	foreach_ptr(const RangeTblEntry, entry, block->setOperations ? block->rtable : NIL)
	{
		if (entry->rtekind == RTE_SUBQUERY && entry->subquery->setOperations &&
			!entry->subquery->limitCount && !entry->subquery->limitOffset)
			return true;
	}
	return false;
}

/* blocks holds those that enclose the node, the innermost first. */
static bool
has_whole_subquery_row(Node *node, List *blocks)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_whole_subquery_row,
								 lcons(node, list_copy(blocks)), 0);
	if (IsA(node, Var) && ((Var *) node)->varattno == InvalidAttrNumber)
	{
		const Var *row = (Var *) node;
		const Query *block = list_nth(blocks, (int) row->varlevelsup);
		RTEKind kind = rt_fetch(row->varno, block->rtable)->rtekind;

		return kind == RTE_SUBQUERY || kind == RTE_CTE;
	}
	return expression_tree_walker(node, has_whole_subquery_row, blocks);
}

bool
reads_whole_subquery_row(const Query *statement)
{
	Query *query = unconstify(Query *, statement);

	return query_tree_walker(query, has_whole_subquery_row, list_make1(query), 0);
}
