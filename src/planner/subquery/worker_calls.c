/*
 * worker_calls.c
 *	  Lets workers call a subquery that core would keep in the leader.
 *
 *		SELECT sum((SELECT max(x) FROM t WHERE t.k = o.k)) FROM large o
 *
 * Core takes a subquery's parameters for values that only the leader has, and so scans o serially.
 * But those that the caller passes are set by whichever process makes the call.  A NOT IN stays in
 * the leader too, if its own best plan has a Gather.
 *
 * A subquery in a worker cannot have workers, and a small caller gains less than that loses.  So
 * this is a form.  The other forms only note which subqueries could go.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/context/statement.h"
#include "planner/subquery/subquery_plans.h"

/* What make_subplan() asks for, for ANY and ALL alone. */
#define ANY_TUPLE_FRACTION 0.5

/* Of a search's cost, at the default prices of random and sequential pages. */
#define CACHED_SEARCH_SHARE 0.25

/* The PlannerInfos of the form's subqueries that workers could call. */
static List **
callable_blocks(void)
{
	static const char key;

	return form_state(&key, sizeof(List *));
}

static bool
is_worker_form(void)
{
	return current_statement->calls_in_workers && !current_statement->as_written;
}

static bool
reads_only_shared_tables(const PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RangeTblEntry *rte = root->simple_rte_array[relid];

		if (root->simple_rel_array[relid] == NULL || rte->rtekind == RTE_RESULT ||
			rte->rtekind == RTE_VALUES || rte->rtekind == RTE_FUNCTION)
			continue;
		if (rte->rtekind != RTE_RELATION || rte->tablesample ||
			rte->relkind == RELKIND_FOREIGN_TABLE ||
			get_rel_persistence(rte->relid) == RELPERSISTENCE_TEMP)
			return false;
	}
	return true;
}

/* Core trusts the parameters that an init plan sets, so the caller's are passed off as such. */
static bool
is_safe_given_arguments(PlannerInfo *root)
{
	SubPlan *caller = makeNode(SubPlan);
	PlannerInfo alone = *root;

	foreach_ptr(const PlannerParamItem, argument, root->parent_root->plan_params)
		caller->setParam = lappend_int(caller->setParam, argument->paramId);
	alone.init_plans = list_make1(caller);
	alone.parent_root = NULL;
	return root->parse->cteList == NIL && reads_only_shared_tables(root) &&
		   is_parallel_safe(&alone, (Node *) root->parse);
}

static bool
has_gather(Path *path)
{
	check_stack_depth();
	if (IsA(path, GatherPath) || IsA(path, GatherMergePath))
		return true;
	foreach_ptr(MinMaxAggInfo, extreme,
				IsA(path, MinMaxAggPath) ? ((MinMaxAggPath *) path)->mmaggregates : NIL)
	{
		if (has_gather(extreme->path))
			return true;
	}
	foreach_ptr(Path, input, input_paths(path))
	{
		if (has_gather(input))
			return true;
	}
	return false;
}

static bool
equates_sublink(Node *node, void *unused)
{
	if (node == NULL || is_orclause(node) || IsA(node, SubLink))
		return false;
	if (IsA(node, OpExpr))
		return get_mergejoin_opfamilies(((OpExpr *) node)->opno) && checkExprHasSubLink(node);
	return expression_tree_walker(node, equates_sublink, NULL);
}

/*
 * To merge sorted rows from workers, core may compute a sort key, or what a join condition makes
 * equal to it, below the joins.  It charges nothing for that, and the rows are ones that the
 * subquery would never have met.
 */
static bool
may_be_called_early(PlannerInfo *root)
{
	Query *caller = root->parent_root->parse;
	List *from = caller->jointree->fromlist;
	bool has_keys = false;

	if (list_length(from) == 1 && IsA(linitial(from), RangeTblRef))
		return false;
	foreach_node(TargetEntry, entry, caller->targetList)
	{
		has_keys |= entry->ressortgroupref > 0;
		if (entry->ressortgroupref > 0 && checkExprHasSubLink(ungrouped_expr(caller, entry->expr)))
			return true;
	}
	return has_keys && equates_sublink((Node *) caller->jointree, NULL) &&
		   (!root->parse->hasAggs || root->parse->groupClause ||
			has_effects_in_plan(root, (Node *) root->parse, EFFECTS_ANY_ERROR));
}

/* NIL if there is no path for a worker, or core would take one anyway. */
static List *
paths_for_workers(PlannerInfo *root, const RelOptInfo *final_rel)
{
	bool is_correlated = root->parent_root->plan_params != NIL;
	List *paths = NIL;

	/* The paths do not yet show whether the block's init plans and CTEs are safe. */
	if (root->init_plans != NIL || may_be_called_early(root))
		return NIL;
	if (is_correlated ? !is_safe_given_arguments(root) : root->tuple_fraction != ANY_TUPLE_FRACTION)
		return NIL;
	foreach_ptr(Path, path, final_rel->pathlist)
	{
		if (is_correlated ? !has_gather(path) : path->parallel_safe)
			paths = lappend(paths, path);
	}
	return is_correlated || list_length(paths) < list_length(final_rel->pathlist) ? paths : NIL;
}

static bool
only_searches_indexes(Path *path)
{
	List *inputs = input_paths(path);

	check_stack_depth();
	foreach_ptr(Path, input, inputs)
	{
		if (!only_searches_indexes(input))
			return false;
	}
	return inputs != NIL || IsA(path, IndexPath) || IsA(path, BitmapHeapPath);
}

/*
 * Core prices every search of an index as reads from disk.  To divide that among workers, it would
 * read the caller's table in a far slower way.  So here the pages are priced as cached.
 */
void
offer_subquery_to_workers(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
						  void *extra)
{
	List *paths;

	/* A sublink is planned before its caller has any rels, unlike a subquery in FROM. */
	if (root->parent_root == NULL || root->parent_root->simple_rel_array != NULL ||
		!root->glob->parallelModeOK || (paths = paths_for_workers(root, final_rel)) == NIL)
		return;
	*callable_blocks() = lappend(*callable_blocks(), root);
	if (!is_worker_form())
		return;
	final_rel->pathlist = paths;
	foreach_ptr(Path, path, paths)
	{
		double share = root->parent_root->plan_params != NIL && only_searches_indexes(path) ?
						   CACHED_SEARCH_SHARE :
						   1;

		path->parallel_safe = true;
		path->startup_cost *= share;
		path->total_cost *= share;
	}
}

static bool
may_use_workers(const PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel && (rel->subroot || rel->rel_parallel_workers > 0))
			return true;
	}
	return root->total_table_pages >= min_parallel_table_scan_size;
}

Query *
call_subqueries_in_workers(const Query *query)
{
	foreach_ptr(const PlannerInfo, root, *callable_blocks())
		current_statement->calls_in_workers |= may_use_workers(root->parent_root);
	return current_statement->calls_in_workers ? unconstify(Query *, query) : NULL;
}

/* An index that depends on a parameter may differ between participants. */
static bool
has_fixed_index(const Plan *plan)
{
	const NodeEntry *entry = entry_of_plan(plan);
	const CustomScanMethods *methods = entry ? entry->scan_methods : NULL;

	if (methods == &salted_subquery_scan_methods)
		return innerPlan(plan) && bms_is_empty(innerPlan(plan)->extParam);
	if (methods == &salted_membership_scan_methods)
		return bms_is_empty(outerPlan(plan)->extParam);
	return methods == &salted_lookup_scan_methods;
}

typedef struct Sharing
{
	PlannedStmt *statement;
	Bitmapset *visited; /* subplans */
} Sharing;

static Plan *
share_indexes(Plan *plan, void *context)
{
	Sharing *sharing = context;

	plan->parallel_aware |= has_fixed_index(plan);
	foreach_node(SubPlan, subplan, called_subplans(plan))
	{
		if (bms_is_member(subplan->plan_id, sharing->visited))
			continue;
		sharing->visited = bms_add_member(sharing->visited, subplan->plan_id);
		walk_plan(list_nth(sharing->statement->subplans, subplan->plan_id - 1), share_indexes,
				  sharing);
	}
	return plan;
}

static Plan *
share_below_gather(Plan *plan, void *sharing)
{
	if (IsA(plan, Gather) || IsA(plan, GatherMerge))
		walk_plan(outerPlan(plan), share_indexes, sharing);
	return plan;
}

/*
 * Workers are sent the subplans whose top is safe, but the top that we marked may be gone.  If they
 * call none of those, the form has only kept the subqueries from having workers.
 */
static void
send_subplans(PlannedStmt *statement, const Bitmapset *called)
{
	Form *form = current_statement->form;

	form->is_futile = true;
	foreach_ptr(Plan, plan, statement->subplans)
	{
		const PlannerInfo *root = list_nth(form->root->glob->subroots, foreach_current_index(plan));

		/* An init plan for min() or max() goes with its block. */
		if (root->upper_rels[UPPERREL_FINAL] == NIL)
			root = root->parent_root;
		if (plan == NULL || !list_member_ptr(*callable_blocks(), root))
			continue;
		plan->parallel_safe = true;
		form->is_futile &= !bms_is_member(foreach_current_index(plan) + 1, called);
	}
}

void
finish_worker_calls(PlannedStmt *statement)
{
	Sharing sharing = {statement};

	if (statement->parallelModeNeeded && statement->subplans != NIL)
		walk_statement(statement, share_below_gather, &sharing);
	if (is_worker_form())
		send_subplans(statement, sharing.visited);
}
