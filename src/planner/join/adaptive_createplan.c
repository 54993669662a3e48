/*
 * adaptive_createplan.c
 *	  The paths of an AdaptiveJoin and of its OuterRows nodes, and the plans made from them.
 *
 * A parameterized inner path cannot be a CustomScan's child, since only a NestLoop may supply its
 * parameters.  So core's whole loop is the child, with an OuterRows node for its outer side.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "adaptive/outer_rows.h"
#include "compat.h"
#include "planner/cost/paths.h"
#include "planner/join/adaptive_paths.h"
#include "scan/batch_node.h"

/* Both nodes pass on rows that already have their path's columns, and have met their conditions. */
static Plan *
create_scan(const CustomPath *path, const CustomScanMethods *methods, List *tlist, List *children)
{
	CustomScan *scan = makeNode(CustomScan);
	ListCell *cell;

	foreach(cell, linitial(path->custom_private))
		scan->custom_scan_tlist =
			append_column(scan->custom_scan_tlist, copyObject((Node *) lfirst(cell)));
	scan->scan.plan.targetlist = tlist;
	scan->flags = path->flags;
	scan->custom_plans = children;
	scan->custom_private = lsecond(path->custom_private);
	scan->methods = methods;
	return &scan->scan.plan;
}

static Plan *
create_outer_rows_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
					   List *clauses, List *children)
{
	return create_scan(path, &outer_rows_scan_methods, tlist, children);
}

static Plan *
create_adaptive_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
					 List *clauses, List *children)
{
	return create_scan(path, &adaptive_join_scan_methods, tlist, children);
}

Path *
create_outer_rows_path(const Path *outer, double rows, int feed_param)
{
	static const CustomPathMethods methods = {.CustomName = "OuterRows",
											  .PlanCustomPath = create_outer_rows_scan};
	CustomPath *path = makeNode(CustomPath);

	init_salted_path(path, &methods, outer->parent, outer->pathtarget, NIL, 0);
	path->path.parallel_safe = outer->parallel_safe;
	path->path.parallel_workers = outer->parallel_workers;
	path->path.rows = clamp_row_est(rows);
	path->custom_private = list_make2(outer->pathtarget->exprs, list_make1_int(feed_param));
	return &path->path;
}

Path *
create_adaptive_path(const NestPath *loop, Path *hash, const AdaptivePlan *plan)
{
	static const CustomPathMethods methods = {.CustomName = "AdaptiveJoin",
											  .PlanCustomPath = create_adaptive_scan};
	const Path *original = &loop->jpath.path;
	Path *outer = loop->jpath.outerjoinpath;
	NestPath *fed_loop = memcpy(palloc(sizeof(NestPath)), loop, sizeof(NestPath));
	CustomPath *path = makeNode(CustomPath);

	fed_loop->jpath.outerjoinpath = create_outer_rows_path(outer, outer->rows, plan->feed_param);

	init_salted_path(path, &methods, original->parent, original->pathtarget, list_make1(fed_loop),
					 original->parallel_workers);
	path->custom_paths = list_make3(outer, fed_loop, hash);
	path->custom_private = list_make2(original->pathtarget->exprs, pack_plan(plan, NO_FIELDS));
	path->path.rows = original->rows;
	path->path.startup_cost = original->startup_cost;
	path->path.total_cost = original->total_cost;
	return &path->path;
}
