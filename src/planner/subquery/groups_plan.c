/*
 * groups_plan.c
 *	  Plans the computing of all the groups of a correlated scalar aggregate.
 *
 *		SELECT (SELECT avg(x) FROM t WHERE t.k = o.k) FROM o
 *
 * The groups are planned as one more subplan of the statement.  So core checks privileges, applies
 * row security, records what the plan depends on, and may give it workers, as for any other.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/planner.h"
#include "optimizer/subselect.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/query_search.h"
#include "planner/context/statement.h"
#include "planner/rewrite/decorrelation.h"
#include "planner/rewrite/query_builder.h"
#include "planner/subquery/groups_plan.h"
#include "settings.h"
#include "stats/hot_keys.h"
#include "subquery/key_hash.h"

/* To store a group, and to read a row by an index. */
#define GROUP_COST (7 * cpu_tuple_cost)
#define INDEXED_ROW_COST (3 * cpu_tuple_cost)

/* Under skewsalt.force, enough for a test to see both methods. */
#define FORCED_MISSES 2

GroupsCandidate *
make_groups_candidate(PlannerInfo *root)
{
	Query *copy = root->parent_root ? detach_subquery_copy(root->parse) : NULL;
	GroupsCandidate *candidate;

	if (copy == NULL)
		return NULL;
	candidate = palloc(sizeof(GroupsCandidate));
	*candidate = (GroupsCandidate){.root = root, .copy = copy};
	for (root = root->parent_root; root != NULL; root = root->parent_root)
		candidate->outer_params = lappend(candidate->outer_params, list_copy(root->plan_params));
	return candidate;
}

/* Exchanges the enclosing blocks' plan_params with the candidate's. */
static void
swap_outer_params(GroupsCandidate *candidate)
{
	PlannerInfo *block = candidate->root;
	ListCell *cell;

	foreach(cell, candidate->outer_params)
	{
		List *params = lfirst(cell);

		block = block->parent_root;
		lfirst(cell) = block->plan_params;
		block->plan_params = params;
	}
}

static Var *
group_column(const Query *groups, int position)
{
	return makeVarFromTargetEntry(INDEX_VAR, list_nth(groups->targetList, position));
}

/* An aggregate of an outer query, which a key can hold, is not ours to replace. */
static Node *
replace_aggregates(Node *node, Decorrelation *parts)
{
	if (node && IsA(node, Aggref) && ((Aggref *) node)->agglevelsup == 0)
		return (Node *) group_column(parts->groups, aggregate_position(parts, (Aggref *) node));
	return expression_tree_mutator(node, replace_aggregates, parts);
}

/* Does what the planner does to any expression of the subquery. */
static void *
prepare_expression(PlannerInfo *root, Decorrelation *parts, void *expr)
{
	Node *prepared = eval_const_expressions(root, replace_aggregates(expr, parts));

	prepared = SS_replace_correlation_vars(root, prepared);
	fix_opfuncids(prepared);
	return prepared;
}

static void
plan_search(GroupsPlan *plan, PlannerInfo *root, Decorrelation *parts)
{
	foreach_ptr(const Correlation, correlation, parts->correlations)
	{
		OpExpr *match = copyObject(correlation->equality);
		int side = correlation->inner_side;
		Var *column = group_column(parts->groups, foreach_current_index(correlation));
		Expr *key = prepare_expression(root, parts, list_nth(match->args, 1 - side));

		match->args = side == 0 ? list_make2(column, key) : list_make2(key, column);
		set_opfuncid(match);
		plan->matches = lappend(plan->matches, match);
		plan->row_key = lappend(plan->row_key, make_key_part(match, side, (Expr *) column));
		plan->sought_key = lappend(plan->sought_key, make_key_part(match, 1 - side, key));
	}
}

static void
plan_result(GroupsPlan *plan, PlannerInfo *root, Decorrelation *parts)
{
	ListCell *cell;
	ListCell *planned;

	foreach_node(TargetEntry, entry, parts->groups->targetList)
		plan->empty_row = lappend(plan->empty_row, value_for_no_rows((Node *) entry->expr));

	/* Core replaces an output that nobody reads with NULL, so that it cannot fail. */
	forboth(cell, parts->outputs, planned, root->processed_tlist)
	{
		plan->outputs = lappend(plan->outputs, IsA(lfirst_node(TargetEntry, planned)->expr, Const) ?
												   copyObjectImpl(lfirst(planned)) :
												   prepare_expression(root, parts, lfirst(cell)));
	}
	plan->having = make_ands_implicit(prepare_expression(root, parts, parts->having));
	if (parts->needs_group)
		plan->having = lcons(make_null_test((Node *) group_column(parts->groups, 0), IS_NOT_NULL),
							 plan->having);
}

static uint32
hash_hot_key(const Decorrelation *parts, const HotKey *hot_key, bool *has_null)
{
	ExprContext *context = CreateStandaloneExprContext();
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	List *key = NIL;
	ListCell *cell;
	ListCell *value;
	uint32 hash;

	forboth(cell, parts->correlations, value, hot_key->values)
	{
		const Correlation *correlation = lfirst(cell);

		key = lappend(key,
					  make_key_part(correlation->equality, correlation->inner_side, lfirst(value)));
	}
	*has_null = !hash_key(compile_key(key), context, &hash);
	MemoryContextSwitchTo(caller);
	FreeExprContext(context, true);
	return hash;
}

/*
 * One miss on a hot key can take longer than all the groups, and cannot be stopped halfway.  So the
 * node is told of those keys beforehand.
 */
static void
predict_hot_misses(GroupsPlan *plan, const Decorrelation *parts, PlannerInfo *groups_root)
{
	List *keys =
		get_sortgrouplist_exprs(groups_root->parse->groupClause, groups_root->processed_tlist);
	RelOptInfo *input;
	List *hot_keys;

	if (list_length(keys) != list_length(parts->correlations) || may_fail((Node *) plan->matches))
		return;
	input = bms_membership(groups_root->all_baserels) == BMS_SINGLETON ?
				find_base_rel(groups_root, bms_singleton_member(groups_root->all_baserels)) :
				find_join_rel(groups_root, all_query_relids(groups_root));
	hot_keys = input ? estimate_key_skew(groups_root, keys, NIL).hot_keys : NIL;

	plan->hot = palloc0(list_length(hot_keys) * sizeof(HotMiss));
	foreach_ptr(const HotKey, hot_key, hot_keys)
	{
		bool has_null = true;
		uint32 hash = hot_key->values ? hash_hot_key(parts, hot_key, &has_null) : 0;

		if (!has_null)
			plan->hot[plan->nhot++] =
				(HotMiss){hash, hot_key->share * input->rows * INDEXED_ROW_COST};
	}
}

static Path *
cheapest_final_path(PlannerInfo *root)
{
	return fetch_upper_rel(root, UPPERREL_FINAL, NULL)->cheapest_total_path;
}

static void
plan_groups_query(GroupsCandidate *candidate, const Decorrelation *parts, Cost statement_cost)
{
	PlannerGlobal *glob = candidate->root->glob;
	int earlier_subplans = list_length(glob->subplans);
	PlannerInfo *root = plan_subquery(glob, parts->groups, candidate->root->parent_root);
	Path *path = cheapest_final_path(root);
	Path *miss = cheapest_final_path(candidate->root);
	GroupsPlan *plan = &candidate->plan;

	plan->forced_misses = skewsalt_force ? FORCED_MISSES : 0;
	plan->all_groups_cost = path->total_cost + path->rows * GROUP_COST;

	/* Where the statement costs little more than one call, there may well be no second. */
	if (statement_cost > 2 * miss->total_cost)
		plan->first_miss_cost = miss->total_cost;

	/* min() and max() by an index read one row, however many the key has. */
	if (!IsA(miss, MinMaxAggPath))
		predict_hot_misses(plan, parts, root);

	glob->subplans = lappend(glob->subplans, create_plan(root, path));
	glob->subroots = lappend(glob->subroots, root);
	remember_subplan_path(glob, path);
	candidate->plan_id = list_length(glob->subplans);
	candidate->has_own_subplans = candidate->plan_id > earlier_subplans + 1;
}

/*
 * A CTE of an enclosing block is computed only as far as it is read.  The groups read it all, as
 * core's plan is sure to do only if it has nothing else to read or test first.
 */
static bool
outer_cte_may_fail(const PlannerInfo *root, const Decorrelation *parts)
{
	Query *groups = parts->groups;

	if (!any_block(groups, reads_cte) || (list_length(groups->rtable) == 1 && reads_cte(groups) &&
										  !groups->hasSubLinks && parts->having == NULL))
		return false;
	while ((root = root->parent_root) != NULL)
	{
		if (may_fail((Node *) root->parse->cteList))
			return true;
	}
	return false;
}

void
plan_all_groups(GroupsCandidate *candidate, Cost statement_cost)
{
	PlannerInfo *root = candidate->root;
	Decorrelation *parts = decorrelate(candidate->copy);
	bool allows_workers = root->glob->parallelModeOK;

	if (parts == NULL || list_length(parts->outputs) != list_length(root->processed_tlist))
		return;
	candidate->plan.awaits_ctes = outer_cte_may_fail(root, parts);

	/* With the lists as they were, an outer Var gets the Param that core's plan has for it. */
	swap_outer_params(candidate);
	plan_search(&candidate->plan, root, parts);
	plan_result(&candidate->plan, root, parts);
	root->parent_root->plan_params = NIL;
	candidate->is_serial = cheapest_final_path(root)->parallel_safe;
	root->glob->parallelModeOK &= !candidate->is_serial;
	plan_groups_query(candidate, parts, statement_cost);
	root->glob->parallelModeOK = allows_workers;

	/* Other passes have run within ours, and the last of them may be switched off. */
	current_statement->pass_refusal = REFUSAL_NONE;
	swap_outer_params(candidate);
}
