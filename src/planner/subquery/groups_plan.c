/*
 * groups_plan.c
 *	  Plans the computing of a correlated subquery for all its keys at once.
 *
 *		SELECT (SELECT avg(x) FROM t WHERE t.k = o.k) FROM o
 *
 * The groups are planned as one more subplan of the statement.  So core checks privileges, applies
 * row security, records what the plan depends on, and may give it workers, as for any other.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/subselect.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/statement.h"
#include "planner/rewrite/rewrites.h"
#include "planner/cost/costs.h"
#include "planner/subquery/subquery_plans.h"
#include "runtime/store.h"
#include "stats/hot_keys.h"

/* To store a group, and to read a row by an index. */
#define GROUP_COST (4 * cpu_tuple_cost)
#define INDEXED_ROW_COST (3 * cpu_tuple_cost)

/* If the groups are expected to pay in the end, no call may spend more than this share of them. */
#define HOT_MISS_SHARE 0.25

/* Exchanges the enclosing blocks' plan_params with the subquery's. */
static void
swap_outer_params(Subquery *subquery)
{
	PlannerInfo *block = subquery->root;
	ListCell *cell;

	foreach(cell, subquery->outer_params)
	{
		List *params = lfirst(cell);

		block = block->parent_root;
		lfirst(cell) = block->plan_params;
		block->plan_params = params;
	}
}

/* Does what the planner does to any expression of the subquery. */
static void *
prepare_expression(PlannerInfo *root, void *expr)
{
	Node *prepared = SS_replace_correlation_vars(root, eval_const_expressions(root, expr));

	fix_opfuncids(prepared);
	return prepared;
}

static Node *
read_from_constants(Node *node, List *values)
{
	if (node && IsA(node, Var))
		return list_nth(values, ((Var *) node)->varattno - 1);
	return expression_tree_mutator(node, read_from_constants, values);
}

/*
 * One miss on a hot key can take longer than all the groups, and cannot be stopped halfway.  So the
 * node gets a test for the keys whose rows cost at least that much to read.
 */
static Expr *
test_for_hot_keys(PlannerInfo *root, List *keys, List *matches, Cost least)
{
	RelOptInfo *input = bms_membership(root->all_baserels) == BMS_SINGLETON ?
							find_base_rel(root, bms_singleton_member(root->all_baserels)) :
							find_join_rel(root, all_query_relids(root));
	List *tests = NIL;

	if (input == NULL || may_fail((Node *) matches))
		return NULL;
	foreach_ptr(const HotKey, key, estimate_key_skew(root, keys, NIL).hot_keys)
	{
		if (key->values && key->share * input->rows * INDEXED_ROW_COST >= least)
			tests = lappend(tests,
							read_from_constants((Node *) make_ands_explicit(matches), key->values));
	}
	return tests ? (Expr *) eval_const_expressions(root, (Node *) make_orclause(tests)) : NULL;
}

/* min(), max() and a LIMIT that have an index read a few rows, however many the key has. */
static bool
reads_whole_key(const Path *path, bool is_top)
{
	if (!is_top || !IsA(path, LimitPath))
		return !is_top && !IsA(path, MinMaxAggPath);
	path = ((const LimitPath *) path)->subpath;
	return path->startup_cost > path->total_cost / 2;
}

static Path *
cheapest_final_path(PlannerInfo *root)
{
	return fetch_upper_rel(root, UPPERREL_FINAL, NULL)->cheapest_total_path;
}

/* The root is that of the block that reads the tables.  Core cannot estimate a filter on a rank. */
static void
predict_costs(SubqueryPlan *plan, PlannerInfo *root, const Path *groups, const Path *miss,
			  Cost statement_cost)
{
	List *matches = plan->groups.matches;
	List *keys = list_truncate(get_tlist_exprs(root->processed_tlist, false), list_length(matches));
	double rows = estimate_num_groups(root, keys, groups->rows, NULL, NULL) * (miss->rows + 1);
	Cost cost = plan->all_groups_cost = groups->total_cost + Min(rows, groups->rows) * GROUP_COST;

	/* Where the statement costs little more than one call, there may well be no second. */
	if (statement_cost > 2 * miss->total_cost)
		plan->first_miss_cost = miss->total_cost;
	if (reads_whole_key(miss, plan->groups.order > 0))
		plan->is_hot = test_for_hot_keys(root, keys, matches,
										 statement_cost > cost ? cost * HOT_MISS_SHARE : cost);
}

static Plan *
note_most_bytes(Plan *plan, void *bytes)
{
	*(double *) bytes = Max(*(double *) bytes, plan->plan_rows * plan->plan_width);
	return plan;
}

/* Any node's rows may be stored, unless a table's go straight into the states of a few groups. */
static bool
may_store_rows(const PlannerInfo *root, Plan *groups)
{
	double bytes = 0;

	if (root->parse->hasAggs && root->numOrderedAggs == 0 && root->join_rel_list == NIL &&
		groups->plan_rows * (groups->plan_width + GROUP_BYTES) < work_mem * 1024.0)
		return true;
	walk_plan(groups, note_most_bytes, &bytes);
	return may_add_files(bytes) && may_store_rows_of(root, groups->plan_rows, groups->plan_width);
}

static void
plan_groups_query(Subquery *subquery, Query *groups, Cost statement_cost)
{
	PlannerGlobal *glob = subquery->root->glob;
	int earlier_subplans = list_length(glob->subplans);
	PlannerInfo *root = plan_subquery(glob, groups, subquery->root->parent_root);
	PlannerInfo *reader = subquery->plan.groups.order ? find_base_rel(root, 1)->subroot : root;
	Path *path = cheapest_final_path(root);
	Plan *plan = create_plan(root, path);

	if (!may_store_rows(root, plan))
		return;
	if (reader)
		predict_costs(&subquery->plan, reader, path, cheapest_final_path(subquery->root),
					  statement_cost);
	glob->subplans = lappend(glob->subplans, plan);
	glob->subroots = lappend(glob->subroots, root);
	remember_subplan_path(glob, path);
	subquery->groups_id = list_length(glob->subplans);
	subquery->has_own_subplans = subquery->groups_id > earlier_subplans + 1;
}

/*
 * A CTE of an enclosing block is computed only as far as it is read.  The groups read it all, as
 * core's plan is sure to do only if it has nothing else to read or test first.
 */
static bool
outer_cte_may_fail(const PlannerInfo *root, Query *groups, const GroupsPlan *plan)
{
	if (!any_block(groups, reads_cte) || (list_length(groups->rtable) == 1 && reads_cte(groups) &&
										  !groups->hasSubLinks && plan->having == NULL))
		return false;
	while ((root = root->parent_root) != NULL)
	{
		if (may_fail((Node *) root->parse->cteList))
			return true;
	}
	return false;
}

void
plan_all_groups(Subquery *subquery, Cost statement_cost)
{
	PlannerInfo *root = subquery->root;
	bool allows_workers = root->glob->parallelModeOK;
	GroupsPlan *plan = &subquery->plan.groups;
	Query *groups = subquery->copy;
	ListCell *output;
	ListCell *planned;

	/* Core replaces an output that nobody reads with NULL, so that it cannot fail. */
	forboth(output, groups->targetList, planned, root->processed_tlist)
	{
		TargetEntry *entry = lfirst(planned);

		if (IsA(entry->expr, Const) && entry->ressortgroupref == 0)
			lfirst(output) = copyObject(entry);
	}
	if (list_length(groups->targetList) != list_length(root->processed_tlist) ||
		(groups = decorrelate(groups, plan)) == NULL)
		return;
	subquery->plan.awaits_ctes = outer_cte_may_fail(root, groups, plan);

	/* With the lists as they were, an outer Var gets the Param that core's plan has for it. */
	swap_outer_params(subquery);
	foreach_node(OpExpr, match, plan->matches)
		match->args = prepare_expression(root, match->args);
	plan->doubt = prepare_expression(root, plan->doubt);
	plan->having = prepare_expression(root, plan->having);
	plan->outputs = prepare_expression(root, plan->outputs);
	root->parent_root->plan_params = NIL;
	subquery->is_serial = cheapest_final_path(root)->parallel_safe;
	root->glob->parallelModeOK &= !subquery->is_serial;
	plan_groups_query(subquery, groups, statement_cost);
	root->glob->parallelModeOK = allows_workers;

	/* Other passes have run within ours, and the last of them may be switched off. */
	current_statement->pass_refusal = REFUSAL_NONE;
	swap_outer_params(subquery);
}
