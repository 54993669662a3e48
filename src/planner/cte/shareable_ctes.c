/*
 * shareable_ctes.c
 *	  Finds the CTEs that may be computed whole at their first row, and then read in any order.
 *
 * Core computes a stored CTE only as far as it is read, and gives all its readers the same order.
 * Both can show, in blocks that core has already dissolved by the time that it plans the reader.
 * So the statement is searched beforehand.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/call_effects.h"
#include "planner/analysis/demand.h"
#include "planner/analysis/query_search.h"
#include "planner/analysis/row_locks.h"
#include "planner/context/statement.h"
#include "planner/cte/shared_ctes.h"

typedef struct ReaderSearch
{
	const CommonTableExpr *cte;
	List *blocks;		/* Query, from the innermost */
	Bitmapset *columns; /* that are read; zero is the whole row, which only core's scan can make */
	bool may_read_all;
} ReaderSearch;

/* A sum of floats counts as able to overflow, and also rounds by the order of its rows. */
static bool
depends_on_order(Aggref *call)
{
	return call_effects((Node *) call) & (EFFECT_PLAN_DEPENDENT | EFFECTS_ROW_ERROR);
}

/* The outermost block's LIMIT is applied once, and after a sort, to what all readers have made. */
static bool
picks_rows(const Query *query, bool is_outermost)
{
	return query->hasDistinctOn ||
		   ((query->limitCount || query->limitOffset) && !(is_outermost && query->sortClause));
}

/* Core hashes or joins all the rows of an IN, but searches those of any other test one by one. */
static bool
stops_at_a_match(const SubLink *link)
{
	if (link->subLinkType == ANY_SUBLINK)
		return !is_hashable_equality(linitial(make_ands_implicit((Expr *) link->testexpr)));
	return link->subLinkType == EXISTS_SUBLINK || link->subLinkType == ALL_SUBLINK;
}

/* Returns true if readers could pair their results by the order of the rows, or stop early. */
static bool
search_readers(Node *node, ReaderSearch *search)
{
	if (node == NULL || node == (const Node *) search->cte)
		return false;
	if (IsA(node, Query))
	{
		Query *query = (Query *) node;
		bool found;

		search->blocks = lcons(query, search->blocks);
		found =
			(picks_rows(query, list_length(search->blocks) == 1) && any_block(query, reads_cte)) ||
			query_tree_walker(query, search_readers, search, QTW_IGNORE_JOINALIASES);
		search->blocks = list_delete_first(search->blocks);
		return found;
	}
	if (IsA(node, Var))
	{
		const Var *var = (const Var *) node;
		const Query *block = list_nth(search->blocks, (int) var->varlevelsup);
		const RangeTblEntry *entry = rt_fetch(var->varno, block->rtable);

		/* Another CTE of the same name only makes us keep more.  So does a join's own column. */
		search->may_read_all |= entry->rtekind == RTE_JOIN;
		if (entry->rtekind == RTE_CTE && strcmp(entry->ctename, search->cte->ctename) == 0)
			search->columns = bms_add_member(search->columns, var->varattno);
	}
	if (IsA(node, SubLink))
	{
		const SubLink *link = (const SubLink *) node;

		if ((link->subLinkType == ARRAY_SUBLINK || stops_at_a_match(link)) &&
			any_block((Query *) link->subselect, reads_cte))
			return true;
	}
	return IsA(node, WindowFunc) || (IsA(node, Aggref) && depends_on_order((Aggref *) node)) ||
		   expression_tree_walker(node, search_readers, search);
}

/* Core would store them all. */
static void
drop_unread_columns(Query *body, const Bitmapset *read)
{
	foreach_node(TargetEntry, entry, body->targetList)
	{
		const Var *var = (const Var *) entry->expr;

		if (IsA(var, Var) && entry->ressortgroupref == 0 && !bms_is_member(entry->resno, read))
			entry->expr = (Expr *) makeNullConst(var->vartype, var->vartypmod, var->varcollid);
	}
}

static bool
is_stored(const CommonTableExpr *cte)
{
	return !cte->cterecursive &&
		   (cte->ctematerialized == CTEMaterializeAlways ||
			(cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount > 1));
}

static bool
has_stored_cte(Query *block)
{
	foreach_node(CommonTableExpr, cte, block->cteList)
	{
		if (is_stored(cte))
			return true;
	}
	return false;
}

/* Users expect to get the rows in that order. */
static bool
is_sorted(Query *block)
{
	return block->sortClause != NIL;
}

/* The client can have the first of those rows before the rest are made. */
static bool
is_only_returned(const Query *statement, const CommonTableExpr *cte)
{
	const RangeTblEntry *entry =
		list_length(statement->rtable) == 1 ? linitial(statement->rtable) : NULL;

	return entry && entry->rtekind == RTE_CTE && strcmp(entry->ctename, cte->ctename) == 0 &&
		   cte->cterefcount == 1 && !statement->hasAggs && !statement->groupClause &&
		   !statement->distinctClause && !statement->sortClause;
}

/* No block that this reaches can refer to an outer one's columns, so none computes a CTE twice. */
static void
mark_in_block(Query *statement, Query *block)
{
	check_stack_depth();
	foreach_node(CommonTableExpr, cte, block->cteList)
	{
		Query *body = castNode(Query, cte->ctequery);
		ReaderSearch search = {.cte = cte};

		if (is_stored(cte) && !is_only_returned(statement, cte) && !any_block(body, is_sorted) &&
			!search_readers((Node *) statement, &search) && !bms_is_member(0, search.columns))
		{
			cte->location = SHAREABLE_LOCATION;
			if (!search.may_read_all && !body->setOperations)
				drop_unread_columns(body, search.columns);
		}
		mark_in_block(statement, body);
	}
	foreach_node(RangeTblEntry, entry, block->rtable)
	{
		if (entry->rtekind == RTE_SUBQUERY && !entry->lateral)
			mark_in_block(statement, entry->subquery);
	}
}

/* A volatile function outside a CTE could change what a stable one inside it returns. */
void
mark_shareable_ctes(Query *query)
{
	if (query->commandType == CMD_SELECT && any_block(query, has_stored_cte) &&
		!query->hasModifyingCTE && !current_statement->is_hinted &&
		!caller_may_stop_early(CMD_SELECT) && row_locks_allow(USE_OTHER_FORM, NULL) &&
		!contain_volatile_functions((Node *) query))
		mark_in_block(query, query);
}
