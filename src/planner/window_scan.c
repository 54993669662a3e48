/*
 * window_scan.c
 *	  Turns a SaltedWindow path into its plan node.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "batch/batch_node.h"
#include "planner/statement.h"
#include "planner/window_scan.h"
#include "stats/planned_skew.h"

/* The nodes that were made for the form that is being planned. */
static List **
window_nodes(void)
{
	return form_state(&salted_window_scan_methods, sizeof(List *));
}

static Plan *
create_window_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				   List *children)
{
	const WindowStage *stage = ((SaltedWindowPath *) path)->stage;
	WindowPlan plan = stage->plan;
	CustomScan *scan = makeNode(CustomScan);
	ListCell *cell;

	plan.ordered = ((SaltedWindowPath *) path)->ordered;
	plan.participants = path->path.parallel_workers + 1;
	plan.skew = pack_skew(root, &stage->skew);

	scan->methods = &salted_window_scan_methods;
	scan->flags = path->flags;
	scan->custom_private = pack_window_plan(&plan);
	scan->custom_exprs = stage->columns;
	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual = stage->conditions;
	outerPlan(scan) = linitial(children);
	foreach(cell, outerPlan(scan)->targetlist)
		scan->custom_scan_tlist =
			append_column(scan->custom_scan_tlist, lfirst_node(TargetEntry, cell)->expr);
	foreach(cell, stage->functions)
		scan->custom_scan_tlist = append_column(scan->custom_scan_tlist, lfirst(cell));

	*window_nodes() = lappend(*window_nodes(), scan);
	return &scan->scan.plan;
}

const CustomPathMethods window_path_methods = {.CustomName = "SaltedWindow",
											   .PlanCustomPath = create_window_plan};

/* EXPLAIN can print a WindowFunc only in a WindowAgg, so it gets a plain call to print instead. */
static Expr *
printable_call(const WindowFunc *function, const FunctionPlan *plan, List *columns)
{
	List *args = list_copy(function->args);

	if (function->winstar && plan->argument == NO_ARGUMENT)
	{
		Aggref *count = makeNode(Aggref);

		count->aggfnoid = function->winfnoid;
		count->aggtype = function->wintype;
		count->aggkind = AGGKIND_NORMAL;
		count->aggstar = true;
		return (Expr *) count;
	}
	if (plan->argument != NO_ARGUMENT)
		args = lcons(list_nth(columns, plan->argument), list_copy_tail(args, 1));
	if (plan->fallback != NO_ARGUMENT)
		llast(args) = list_nth(columns, plan->fallback);
	return (Expr *) makeFuncExpr(function->winstar ? F_COUNT_ANY : function->winfnoid,
								 function->wintype, args, function->wincollid,
								 function->inputcollid, COERCE_EXPLICIT_CALL);
}

/* Once references are resolved, the scan's columns matter only for their types and for EXPLAIN. */
void
finish_window_nodes(PlannedStmt *statement)
{
	ListCell *node;
	ListCell *cell;

	foreach(node, *window_nodes())
	{
		CustomScan *scan = lfirst(node);
		WindowPlan plan = unpack_window_plan(scan->custom_private);
		int ninputs = list_length(scan->custom_scan_tlist) - plan.nfunctions;

		foreach(cell, scan->custom_scan_tlist)
		{
			TargetEntry *entry = lfirst(cell);
			int function = foreach_current_index(cell) - ninputs;

			entry->expr = function < 0 ?
							  (Expr *) makeVarFromTargetEntry(OUTER_VAR, entry) :
							  printable_call(castNode(WindowFunc, entry->expr),
											 &plan.functions[function], scan->custom_exprs);
		}
	}
}
