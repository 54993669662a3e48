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
 *
 * We compute a CTE whole, and a Gather does so before anything beneath it runs.  Core reads none of
 * it, or only its first row, where the other side of a join proves empty.  Such a reader is left to
 * the leader, and counts as a reason to share only a CTE whose first row costs most of the rest.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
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
#include "planner/cost/margins.h"
#include "planner/cte/shared_ctes.h"
#include "scan/batch_node.h"
#include "settings.h"
#include "subquery/proxy.h"

typedef struct Sharing
{
	Verdict verdict; /* its root is the CTE's */
	bool is_surely_read;
	CtePlan plan;
	List *columns; /* the target list of the CTE's plan */
} Sharing;

/* A Sharing for each stored CTE of the current form. */
static List **
all_sharings(void)
{
	return form_state(&salted_cte_methods, sizeof(List *));
}

/* NULL unless that subplan is a CTE that may be shared. */
static Sharing *
find_sharing(const PlannerGlobal *glob, int plan_id)
{
	foreach_ptr(Sharing, sharing, plan_id > 0 ? *all_sharings() : NIL)
	{
		if (sharing->verdict.root == list_nth(glob->subroots, plan_id - 1))
			return sharing->verdict.refusal == REFUSAL_NONE ? sharing : NULL;
	}
	return NULL;
}

/* Core plans a block's CTEs first, and lists each one's plan when it is done. */
static const CommonTableExpr *
cte_of_block(const PlannerInfo *root)
{
	const PlannerInfo *owner = root->parent_root;
	int position = owner ? list_length(owner->cte_plan_ids) : 0;

	return owner && position < list_length(owner->parse->cteList) ?
			   list_nth(owner->parse->cteList, position) :
			   NULL;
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
static Refusal
refuse_cte(PlannerInfo *root, const Path *complete)
{
	if (cte_of_block(root)->location != SHAREABLE_LOCATION || complete->pathtarget->exprs == NIL ||
		streams_in_order(complete))
		return REFUSAL_CTE_USE;
	if (has_effects_in_plan(root, (Node *) root->parse, EFFECTS_ANY_ERROR | EFFECT_UNSEEN_CTE))
		return REFUSAL_EARLY_STOP;

	/* The subqueries and CTEs that it reads are among those planned so far. */
	foreach_ptr(const PlannerInfo, block, lappend(list_copy(root->glob->subroots), root))
	{
		if (reads_temporary_table(block))
			return REFUSAL_CTE_USE;
	}
	return refuse_expressions(root, complete->pathtarget->exprs, NIL);
}

void
add_cte_writer(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	const Path *complete;
	Sharing *sharing;
	Path *gather;
	Path *partial;
	double rows;

	if (cte_of_block(root) == NULL || final_rel->pathlist == NIL)
		return;
	complete = linitial(final_rel->pathlist);
	sharing = palloc_copy((Sharing){{OPERATION_CTE, root, .outer_rel = final_rel}});
	sharing->verdict.refusal = refuse_cte(root, complete);
	*all_sharings() = lappend(*all_sharings(), sharing);
	if (sharing->verdict.refusal != REFUSAL_NONE || final_rel->partial_pathlist == NIL)
		return;

	rows = complete->rows;
	partial = linitial(final_rel->partial_pathlist);
	gather =
		(Path *) create_gather_path(root, final_rel, partial, partial->pathtarget, NULL, &rows);
	gather->total_cost -= parallel_tuple_cost * rows;
	add_path(final_rel, gather);
}

static bool
entry_reads_cte(const RangeTblEntry *entry, const char *name)
{
	check_stack_depth();
	foreach_ptr(const RangeTblEntry, source, entry->subquery ? entry->subquery->rtable : NIL)
	{
		if (entry_reads_cte(source, name))
			return true;
	}
	foreach_node(CommonTableExpr, cte, entry->subquery ? entry->subquery->cteList : NIL)
	{
		if (entry_reads_cte(&(RangeTblEntry){.subquery = (Query *) cte->ctequery}, name))
			return true;
	}
	return entry->rtekind == RTE_CTE && strcmp(entry->ctename, name) == 0;
}

/* A table that nothing filters has rows, and a left join goes on without its right side's. */
static bool
may_empty_the_join(const PlannerInfo *root, const RelOptInfo *rel)
{
	foreach_node(SpecialJoinInfo, join, root->join_info_list)
	{
		if ((join->jointype == JOIN_LEFT || join->jointype == JOIN_ANTI) &&
			bms_equal(join->syn_righthand, rel->relids))
			return false;
	}
	return rel->baserestrictinfo != NIL ||
		   (rel->rtekind == RTE_RELATION ? rel->rows <= 1 : rel->rtekind != RTE_VALUES);
}

/* Whether a one-time filter, or a rel that does not read the CTE, may spare the block's reader. */
static bool
may_never_read(const PlannerInfo *root, const char *name)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel && rel->reloptkind == RELOPT_BASEREL && may_empty_the_join(root, rel) &&
			!entry_reads_cte(root->simple_rte_array[relid], name))
			return true;
	}
	return root->hasPseudoConstantQuals ||
		   (root->parent_root && may_never_read(root->parent_root, name));
}

void
add_cte_reader(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	Sharing *sharing =
		rte->rtekind == RTE_CTE ? find_sharing(root->glob, cte_plan_id(root, rte)) : NULL;
	Node *exprs;
	Path *path;
	int workers;

	if (sharing == NULL || IS_DUMMY_REL(rel) || may_never_read(root, rte->ctename))
		return;
	sharing->is_surely_read = true;
	rel->fdw_private = sharing;
	if (!root->glob->parallelModeOK || rel->reloptkind != RELOPT_BASEREL || rel->lateral_relids ||
		limit_may_change(root) || may_run_again(root))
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
make_node_above(const CustomScanMethods *methods, Plan *input, const Sharing *sharing)
{
	CustomScan *scan = make_proxy(sharing->verdict.root->glob, methods, input);
	Plan *plan = &scan->scan.plan;

	plan->parallel_aware = plan->parallel_safe = methods == &salted_cte_write_methods;
	store_plan(scan, &sharing->plan, NO_FIELDS);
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
note_parallel_reader(Plan *plan, void *context)
{
	Sharing *sharing = context;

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
	scan = makeNode(CustomScan);
	scan->scan.plan = *plan;
	NodeSetTag(scan, T_CustomScan);
	scan->methods = &salted_cte_scan_methods;
	store_plan(scan, &sharing->plan, NO_FIELDS);
	scan->custom_relids = bms_make_singleton((int) relid);
	scan->custom_scan_tlist = refer_to_columns(sharing->columns, (int) relid);
	refer_to_scan_tuple((Node *) list_make2(plan->targetlist, plan->qual), NULL);
	return &scan->scan.plan;
}

static Refusal
share_cte(PlannedStmt *statement, ListCell *subplan, Sharing *sharing)
{
	Plan *top = lfirst(subplan);

	if (!sharing->is_surely_read && top->startup_cost < top->total_cost / 2)
		return REFUSAL_CTE_USE;
	sharing->plan.plan_id = list_cell_number(statement->subplans, subplan) + 1;
	sharing->columns = top->targetlist;
	walk_statement(statement, note_parallel_reader, sharing);
	if (only_gathers(top))
	{
		sharing->plan.participants = ((Gather *) top)->num_workers + 1;
		outerPlan(top) = make_node_above(&salted_cte_write_methods, outerPlan(top), sharing);
	}
	if (sharing->plan.participants == 0 && top->plan_rows < MIN_NODE_ROWS && !skewsalt_force)
		return REFUSAL_SMALL_INPUT;
	lfirst(subplan) = make_node_above(&salted_cte_methods, top, sharing);
	walk_statement(statement, replace_reader, sharing);
	return REFUSAL_NONE;
}

void
add_cte_nodes(PlannedStmt *statement)
{
	ListCell *subplan;

	if (statement->subplans == NIL || *all_sharings() == NIL)
		return;
	foreach(subplan, statement->subplans)
	{
		Sharing *sharing =
			find_sharing(current_statement->form->root->glob, foreach_current_index(subplan) + 1);

		if (sharing && lfirst(subplan))
			sharing->verdict.refusal = share_cte(statement, subplan, sharing);
	}
	foreach_ptr(const Sharing, sharing, *all_sharings())
		report_verdict(&sharing->verdict);
}
