/*
 * shared_ctes.c
 *	  Has a CTE that core would store computed by workers, and read by workers.
 *
 *		WITH paid AS (SELECT * FROM orders WHERE state = 'paid')
 *		SELECT (SELECT count(DISTINCT customer) FROM paid), (SELECT sum(total) FROM paid)
 *
 * Core passes such a CTE's rows to the leader, and only the leader can read them back.  We give the
 * CTE a Gather that is priced without that passage, and each reader a partial CTE Scan.  Core
 * works out their references and parameters, and then our nodes take their places.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "cte/salted_cte.h"
#include "expr/effects.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/plan_walk.h"
#include "planner/analysis/query_search.h"
#include "planner/analysis/reruns.h"
#include "planner/context/statement.h"
#include "planner/cost/costs.h"
#include "planner/cte/shared_ctes.h"
#include "runtime/plan_fields.h"
#include "scan/batch_node.h"
#include "settings.h"

/* Without workers, fewer rows than this are left to core's tuplestore. */
#define MIN_SERIAL_ROWS 10000

typedef struct Sharing
{
	CtePlan plan;
	List *columns; /* the target list of the CTE's plan */
	int last_node_id;
} Sharing;

/* The PlannerInfo of each CTE of the current form that may be shared. */
static List **
shareable_blocks(void)
{
	return form_state(&salted_cte_methods, sizeof(List *));
}

/* Core plans a block's CTEs first, and lists each one's plan when it is done. */
static bool
is_marked_cte(const PlannerInfo *root)
{
	const PlannerInfo *owner = root->parent_root;
	int position = owner ? list_length(owner->cte_plan_ids) : 0;

	return owner && position < list_length(owner->parse->cteList) &&
		   list_nth_node(CommonTableExpr, owner->parse->cteList, position)->location ==
			   SHAREABLE_LOCATION;
}

/* A merge join or an ORDER BY with a LIMIT may need only the first rows of such a path. */
static bool
streams_in_order(const Path *path)
{
	return path->pathkeys != NIL && path->startup_cost < path->total_cost / 2;
}

/*
 * A worker cannot fetch a value that a temporary table has put out of line.  Only a planned block
 * shows the tables of inlined functions, and children.  A trigger's rows may be of such a table.
 */
static bool
reads_temporary_table(const PlannerInfo *root)
{
	for (int relid = 1; root && relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel &&
			(rel->rtekind == RTE_NAMEDTUPLESTORE || reads_temporary_table(rel->subroot) ||
			 (rel->rtekind == RTE_RELATION &&
			  get_rel_persistence(root->simple_rte_array[relid]->relid) == RELPERSISTENCE_TEMP)))
			return true;
	}
	return false;
}

/* A CTE that can fail must be computed no further than core would. */
void
add_cte_writer(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	const Path *complete;
	Path *gather;
	Path *partial;
	double rows;

	if (!is_marked_cte(root) || final_rel->pathlist == NIL)
		return;
	complete = linitial(final_rel->pathlist);
	if (complete->pathtarget->exprs == NIL || streams_in_order(complete) ||
		refuse_expressions(root, complete->pathtarget->exprs, NIL) != REFUSAL_NONE ||
		has_effects_in_plan(root, (Node *) root->parse, EFFECTS_ANY_ERROR | EFFECT_UNSEEN_CTE))
		return;

	/* The subqueries and CTEs that it reads are among those planned so far. */
	foreach_ptr(const PlannerInfo, block, lappend(list_copy(root->glob->subroots), root))
	{
		if (reads_temporary_table(block))
			return;
	}
	*shareable_blocks() = lappend(*shareable_blocks(), root);
	if (final_rel->partial_pathlist == NIL)
		return;

	rows = complete->rows;
	partial = linitial(final_rel->partial_pathlist);
	gather =
		(Path *) create_gather_path(root, final_rel, partial, partial->pathtarget, NULL, &rows);
	gather->total_cost -= parallel_tuple_cost * rows;
	add_path(final_rel, gather);
}

static bool
reads_shareable_cte(const PlannerInfo *root, const RangeTblEntry *rte)
{
	int plan_id = cte_plan_id(root, rte);

	return plan_id > 0 &&
		   list_member_ptr(*shareable_blocks(), list_nth(root->glob->subroots, plan_id - 1));
}

/*
 * A Gather computes the CTE before anything beneath it runs.  Core never would, if a one-time
 * filter failed or a search for one row found none.
 */
static bool
may_never_read(const PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel && rel->reloptkind == RELOPT_BASEREL && rel->rtekind == RTE_RELATION &&
			rel->baserestrictinfo != NIL && rel->rows <= 1)
			return true;
	}
	return root->hasPseudoConstantQuals || (root->parent_root && may_never_read(root->parent_root));
}

void
add_cte_reader(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	Node *exprs;
	Path *path;
	int workers;

	if (rte->rtekind != RTE_CTE || !root->glob->parallelModeOK ||
		rel->reloptkind != RELOPT_BASEREL || rel->lateral_relids || IS_DUMMY_REL(rel) ||
		!reads_shareable_cte(root, rte) || limit_may_change(root) || may_run_again(root) ||
		may_never_read(root))
		return;
	exprs = (Node *) list_make2(rel->reltarget->exprs, get_actual_clauses(rel->baserestrictinfo));
	if (!is_parallel_safe(root, exprs))
		return;

	/* Even a small CTE needs a partial path, or every join with it is left to the leader. */
	workers = compute_parallel_worker(rel, rel->tuples * (rel->reltarget->width + 32) / BLCKSZ, -1,
									  max_parallel_workers_per_gather);
	path = memcpy(palloc(sizeof(Path)), linitial(rel->pathlist), sizeof(Path));
	path->parallel_aware = path->parallel_safe = rel->consider_parallel = true;
	path->parallel_workers = Max(workers, 1);
	path->pathkeys = NIL;
	path->rows = clamp_row_est(path->rows / count_sharers(path));
	path->total_cost =
		path->startup_cost + (path->total_cost - path->startup_cost) / count_sharers(path);
	add_partial_path(rel, path);
}

static Plan *
make_node(const CustomScanMethods *methods, const Plan *model, const Sharing *sharing)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->scan.plan = *model;
	NodeSetTag(scan, T_CustomScan);
	scan->methods = methods;
	store_plan(scan, &sharing->plan, NO_FIELDS);
	return &scan->scan.plan;
}

static Plan *
make_node_above(const CustomScanMethods *methods, Plan *input, Sharing *sharing)
{
	Plan *plan = make_node(methods, input, sharing);

	plan->plan_node_id = ++sharing->last_node_id;
	plan->parallel_aware = plan->parallel_safe = methods == &salted_cte_write_methods;
	plan->targetlist = refer_to_columns(input->targetlist, INDEX_VAR);
	((CustomScan *) plan)->custom_scan_tlist = refer_to_columns(input->targetlist, OUTER_VAR);
	plan->qual = plan->initPlan = NIL;
	plan->allParam = bms_copy(input->extParam);
	plan->lefttree = input;
	plan->righttree = NULL;
	return plan;
}

/* Whether it is a Gather whose rows are those of its input, column for column. */
static bool
only_gathers(const Plan *plan)
{
	const List *input = IsA(plan, Gather) ? outerPlan(plan)->targetlist : NIL;

	if (list_length(input) != list_length(plan->targetlist) || ((Gather *) plan)->single_copy)
		return false;
	foreach_node(TargetEntry, entry, plan->targetlist)
	{
		Expr *given = entry->expr;

		if (IsA(given, Var))
			given = list_nth_node(TargetEntry, input, ((Var *) given)->varattno - 1)->expr;
		else if (!IsA(given, Const))
			return false;
		if (!equal(given, list_nth_node(TargetEntry, input, entry->resno - 1)->expr))
			return false;
	}
	return true;
}

static bool
is_reader(const Plan *plan, const Sharing *sharing)
{
	return IsA(plan, CteScan) && ((const CteScan *) plan)->ctePlanId == sharing->plan.plan_id;
}

static Plan *
survey_node(Plan *plan, void *context)
{
	Sharing *sharing = context;

	sharing->last_node_id = Max(sharing->last_node_id, plan->plan_node_id);
	if (is_reader(plan, sharing) && plan->parallel_aware)
		sharing->plan.participants = 1;
	return plan;
}

static bool
refer_to_scan_tuple(Node *node, void *unused)
{
	if (node && IsA(node, Var))
		((Var *) node)->varno = INDEX_VAR;
	return expression_tree_walker(node, refer_to_scan_tuple, NULL);
}

static Plan *
replace_reader(Plan *plan, void *context)
{
	const Sharing *sharing = context;
	CustomScan *scan;
	Index relid;

	if (!is_reader(plan, sharing))
		return plan;
	relid = ((Scan *) plan)->scanrelid;
	scan = (CustomScan *) make_node(&salted_cte_scan_methods, plan, sharing);
	scan->custom_relids = bms_make_singleton((int) relid);
	scan->custom_scan_tlist = refer_to_columns(sharing->columns, (int) relid);
	refer_to_scan_tuple((Node *) list_make2(plan->targetlist, plan->qual), NULL);
	return &scan->scan.plan;
}

static void
share_cte(PlannedStmt *statement, ListCell *subplan)
{
	Plan *top = lfirst(subplan);
	Sharing sharing = {.plan.plan_id = list_cell_number(statement->subplans, subplan) + 1,
					   .columns = top->targetlist};

	walk_statement(statement, survey_node, &sharing);
	if (only_gathers(top))
	{
		sharing.plan.participants = ((Gather *) top)->num_workers + 1;
		outerPlan(top) = make_node_above(&salted_cte_write_methods, outerPlan(top), &sharing);
	}
	if (sharing.plan.participants == 0 && top->plan_rows < MIN_SERIAL_ROWS && !skewsalt_force)
		return;
	lfirst(subplan) = make_node_above(&salted_cte_methods, top, &sharing);
	walk_statement(statement, replace_reader, &sharing);
}

void
add_cte_nodes(PlannedStmt *statement)
{
	ListCell *subplan;
	ListCell *block;

	if (statement->subplans == NIL || *shareable_blocks() == NIL)
		return;
	forboth(subplan, statement->subplans, block, current_statement->form->root->glob->subroots)
	{
		if (lfirst(subplan) && list_member_ptr(*shareable_blocks(), lfirst(block)))
			share_cte(statement, subplan);
	}
}
