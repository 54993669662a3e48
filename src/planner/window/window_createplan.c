/*
 * window_createplan.c
 *	  Turns a SaltedWindow or SaltedSort path into its plan node.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"

#include "planner/analysis/eligibility.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/context/statement.h"
#include "planner/cost/costs.h"
#include "planner/window/window_paths.h"
#include "scan/batch_node.h"
#include "stats/planned_skew.h"

/* Whether the form that is being planned has a window, a DISTINCT ON or a SaltedSort. */
static bool *
has_windows(void)
{
	return form_state(&salted_window_scan_methods, sizeof(bool));
}

void
note_windows(void)
{
	*has_windows() = true;
}

static Plan *
create_window_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				   List *children)
{
	const WindowStage *stage = ((SaltedWindowPath *) path)->stage;
	WindowPlan plan = stage->plan;
	CustomScan *scan = makeNode(CustomScan);

	plan.ordered = ((SaltedWindowPath *) path)->ordered;
	plan.keeps_result = !block_is_volatile(root);
	plan.participants = path->path.parallel_workers + 1;
	plan.skew = pack_skew(root, &stage->skew);

	scan->methods = plan.is_order_by ? &salted_sort_scan_methods : &salted_window_scan_methods;
	scan->flags = path->flags;
	scan->custom_private = pack_window_plan(&plan);
	scan->custom_exprs = stage->columns;
	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual = stage->conditions;
	outerPlan(scan) = linitial(reprice_inputs(path, children));
	foreach_ptr(Node, column,
				list_concat(get_tlist_exprs(outerPlan(scan)->targetlist, true), stage->functions))
		scan->custom_scan_tlist = append_column(scan->custom_scan_tlist, column);
	return &scan->scan.plan;
}

const CustomPathMethods window_path_methods = {.CustomName = "SaltedWindow",
											   .PlanCustomPath = create_window_plan};
const CustomPathMethods sort_path_methods = {.CustomName = "SaltedSort",
											 .PlanCustomPath = create_window_plan};

Node *
as_plain_calls(Node *node, void *context)
{
	const WindowFunc *function;

	node = expression_tree_mutator(node, as_plain_calls, context);
	if (node == NULL || !IsA(node, WindowFunc))
		return node;

	function = (const WindowFunc *) node;
	if (function->winagg)
	{
		Aggref *call = makeNode(Aggref);

		call->aggfnoid = function->winfnoid;
		call->aggtype = function->wintype;
		call->aggcollid = function->wincollid;
		call->aggkind = AGGKIND_NORMAL;
		call->aggstar = function->winstar;
		call->aggfilter = function->aggfilter;
		foreach_ptr(Node, argument, function->args)
		{
			call->args = append_column(call->args, argument);
			call->aggargtypes = lappend_oid(call->aggargtypes, exprType(argument));
		}
		return (Node *) call;
	}
	return (Node *) makeFuncExpr(function->winfnoid, function->wintype, function->args,
								 function->wincollid, function->inputcollid, COERCE_EXPLICIT_CALL);
}

/* The Limit is left with LEAST(offset, 0), so that it still refuses a negative one. */
static void
move_offset_to_sort(Limit *limit)
{
	Plan *input = outerPlan(limit);
	CustomScan *scan = (CustomScan *) (IsA(input, GatherMerge) ? outerPlan(input) : input);
	MinMaxExpr least = {{T_MinMaxExpr}, .minmaxtype = INT8OID, .op = IS_LEAST, .location = -1};
	WindowPlan plan;

	if (!IsA(scan, CustomScan) || scan->methods != &salted_sort_scan_methods)
		return;
	plan = load_plan(WindowPlan, scan);
	if (!plan.page.may_skip)
		return;
	plan.page.skips = true;
	scan->custom_private = pack_window_plan(&plan);
	least.args = list_make2(limit->limitOffset,
							makeConst(INT8OID, -1, InvalidOid, sizeof(int64), 0, false, true));
	limit->limitOffset = (Node *) copyObject(&least);
}

/*
 * Once references are resolved, a scan's columns matter only for their types and for EXPLAIN, which
 * can print a WindowFunc only within a WindowAgg.
 */
static Plan *
finish_node(Plan *plan, void *context)
{
	CustomScan *scan = (CustomScan *) plan;

	if (IsA(plan, Limit) && ((Limit *) plan)->limitOffset)
		move_offset_to_sort((Limit *) plan);
	if (entry_of_plan(plan) == NULL)
		return plan;

	/* As in a Sort, the child's columns are printed where they are computed. */
	if (scan->methods == &salted_window_scan_methods || scan->methods == &salted_sort_scan_methods)
	{
		for (int i = 0; i < list_length(outerPlan(scan)->targetlist); i++)
		{
			TargetEntry *entry = list_nth(scan->custom_scan_tlist, i);

			entry->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, entry);
		}
	}
	scan->custom_scan_tlist = (List *) as_plain_calls((Node *) scan->custom_scan_tlist, NULL);
	return plan;
}

void
finish_window_nodes(PlannedStmt *statement)
{
	if (*has_windows())
		walk_statement(statement, finish_node, NULL);
}
