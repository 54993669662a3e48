/*
 * query_search.c
 *	  Applies a rewrite to those of a statement's query blocks that it suits.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "planner/query_search.h"

typedef struct BlockSearch
{
	bool (*suits)(Query *block);
	void (*rewrite)(Query *block); /* NULL to stop at the first block that suits */
	bool enters_recursion;
} BlockSearch;

static bool visit_block(Query *block, BlockSearch *search);

static bool
visit_node(Node *node, void *search)
{
	if (node == NULL || (IsA(node, CommonTableExpr) && ((CommonTableExpr *) node)->cterecursive &&
						 !((BlockSearch *) search)->enters_recursion))
		return false;
	return IsA(node, Query) ? visit_block((Query *) node, search) :
							  expression_tree_walker(node, visit_node, search);
}

/* Every statement comes here, so expressions are walked only if they hold subqueries. */
static bool
visit_inner_blocks(Query *block, BlockSearch *search)
{
	ListCell *cell;

	if (block->hasSubLinks)
		return query_tree_walker(block, visit_node, search, 0);
	foreach(cell, block->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_SUBQUERY && visit_block(entry->subquery, search))
			return true;
	}
	return visit_node((Node *) block->cteList, search);
}

static bool
visit_block(Query *block, BlockSearch *search)
{
	check_stack_depth();
	if (visit_inner_blocks(block, search))
		return true;
	if (!search->suits(block))
		return false;
	if (search->rewrite)
		search->rewrite(block);
	return search->rewrite == NULL;
}

bool
any_block(const Query *query, bool (*suits)(Query *block))
{
	return visit_block(unconstify(Query *, query),
					   &(BlockSearch){.suits = suits, .enters_recursion = true});
}

bool
has_row_marks(Query *block)
{
	return block->rowMarks != NIL;
}

/* After a concurrent update, core checks a row again in whichever blocks it has merged. */
static bool
rechecks_rows(Query *block)
{
	return has_row_marks(block) ||
		   (block->commandType != CMD_SELECT && block->commandType != CMD_INSERT);
}

Query *
rewrite_blocks(const Query *query, bool (*suits)(Query *block), void (*rewrite)(Query *block))
{
	Query *copy;

	if (!visit_block(unconstify(Query *, query), &(BlockSearch){.suits = suits}) ||
		any_block(query, rechecks_rows))
		return NULL;
	copy = copyObjectImpl(query);
	visit_block(copy, &(BlockSearch){.suits = suits, .rewrite = rewrite});
	return copy;
}

bool
reads_cte(Query *block)
{
	ListCell *cell;

	foreach(cell, block->rtable)
	{
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_CTE)
			return true;
	}
	return false;
}

/*
 * Users feed an aggregate from a sorted subquery, a list or a function, and expect it to see the
 * rows in that order.
 */
bool
reads_ordered_source(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_CTE || entry->rtekind == RTE_FUNCTION ||
			entry->rtekind == RTE_VALUES || entry->rtekind == RTE_TABLEFUNC ||
			(entry->rtekind == RTE_SUBQUERY && entry->subquery &&
			 (entry->subquery->sortClause != NIL || reads_ordered_source(entry->subquery))))
			return true;
	}
	return false;
}

bool
may_add_join(Query *block)
{
	return block->commandType == CMD_SELECT && !reads_ordered_source(block) &&
		   !contain_volatile_functions((Node *) block);
}
