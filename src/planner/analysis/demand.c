/*
 * demand.c
 *	  What all that lies above a path wants of its rows.
 */
#include "postgres.h"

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
