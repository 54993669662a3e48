/*
 * query_search.c
 *	  Applies a rewrite to those of a statement's query blocks that it suits.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "planner/analysis/query_search.h"

typedef struct BlockSearch
{
	/* Called for inner blocks first.  Returns true to end the search. */
	bool (*visit)(const NestedBlock *block, void *context);
	void *context;
	bool enters_recursion;
	const NestedBlock *current;
} BlockSearch;

typedef struct BlockRewrite
{
	bool (*suits)(const NestedBlock *block);
	void (*rewrite)(const NestedBlock *block); /* NULL to stop at the first block that suits */
} BlockRewrite;

static bool search_block(const Query *query, const void *link, BlockSearch *search);

static bool
search_sublinks(Node *node, void *search)
{
	if (node == NULL || IsA(node, Query))
		return false;
	if (IsA(node, SubLink) &&
		search_block(castNode(Query, ((SubLink *) node)->subselect), node, search))
		return true;
	return expression_tree_walker(node, search_sublinks, search);
}

/* Every statement comes here, so expressions are walked only if they hold subqueries. */
static bool
search_inner_blocks(Query *query, BlockSearch *search)
{
	foreach_ptr(RangeTblEntry, entry, query->rtable)
	{
		if (entry->rtekind == RTE_SUBQUERY && search_block(entry->subquery, entry, search))
			return true;
	}
	foreach_ptr(CommonTableExpr, cte, query->cteList)
	{
		if ((search->enters_recursion || !cte->cterecursive) &&
			search_block(castNode(Query, cte->ctequery), cte, search))
			return true;
	}
	return query->hasSubLinks &&
		   query_tree_walker(query, search_sublinks, search, QTW_IGNORE_RC_SUBQUERIES);
}

static bool
search_block(const Query *query, const void *link, BlockSearch *search)
{
	NestedBlock block = {unconstify(Query *, query), search->current, link};
	bool found;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	search->current = &block;
	found = search_inner_blocks(block.query, search) || search->visit(&block, search->context);
	search->current = block.outer;
	return found;
}

static bool
test_block(const NestedBlock *block, void *suits)
{
	return (*(bool (**)(Query *)) suits)(block->query);
}

bool
any_block(const Query *query, bool (*suits)(Query *block))
{
	return search_block(query, NULL, &(BlockSearch){test_block, &suits, .enters_recursion = true});
}

static bool
count_block(const NestedBlock *block, void *count)
{
	++*(int *) count;
	return false;
}

int
count_blocks(const Query *query)
{
	int count = 0;

	search_block(query, NULL, &(BlockSearch){count_block, &count, .enters_recursion = true});
	return count;
}

static bool
rewrite_block(const NestedBlock *block, void *context)
{
	const BlockRewrite *rule = context;

	if (!rule->suits(block))
		return false;
	if (rule->rewrite)
		rule->rewrite(block);
	return rule->rewrite == NULL;
}

Query *
rewrite_blocks(const Query *query, bool (*suits)(const NestedBlock *block),
			   void (*rewrite)(const NestedBlock *block))
{
	BlockRewrite rule = {suits, NULL};
	BlockSearch search = {rewrite_block, &rule};
	Query *copy;

	if (!search_block(query, NULL, &search))
		return NULL;
	copy = copyObjectImpl(query);
	rule.rewrite = rewrite;
	search_block(copy, NULL, &search);
	return equal(copy, query) ? NULL : copy;
}

int
cte_plan_id(const PlannerInfo *root, const RangeTblEntry *entry)
{
	ListCell *cte;
	ListCell *plan_id;

	for (Index level = 0; level < entry->ctelevelsup; level++)
		root = root->parent_root;
	forboth(cte, root->parse->cteList, plan_id, root->cte_plan_ids)
	{
		if (strcmp(lfirst_node(CommonTableExpr, cte)->ctename, entry->ctename) == 0)
			return Max(lfirst_int(plan_id), 0);
	}
	return 0;
}

bool
reads_cte(Query *block)
{
	foreach_node(RangeTblEntry, rte, block->rtable)
	{
		if (rte->rtekind == RTE_CTE)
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
	foreach_ptr(const RangeTblEntry, entry, query->rtable)
	{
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
