/*
 * costs.c
 *	  The costs of salted paths, in core's units.
 *
 * Each step is priced by its time beside the step of core's that it replaces.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "utils/spccache.h"

#include "batch/budget.h"
#include "batch/keys.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/reruns.h"
#include "planner/cost/costs.h"

/* An execution that costs this much hides the start of a node. */
#define SHORT_EXECUTION_COST (10 * NODE_STARTUP)

/* What core charges for each row of an Append, which we drive a batch at a time. */
#define APPENDED_ROW (0.5 * cpu_tuple_cost)

/* A parent of core's takes a salted node's rows one slot at a time, and is not charged for it. */
#define SLOT_ROW (0.3 * cpu_operator_cost)

/* Batches save none of the work on a scan's pages. */
#define MIN_BATCHED_SHARE 0.5

/* Beside our scans, a row's trip through a Gather takes far less time than core charges. */
#define GATHERED_ROW (0.25 * parallel_tuple_cost)

/* Spilled rows are written once and read once, in long stretches. */
#define SPILLED_PAGE (0.25 * seq_page_cost)

/* As core's get_parallel_divisor(), which is private. */
double
count_sharers(const Path *path)
{
	double leader = parallel_leader_participation ? 1 - 0.3 * path->parallel_workers : 0;

	return path->parallel_workers == 0 ? 1 : path->parallel_workers + Max(leader, 0);
}

Cost
expression_cost(PlannerInfo *root, void *expr, Cost *startup)
{
	QualCost cost;

	cost_qual_eval_node(&cost, expr, root);
	*startup += cost.startup;
	return cost.per_tuple;
}

Cost
key_cost(Oid operator, Oid collation)
{
	return key_kind(operator, collation) == KEY_GENERAL ? GENERAL_KEY : KERNEL_KEY;
}

double
hot_share(const KeySkew *skew)
{
	double share = 0;

	foreach_ptr(HotKey, key, skew->hot_keys)
		share += key->share;
	return Min(share, 1);
}

/* Of the rows, in the largest of that many groups. */
double
largest_share(const KeySkew *skew, double groups)
{
	double hottest = skew->hot_keys ? ((HotKey *) linitial(skew->hot_keys))->share : 0;

	return Max(hottest, 1 / groups);
}

double
count_rows_from(NodeTag source, const Path *input)
{
	double rows = 0;

	if (IsA(input, ProjectionPath))
		return count_rows_from(source, ((const ProjectionPath *) input)->subpath);
	if (IsA(input, SubqueryScanPath))
		return count_rows_from(source, ((const SubqueryScanPath *) input)->subpath);

	/* A shared CTE's scan is yet to become ours: see add_cte_reader(). */
	if (input->pathtype == T_CteScan && input->parent->fdw_private)
		return source == T_CustomScan ? input->rows : 0;
	if (!IsA(input, AppendPath))
		return input->pathtype == source ? input->rows : 0;
	foreach_ptr(Path, child, ((const AppendPath *) input)->subpaths)
		rows += count_rows_from(source, child);
	return Min(rows, input->rows);
}

/* What each participant pays for all the pages of scans that an index loop could replace. */
static Cost
contested_page_cost(const Path *input)
{
	double page_cost;
	Cost total = 0;

	if (input->pathtype == T_SeqScan && input->parallel_aware && input->parent->ppilist != NIL)
	{
		get_tablespace_page_costs(input->parent->reltablespace, NULL, &page_cost);
		return input->parent->pages * page_cost;
	}
	if (IsA(input, ProjectionPath) || IsA(input, AppendPath))
	{
		foreach_ptr(Path, source, input_paths((Path *) input))
			total += contested_page_cost(source);
	}
	return total;
}

/*
 * The share of an input's cost that is left when its scans are read in batches.
 *
 * Core divides only a scan's CPU cost among its participants.  Taking the saving out of that part
 * would make workers look useless, so every path gets that of a scan that two participants share.
 *
 * Core does divide all the cost of an index loop, which would then win at some number of workers
 * however slow it is.  So past one worker, its rival's pages are divided too, and the saving.
 */
static double
batched_share(const Path *input)
{
	const Path *source =
		IsA(input, ProjectionPath) ? ((const ProjectionPath *) input)->subpath : input;
	bool appends = IsA(source, AppendPath) && list_length(((AppendPath *) source)->subpaths) > 1;
	double scanned = count_rows_from(T_SeqScan, input) * count_sharers(input) / 2;
	Cost saving = scanned * (Max(cpu_tuple_cost - SCANNED_ROW, 0) + (appends ? APPENDED_ROW : 0));
	Cost pages = input->parallel_workers > 1 ? contested_page_cost(input) : 0;
	double part =
		pages > 0 ? count_sharers(&(Path){.parallel_workers = 1}) / count_sharers(input) : 1;
	Cost cost = input->total_cost - Min(pages, input->total_cost) * (1 - part);

	if (saving <= 0 || input->total_cost <= 0)
		return 1;
	return Max(cost - saving * part, cost * MIN_BATCHED_SHARE) / input->total_cost;
}

Cost
cost_with_input(const Path *input, Cost work)
{
	Cost reading =
		input->total_cost * (count_rows_from(T_SeqScan, input) > 0 ? batched_share(input) : 1);

	/* Core prices a loop for average keys, even where it expects the rows of hot ones. */
	return Max(reading, IS_JOIN_REL(input->parent) ? input->rows * (SCANNED_ROW + JOINED_ROW) : 0) +
		   Max(work - count_rows_from(T_CustomScan, input) * SLOT_ROW, 0);
}

static void
scale_scan_costs(Plan *plan, double share)
{
	if (IsA(plan, Append))
	{
		foreach_ptr(Plan, child, ((Append *) plan)->appendplans)
			scale_scan_costs(child, share);
	}
	else if (IsA(plan, SubqueryScan))
		scale_scan_costs(((SubqueryScan *) plan)->subplan, share);
	else if (IsA(plan, Result) && outerPlan(plan))
		scale_scan_costs(outerPlan(plan), share);
	else if (!IsA(plan, SeqScan))
		return;
	plan->total_cost *= share;
	plan->startup_cost = Min(plan->startup_cost, plan->total_cost);
}

List *
reprice_inputs(const CustomPath *path, List *children)
{
	ListCell *input;
	ListCell *child;

	forboth(input, path->custom_paths, child, children)
		scale_scan_costs(lfirst(child), batched_share(lfirst(input)));
	return children;
}

Path *
gather_salted_rows(PlannerInfo *root, Path *partial, double rows)
{
	Path *gather = (Path *) create_gather_path(root, partial->parent, partial, partial->pathtarget,
											   NULL, &rows);

	/* Core prices the Gather Merge that lets workers sort, and the leader must not undercut it. */
	if (root->sort_pathkeys == NIL)
		gather->total_cost -= rows * (parallel_tuple_cost - GATHERED_ROW);
	return gather;
}

/* For one participant's rows. */
Cost
exchange_cost(double rows, int width)
{
	double spilled = Max(rows * (width + 1) - (double) memory_budget().store, 0);

	return rows * EXCHANGE_TRIP + spilled / BLCKSZ * SPILLED_PAGE;
}

bool
execution_may_be_short(const RelOptInfo *rel)
{
	return least_execution_cost(rel->cheapest_total_path) < SHORT_EXECUTION_COST;
}
