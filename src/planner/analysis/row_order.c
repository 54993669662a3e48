/*
 * row_order.c
 *	  Tells whether anyone could notice the order in which a query block returns its rows.
 *
 *		SELECT count(*) FROM (SELECT DISTINCT ON (k) * FROM t ORDER BY k, at) latest
 *
 * SQL promises no order without ORDER BY, but core's windows and DISTINCT ON always return sorted
 * rows, and queries have come to rely on that.  So we give it up only where it cannot show.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"

#include "aggregate/routes.h"
#include "compat.h"
#include "planner/analysis/eligibility.h"

static bool
aggregates_see_order(const PlannerInfo *root)
{
	Node *exprs = (Node *) list_make2(root->processed_tlist, root->parse->havingQual);
	ListCell *cell;

	foreach(cell, pull_var_clause(exprs, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
											 PVC_RECURSE_PLACEHOLDERS))
	{
		const Aggref *aggregate = lfirst(cell);

		if (IsA(aggregate, Aggref) && aggregate->aggorder == NIL && aggregate->aggdistinct == NIL &&
			aggregate_route(aggregate, ORDER_WHOLE) == ROUTE_SORTED)
			return true;
	}
	return false;
}

static bool
has_unordered_window(const Query *query)
{
	foreach_node(WindowClause, clause, query->windowClause)
	{
		if (clause->orderClause == NIL)
			return true;
	}
	return false;
}

bool
row_order_may_show(PlannerInfo *root)
{
	PlannerInfo *parent = root->parent_root;
	const Query *outer;

	/* A CTE or a subquery in an expression is planned before its parent has any rels. */
	if (limit_needed(root->parse) || parent == NULL || parent->simple_rel_array == NULL)
		return true;

	outer = parent->parse;
	if (outer->hasAggs || outer->groupClause != NIL)
		return aggregates_see_order(parent);
	if (outer->hasDistinctOn || has_unordered_window(outer))
		return true;
	if (outer->sortClause != NIL || outer->distinctClause != NIL || outer->hasWindowFuncs ||
		parent->hasJoinRTEs || list_length(outer->jointree->fromlist) > 1)
		return false;
	return row_order_may_show(parent);
}
