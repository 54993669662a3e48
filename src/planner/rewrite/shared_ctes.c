/*
 * shared_ctes.c
 *	  Lets each reader of a cheap CTE compute it for itself.
 *
 *		WITH paid AS (SELECT * FROM orders WHERE state = 'paid')
 *		SELECT (SELECT count(DISTINCT customer) FROM paid), (SELECT sum(total) FROM paid)
 *
 * Core stores a CTE that is read twice, and only the leader can read it back, a row at a time.  If
 * the CTE merely filters and joins tables, reading those twice in parallel batches is often faster.
 * The driver plans both forms and keeps the cheaper.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/query_search.h"
#include "planner/rewrite/query_builder.h"
#include "planner/rewrite/rewrites.h"

/* A row limit, a tie or a sum of floats could come out differently for each reader. */
static bool
gives_same_rows_twice(const Query *query)
{
	check_stack_depth();
	if (query->commandType != CMD_SELECT || query->hasAggs || query->hasWindowFuncs ||
		query->hasSubLinks || query->hasTargetSRFs || query->groupClause || query->distinctClause ||
		query->sortClause || query->limitCount || query->limitOffset || query->setOperations ||
		query->cteList || query->rowMarks)
		return false;

	foreach_ptr(const RangeTblEntry, entry, query->rtable)
	{
		bool is_table = entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_FOREIGN_TABLE &&
						entry->relkind != RELKIND_SEQUENCE && !entry->tablesample;

		if (!is_table && entry->rtekind != RTE_JOIN &&
			!(entry->rtekind == RTE_SUBQUERY && gives_same_rows_twice(entry->subquery)))
			return false;
	}
	return true;
}

/* A reader may pass over rows and columns, or read further than a stored CTE would have been. */
static bool
can_inline(const CommonTableExpr *cte)
{
	return cte->cterefcount > 1 && cte->ctematerialized == CTEMaterializeDefault &&
		   !cte->cterecursive && gives_same_rows_twice((Query *) cte->ctequery) &&
		   !may_fail(cte->ctequery);
}

static bool
ignores_row_order(const Aggref *call)
{
	static const char *const names[] = {"count", "min", "max", "sum", "avg", "bool_and", "bool_or"};

	if (call->aggfnoid >= FirstGenbkiObjectId || call->aggtype == FLOAT4OID ||
		call->aggtype == FLOAT8OID)
		return false;
	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (strcmp(get_func_name(call->aggfnoid), names[i]) == 0)
			return true;
	}
	return false;
}

/* A stored CTE gives all its readers the same order, and they may pair their results by it. */
static bool
shows_row_order(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		Query *query = (Query *) node;

		return query->limitCount || query->limitOffset || query->hasDistinctOn ||
			   query_tree_walker(query, shows_row_order, context, 0);
	}
	return IsA(node, WindowFunc) || (IsA(node, Aggref) && !ignores_row_order((Aggref *) node)) ||
		   (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == ARRAY_SUBLINK) ||
		   expression_tree_walker(node, shows_row_order, context);
}

/*
 * A volatile function outside the CTE could change what a stable one inside it returns.  The
 * block's own LIMIT is applied once, to what all the readers have made.
 */
static bool
has_cte_to_inline(const NestedBlock *nested)
{
	Query *block = nested->query;
	ListCell *cell;

	foreach(cell, block->cteList)
	{
		if (can_inline(lfirst(cell)))
			return block->commandType == CMD_SELECT &&
				   !contain_volatile_functions((Node *) block) &&
				   !query_tree_walker(block, shows_row_order, NULL, 0);
	}
	return false;
}

static void
inline_ctes(const NestedBlock *block)
{
	foreach_ptr(CommonTableExpr, cte, block->query->cteList)
	{
		if (!can_inline(cte))
			continue;
		cte->ctematerialized = CTEMaterializeNever;

		/*
		 * The readers' conditions must go on seeing only the rows that the CTE's own let through.
		 */
		fence_query((Query *) cte->ctequery);
	}
}

Query *
inline_shared_ctes(const Query *query)
{
	return rewrite_blocks(query, has_cte_to_inline, inline_ctes);
}
