/*
 * early_stop.c
 *	  Judges the plans that stop early under a LIMIT.
 *
 *		SELECT u.id, count(*) FROM users u JOIN orders o ON o.user_id = u.id
 *		GROUP BY u.id ORDER BY u.id LIMIT 10
 *
 * Our nodes read an input whole, so their cost is about what was estimated.  A plan that stops
 * early is priced as if all its rows cost the same.  It is far cheaper when matches are more
 * common than expected, and far dearer when one of its first groups is a hot one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "expr/expr.h"
#include "planner/analysis/path_tree.h"
#include "planner/context/nodes.h"
#include "planner/context/statement.h"
#include "planner/cost/early_stop.h"
#include "planner/cost/margins.h"
#include "planner/estimate/doubt.h"
#include "planner/estimate/estimates.h"
#include "planner/estimate/join_columns.h"

/*
 * The most that one row of a hot group is charged.  An average row may cost an index lookup of its
 * own, but a hot group's rows all come from one lookup.
 */
#define MAX_HOT_ROW_COST (10 * cpu_tuple_cost)

/* The share of the column's rows, after its filters, that sort before the value. */
static double
position_of(PlannerInfo *root, Expr *key, const SortGroupClause *order, const Const *value)
{
	List *filters = find_base_rel(root, as_column((Node *) key)->varno)->baserestrictinfo;
	Expr *precedes;

	if (value->constisnull)
		return order->nulls_first ? 0 : 1;
	precedes = make_opclause(order->sortop, BOOLOID, false, key, (Expr *) value, InvalidOid,
							 exprCollation((Node *) key));
	return clauselist_selectivity(root, lappend(list_copy(filters), precedes), 0, JOIN_INNER,
								  NULL) /
		   Max(clauselist_selectivity(root, filters, 0, JOIN_INNER, NULL), 1e-10);
}

/* A hot key takes up ANALYZE's sample, which then finds far too few of the other keys. */
static bool
may_have_more_groups(PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, get_sortgrouplist_exprs(root->parse->groupClause, root->processed_tlist))
	{
		if (hottest_key_rows(root, lfirst(cell)) >= MIN_SKEWED_ROWS)
			return true;
	}
	return false;
}

/* The share of the input that belongs to hot groups among the first fraction of the groups. */
static double
early_hot_share(PlannerInfo *root, RelOptInfo *input_rel, double fraction)
{
	const Query *query = root->parse;
	SortGroupClause *order = linitial(query->sortClause ? query->sortClause : query->groupClause);
	Node *key = get_sortgroupclause_expr(order, root->processed_tlist);
	double share = 0;

	if (as_column(key) == NULL || as_column(key)->varattno <= 0 || !OidIsValid(order->sortop))
		return 0;
	if (may_have_more_groups(root))
		fraction /= DOUBTFUL_MARGIN;
	foreach_ptr(const HotKey, hot, hot_keys_of_rel(root, input_rel, as_column(key)))
	{
		if (position_of(root, (Expr *) key, order, linitial(hot->values)) <= fraction)
			share += hot->share;
	}
	return Min(share, 1);
}

void
charge_for_early_hot_groups(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *grouped_rel,
							void *extra)
{
	const Path *cheapest;
	double share;

	if (root->tuple_fraction <= 0 || root->parse->groupClause == NIL || root->parse->groupingSets ||
		grouped_rel->pathlist == NIL)
		return;
	cheapest = linitial(grouped_rel->pathlist);
	if (cheapest->total_cost < TRIVIAL_COST || get_path_options(root, NULL, NULL).forbidden)
		return;

	/* From one up, the planner's "fraction" is a number of rows. */
	share = early_hot_share(root, input_rel,
							root->tuple_fraction < 1 ? root->tuple_fraction :
													   root->tuple_fraction / cheapest->rows);
	foreach_ptr(Path, path, grouped_rel->pathlist)
	{
		if (path->pathkeys != NIL)
			path->startup_cost += share * Min(path->total_cost - path->startup_cost,
											  input_rel->rows * MAX_HOT_ROW_COST);
	}
}

static bool
uses_salted_node(Path *path)
{
	const NodeEntry *entry = entry_of_path(path);
	ListCell *cell;

	check_stack_depth();
	if (entry && entry->has_team)
		return true;
	foreach(cell, input_paths(path))
	{
		if (uses_salted_node(lfirst(cell)))
			return true;
	}
	return false;
}

void
keep_early_stop(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	const FinalPathExtraData *limit = extra;
	const Query *query = root->parse;
	Path *best = NULL;
	bool is_doubtful;
	double saving;
	Cost cost_to_beat;

	if (limit == NULL || limit->count_est <= 0 || query->commandType != CMD_SELECT ||
		query->rowMarks != NIL || final_rel->pathlist == NIL ||
		!uses_salted_node(linitial(final_rel->pathlist)) ||
		get_path_options(root, NULL, NULL).required)
		return;

	is_doubtful = block_is_doubtful(root) || may_have_more_groups(root);
	cost_to_beat = ((Path *) linitial(final_rel->pathlist))->total_cost *
				   (is_doubtful ? DOUBTFUL_MARGIN : EARLY_STOP_MARGIN);
	saving = is_doubtful ? DOUBTFUL_SAVING : EARLY_STOP_SAVING;
	foreach_ptr(Path, input, input_rel->pathlist)
	{
		Path *limited = (Path *) create_limit_path(root, final_rel, input, query->limitOffset,
												   query->limitCount, query->limitOption,
												   limit->offset_est, limit->count_est);

		if (limited->total_cost < Min(cost_to_beat, (1 - saving) * input->total_cost) &&
			input->param_info == NULL && !is_disabled_path(input) && !uses_salted_node(input))
		{
			best = limited;
			cost_to_beat = limited->total_cost;
		}
	}
	if (best)
		final_rel->pathlist = list_make1(best);
}
