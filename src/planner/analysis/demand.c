/*
 * demand.c
 *	  What all that lies above a path wants of its rows.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "aggregate/aggregate_plan.h"
#include "compat.h"
#include "planner/analysis/demand.h"
#include "planner/context/statement.h"

Demand
input_demand(InputUse use, Demand demand)
{
	return (Demand){
		.in_order = use.order == PASSES_ORDER ? demand.in_order : use.order == NEEDS_ORDER,
		.may_stop_early = use.appetite == READS_AS_ASKED ? demand.may_stop_early :
														   use.appetite == MAY_STOP_ITSELF};
}

/* Core allows workers unless the caller means to fetch the rows a few at a time. */
bool
caller_may_stop_early(CmdType command)
{
	int options = current_statement->cursor_options;

	return command == CMD_SELECT &&
		   ((options & CURSOR_OPT_FAST_PLAN) || !(options & CURSOR_OPT_PARALLEL_OK));
}

/* A block's own LIMIT is among its paths.  One that aggregates or sorts mostly reads all. */
bool
reader_may_stop_early(const PlannerInfo *root, const Path *path)
{
	const PlannerInfo *parent = root->parent_root;

	if (root->tuple_fraction > 0 && !root->parse->limitCount)
		return true;
	if (parent == NULL)
		return caller_may_stop_early(root->parse->commandType);
	if (parent->parse->hasAggs || parent->parse->groupClause ||
		(parent->parse->sortClause && path->pathkeys == NIL))
		return false;
	return parent->parse->limitCount || reader_may_stop_early(parent, path);
}

static bool
aggregates_see_order(const PlannerInfo *root)
{
	Node *exprs = (Node *) list_make2(root->processed_tlist, root->parse->havingQual);
	int flags = PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS | PVC_RECURSE_PLACEHOLDERS;

	foreach_ptr(Aggref, aggregate, pull_var_clause(exprs, flags))
	{
		if (IsA(aggregate, Aggref) && aggregate->aggorder == NIL && aggregate->aggdistinct == NIL &&
			aggregate_route(aggregate, true, false) == ROUTE_SORTED)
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

/*
 * SQL promises no order without ORDER BY, but core's windows and DISTINCT ON always return sorted
 * rows, and queries have come to rely on that.  So we give it up only where it cannot show:
 *
 *		SELECT count(*) FROM (SELECT DISTINCT ON (k) * FROM t ORDER BY k, at) latest
 */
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
