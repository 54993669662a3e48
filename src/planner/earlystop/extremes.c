/*
 * extremes.c
 *	  Writes a min() or max() over a join as the first row in an order, as core does over a table.
 *
 *		SELECT max(e.at) FROM events e JOIN tenants t ON t.id = e.tenant WHERE t.name = 'x'
 *		SELECT (SELECT e.at FROM ... WHERE ... AND e.at IS NOT NULL ORDER BY 1 DESC LIMIT 1)
 *
 * The new block may walk an index, and so it must be one that gets a way out.  Each such block may
 * then fetch the rows that core would fetch once, so under a WHERE we make only one.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_clause.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "expr/effects.h"
#include "expr/expr.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/query_search.h"
#include "planner/earlystop/early_stop_paths.h"
#include "planner/rewrite/query_builder.h"

/* Whether core would not merge all of the block into one join of tables. */
static bool
does_more_than_join(Query *block)
{
	foreach_node(RangeTblEntry, entry, block->rtable)
	{
		if (entry->rtekind == RTE_RELATION ?
				entry->relkind == RELKIND_FOREIGN_TABLE || entry->tablesample :
				entry->rtekind != RTE_JOIN &&
					(entry->rtekind != RTE_SUBQUERY || entry->security_barrier))
			return true;
	}
	return block->hasAggs || is_grouped(block) || block->groupingSets || block->havingQual ||
		   block->hasWindowFuncs || block->hasTargetSRFs || block->setOperations ||
		   block->cteList || block->sortClause || block->limitCount || block->limitOffset;
}

static bool
has_other_aggregate(Node *node, int *room)
{
	const Aggref *call = (Aggref *) node;

	if (node == NULL || !IsA(node, Aggref))
		return node &&
			   (IsA(node, SubLink) || expression_tree_walker(node, has_other_aggregate, room));
	return (*room)-- == 0 || call->agglevelsup > 0 || call->aggfilter || call->aggorder ||
		   may_fail(node) || !OidIsValid(extreme_operator(call->aggfnoid)) ||
		   !as_column((Node *) linitial_node(TargetEntry, call->args)->expr);
}

bool
wants_extremes_of_join(const Query *block)
{
	Query rows;

	if (!block->hasAggs || block->groupClause != NIL || block->rtable == NIL ||
		(list_length(block->rtable) == 1 && !block->hasSubLinks &&
		 linitial_node(RangeTblEntry, block->rtable)->rtekind == RTE_RELATION) ||
		has_other_aggregate((Node *) block->targetList,
							&(int){block->jointree->quals ? 1 : INT_MAX}))
		return false;
	rows = *block;
	rows.hasAggs = false;
	rows.targetList = NIL;
	return !any_block(&rows, does_more_than_join) && !may_fail((Node *) &rows);
}

static Node *
replace_extremes(Node *node, void *block)
{
	const Aggref *call = (Aggref *) node;
	SortBy order = {T_SortBy, .location = -1};
	bool descends;
	SubLink *link;
	Query *first;
	Node *column;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_mutator(node, replace_extremes, block);

	get_equality_op_for_ordering_op(extreme_operator(call->aggfnoid), &descends);
	order.sortby_dir = descends ? SORTBY_DESC : SORTBY_ASC;
	column = (Node *) linitial_node(TargetEntry, call->args)->expr;
	first = copyObject((Query *) block);
	first->querySource = QSRC_EXTREME;
	first->hasAggs = false;
	first->targetList = NIL;
	add_output(first, copyObject(column), "extreme");
	first->sortClause = addTargetToSortList(make_parsestate(NULL), linitial(first->targetList), NIL,
											first->targetList, &order);
	first->jointree->quals = make_and_qual(
		first->jointree->quals, (Node *) make_null_test(copyObject(column), IS_NOT_NULL));
	first->limitCount =
		(Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false, true);
	first->limitOption = LIMIT_OPTION_COUNT;
	IncrementVarSublevelsUp((Node *) first, 1, 1);

	link = makeNode(SubLink);
	link->subLinkType = EXPR_SUBLINK;
	link->subselect = (Node *) first;
	link->location = -1;
	return (Node *) makeRelabelType((Expr *) link, call->aggtype, -1, call->aggcollid,
									COERCE_IMPLICIT_CAST);
}

static bool
suits(const NestedBlock *block)
{
	return wants_extremes_of_join(block->query);
}

static void
rewrite(const NestedBlock *block)
{
	Query *query = block->query;

	query->targetList = (List *) replace_extremes((Node *) query->targetList, query);
	query->rtable = NIL;
	query->jointree = makeFromExpr(NIL, NULL);
	query->hasAggs = false;
	query->hasSubLinks = true;
}

Query *
order_extremes(const Query *query)
{
	return rewrite_blocks(query, suits, rewrite);
}
