/*
 * subquery_plans.c
 *	  Puts a SaltedSubquery in front of each correlated subquery that could gain by it.
 *
 *		SELECT o.id, (SELECT max(at) FROM visits v WHERE v.customer = o.customer) FROM orders o
 *
 * Core plans a subquery before it knows how often that will run, and the node never makes a call
 * much dearer.  So it competes with no path, and is added to the finished plan:
 *
 * 1. While paths are made, we only note the blocks that have subqueries.
 * 2. When the outermost block's paths are complete, the statement's cost tells whether to go on.
 *	  If so, the subqueries are listed, and their groups are planned.
 * 3. When the plan is finished, each subquery that is still in it gets its node.
 */
#include "postgres.h"

#include <limits.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/plan_walk.h"
#include "planner/analysis/row_locks.h"
#include "planner/context/nodes.h"
#include "planner/context/statement.h"
#include "planner/cost/margins.h"
#include "planner/earlystop/early_stop_paths.h"
#include "planner/rewrite/rewrites.h"
#include "planner/subquery/subquery_plans.h"
#include "settings.h"
#include "subquery/proxy.h"

#define KEPT_ROW_COST (5 * cpu_tuple_cost)

typedef struct Survey
{
	List *blocks;	  /* PlannerInfo, of those that have sublinks */
	List *subqueries; /* Subquery */
	PlannedStmt *statement;
} Survey;

static Survey *
current_survey(void)
{
	return form_state(&salted_subquery_scan_methods, sizeof(Survey));
}

static void
add_key(Subquery *subquery, int param_id, const Node *value)
{
	Param *key = makeNode(Param);

	key->paramkind = PARAM_EXEC;
	key->paramid = param_id;
	key->paramtype = exprType(value);
	key->paramtypmod = exprTypmod(value);
	key->paramcollid = exprCollation(value);
	key->location = -1;
	subquery->plan.keys = lappend(subquery->plan.keys, key);
}

static Subquery *
subquery_of(PlannerInfo *root)
{
	Survey *survey = current_survey();

	foreach_ptr(Subquery, subquery, survey->subqueries)
	{
		if (subquery->root == root)
			return subquery;
	}
	survey->subqueries = lappend(survey->subqueries, palloc0(sizeof(Subquery)));
	((Subquery *) llast(survey->subqueries))->root = root;
	return llast(survey->subqueries);
}

/*
 * The finished plan does not show where a subquery in FROM begins, so this node marks the place
 * until replace_marker() takes it out.  Its private list holds the subquery's position in the
 * survey.
 */
static const CustomScanMethods marker_methods = {.CustomName = "SaltedSubquery"};

static Plan *
create_marker(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
			  List *children)
{
	CustomScan *marker = makeNode(CustomScan);

	marker->methods = &marker_methods;
	marker->custom_private = path->custom_private;
	marker->custom_scan_tlist = copyObject(tlist);
	marker->scan.plan.targetlist = tlist;
	outerPlan(marker) = linitial(children);
	return &marker->scan.plan;
}

static const CustomPathMethods marker_path_methods = {.CustomName = "SaltedSubquery",
													  .PlanCustomPath = create_marker};

void
mark_lateral_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	Subquery *subquery;
	int position = 0;

	if (rel->subplan_params == NIL || rte->rtekind != RTE_SUBQUERY || IS_DUMMY_REL(rel) ||
		!row_locks_allow(USE_KEPT_RESULTS, NULL))
		return;

	subquery = subquery_of(rel->subroot);
	while (list_nth(current_survey()->subqueries, position) != subquery)
		position++;
	foreach_ptr(const PlannerParamItem, param, rel->subplan_params)
		add_key(subquery, param->paramId, param->item);

	/* Conditions that are moved leave baserestrictinfo, but still count in this minimum. */
	subquery->filtered = rel->baserestrict_min_security != UINT_MAX && !rte->subquery->limitCount;

	foreach_ptr(SubqueryScanPath, scan, rel->pathlist)
	{
		CustomPath *marker;

		if (!IsA(scan, SubqueryScanPath))
			continue;
		marker = makeNode(CustomPath);
		marker->path = *scan->subpath;
		marker->path.type = T_CustomPath;
		marker->path.pathtype = T_CustomScan;
		marker->custom_paths = list_make1(scan->subpath);
		marker->custom_private = list_make1(makeInteger(position));
		marker->methods = &marker_path_methods;
		scan->subpath = &marker->path;
	}
}

static bool
list_subplans(Node *node, PlannerGlobal *glob)
{
	if (node && IsA(node, SubPlan) && ((SubPlan *) node)->parParam != NIL)
	{
		SubPlan *subplan = (SubPlan *) node;
		Subquery *subquery = subquery_of(list_nth(glob->subroots, subplan->plan_id - 1));

		for (int i = list_length(subquery->plan.keys); i < list_length(subplan->args); i++)
			add_key(subquery, list_nth_int(subplan->parParam, i), list_nth(subplan->args, i));
		subquery->subplan = subplan;
	}
	return expression_tree_walker(node, list_subplans, glob);
}

static bool
is_wanted(PlannerInfo *root)
{
	RelOptInfo *rel = fetch_upper_rel(root, UPPERREL_FINAL, NULL);
	Cost cost = rel->cheapest_total_path->total_cost + *cost_of_fallback_scans();
	Refusal refusal = get_path_options(root, NULL, NULL).forbidden;

	if (!refusal)
		refusal = get_path_options(root->parent_root, NULL, NULL).forbidden;
	if (!refusal && cost < MIN_SUBQUERY_COST && !skewsalt_force)
		refusal = REFUSAL_SMALL_INPUT;
	if (!refusal)
		refusal = refuse_expressions(root, get_tlist_exprs(root->processed_tlist, true), NIL);
	if (!refusal && block_is_volatile(root))
		refusal = REFUSAL_VOLATILE;
	report_verdict(&(Verdict){OPERATION_SUBQUERY, root, .outer_rel = rel, .refusal = refusal});
	return !refusal;
}

/* Planning the groups of one subquery can bring more blocks, and more subqueries. */
static void
choose_subqueries(Survey *survey, Cost statement_cost)
{
	for (int next = 0;; next++)
	{
		Subquery *subquery;

		foreach_ptr(PlannerInfo, block, survey->blocks)
			query_tree_walker(block->parse, list_subplans, block->glob, QTW_IGNORE_RC_SUBQUERIES);
		survey->blocks = NIL;
		if (next == list_length(survey->subqueries))
			return;

		subquery = list_nth(survey->subqueries, next);
		subquery->wanted = subquery->plan.keys != NIL && is_wanted(subquery->root);
		if (subquery->wanted && subquery->copy && !subquery->filtered &&
			(statement_cost >= TRIVIAL_COST || skewsalt_force))
			plan_all_groups(subquery, statement_cost);
	}
}

/* Core adds the cost of init plans and CTEs only after our last call. */
static Cost
statement_cost_of(const PlannerInfo *root, const RelOptInfo *final_rel)
{
	Cost cost = ((Path *) linitial(final_rel->pathlist))->total_cost;

	foreach_node(SubPlan, subplan, root->init_plans)
		cost += subplan->startup_cost + subplan->per_call_cost;
	return cost;
}

void
survey_subqueries(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	Query *copy = detach_subquery_copy(root->parse);
	Survey *survey;
	Cost cost;

	if (root->parent_root == NULL && root->glob->paramExecTypes == NIL)
		return;

	survey = current_survey();
	if (root->parse->hasSubLinks)
		survey->blocks = lappend(survey->blocks, root);
	if (copy)
	{
		Subquery *subquery = subquery_of(root);

		subquery->copy = copy;
		for (PlannerInfo *outer = root->parent_root; outer != NULL; outer = outer->parent_root)
			subquery->outer_params = lappend(subquery->outer_params, list_copy(outer->plan_params));
	}
	if (root->parent_root)
		return;

	cost = statement_cost_of(root, final_rel) + *cost_of_fallback_scans();
	if (row_locks_allow(USE_KEPT_RESULTS, NULL) &&
		(cost >= MIN_COST_TO_KEEP_ANSWERS || skewsalt_force))
		choose_subqueries(survey, cost);
}

static RowUse
use_of_rows(const Subquery *subquery)
{
	const Query *query = subquery->root->parse;
	SubLinkType type = subquery->subplan ? subquery->subplan->subLinkType : ARRAY_SUBLINK;

	if (type == EXISTS_SUBLINK || (query->hasAggs && query->groupClause == NIL &&
								   query->groupingSets == NIL && !query->hasTargetSRFs))
		return USE_FIRST_ROW;
	return type == ANY_SUBLINK || type == ALL_SUBLINK ? USE_ANY_ROW : USE_EACH_ROW;
}

/*
 * The executor starts subplans in the order of their planning, so the groups' own come too late.
 * And core may have simplified an outer column away, and then passes no value for it.
 */
static Plan *
usable_groups(const Survey *survey, const Subquery *subquery, const Plan *plan)
{
	const GroupsPlan *groups = &subquery->plan.groups;
	Bitmapset *params =
		exec_param_ids(list_make3(groups->matches, groups->having, groups->outputs));
	Plan *groups_plan;

	if (subquery->groups_id == 0 || subquery->has_own_subplans ||
		(plan->parallel_safe && !subquery->is_serial))
		return NULL;
	groups_plan = list_nth(survey->statement->subplans, subquery->groups_id - 1);
	return bms_is_subset(bms_union(params, groups_plan->extParam), plan->extParam) ? groups_plan :
																					 NULL;
}

typedef struct FixedSearch
{
	PlannerInfo *root;
	Bitmapset *key_ids;
	Bitmapset *fixed_params; /* that a call does not change */
} FixedSearch;

/* Whether running it again takes several times as long as replaying its rows. */
static bool
is_worth_keeping(const Plan *plan)
{
	const NodeEntry *entry = entry_of_plan(plan);

	/* These keep their rows themselves, but filter them each time. */
	if (plan->qual == NIL &&
		((entry && entry->operation == OPERATION_AGGREGATE) || IsA(plan, Material) ||
		 (IsA(plan, Agg) && ((const Agg *) plan)->aggstrategy == AGG_HASHED)))
		return false;
	return skewsalt_force || plan->total_cost > MIN_SUBQUERY_COST + plan->plan_rows * KEPT_ROW_COST;
}

/*
 * Core keeps a hash table or a Materialize from call to call, but runs any other input again even
 * if it reads no parameter.  A node with no key remembers the rows of such an input.
 */
static Plan *
keep_fixed_input(Plan *plan, void *context)
{
	const FixedSearch *search = context;
	PlannerInfo *root = search->root;
	Plan **place = IsA(plan, SubqueryScan) ? &((SubqueryScan *) plan)->subplan : &outerPlan(plan);
	Plan *input = *place;
	CustomScan *keeper;

	/* These parents know the kind of their input, or pass a merge join's marks on to it. */
	if (input == NULL || IsA(plan, CustomScan) || IsA(plan, BitmapHeapScan) || IsA(plan, Limit) ||
		IsA(plan, ForeignScan) || IsA(plan, Result))
		return plan;
	if (!bms_overlap(plan->allParam, search->key_ids) ||
		!bms_is_subset(input->extParam, search->fixed_params) || !is_worth_keeping(input) ||
		refuse_expressions(root, get_tlist_exprs(input->targetlist, true), NIL))
		return plan;

	keeper = make_proxy(root->glob, &salted_subquery_scan_methods, input);
	store_plan(keeper, &(SubqueryPlan){.use = USE_EACH_ROW}, NO_FIELDS);
	*place = &keeper->scan.plan;
	return plan;
}

static Plan *
add_node(const Survey *survey, const Subquery *subquery, Plan *plan)
{
	SubqueryPlan node = subquery->plan;
	Bitmapset *key_ids = exec_param_ids(node.keys);
	CustomScan *scan;

	if (!subquery->wanted)
		return plan;

	scan = make_proxy(subquery->root->glob, &salted_subquery_scan_methods, plan);
	innerPlan(scan) = usable_groups(survey, subquery, plan);
	if (innerPlan(scan) == NULL)
		node = (SubqueryPlan){.keys = node.keys};
	node.use = use_of_rows(subquery);
	node.forced = skewsalt_force;
	store_plan(scan, &node, NODE_FIELD(node.keys), NODE_FIELD(node.is_hot),
			   NODE_FIELD(node.groups.matches), NODE_FIELD(node.groups.doubt),
			   NODE_FIELD(node.groups.having), NODE_FIELD(node.groups.outputs));

	walk_plan(plan, keep_fixed_input,
			  &(FixedSearch){subquery->root, key_ids, bms_difference(plan->extParam, key_ids)});
	if (innerPlan(scan) == NULL || node.awaits_ctes || node.groups.doubt || node.groups.order)
		outerPlan(scan) = add_lookup_nodes(subquery->root->glob, plan, key_ids);
	return &scan->scan.plan;
}

/* The top of a block's plan has the block's init plans and column names. */
static Plan *
replace_marker(Plan *plan, void *context)
{
	const Survey *survey = context;
	const CustomScan *marker = (CustomScan *) plan;

	if (!IsA(plan, CustomScan) || marker->methods != &marker_methods)
		return plan;
	return add_node(survey, list_nth(survey->subqueries, intVal(linitial(marker->custom_private))),
					remove_top_node(plan));
}

void
add_subquery_nodes(PlannedStmt *statement)
{
	Survey *survey;

	if (statement->paramExecTypes == NIL)
		return;
	survey = current_survey();
	if (survey->subqueries == NIL)
		return;

	survey->statement = statement;
	walk_statement(statement, replace_marker, survey);
	foreach_ptr(const Subquery, subquery, survey->subqueries)
	{
		ListCell *place = subquery->subplan ?
							  list_nth_cell(statement->subplans, subquery->subplan->plan_id - 1) :
							  NULL;

		/* Core drops the loser of two alternatives. */
		if (place && lfirst(place))
			lfirst(place) = add_node(survey, subquery, lfirst(place));
	}

	/* Each plan for groups is now a node's child, or is not needed. */
	foreach_ptr(const Subquery, subquery, survey->subqueries)
	{
		if (subquery->groups_id > 0)
			lfirst(list_nth_cell(statement->subplans, subquery->groups_id - 1)) = NULL;
	}
}
