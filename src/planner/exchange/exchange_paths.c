/*
 * exchange_paths.c
 *	  Passes a query block's rows through a SaltedExchange.
 *
 * The exchange takes the block's finished rows, after LIMIT, so it cannot change which rows those
 * are.  ORDER BY is applied above it.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "planner/analysis/eligibility.h"
#include "planner/context/statement.h"
#include "planner/cost/offer.h"
#include "planner/exchange/exchange_paths.h"
#include "runtime/exchange.h"
#include "scan/batch_node.h"

/* The CustomScans that were made for the current form. */
static List **
exchange_nodes(void)
{
	return form_state(&salted_exchange_scan_methods, sizeof(List *));
}

static Plan *
create_exchange_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
					 List *clauses, List *children)
{
	CustomScan *scan = makeNode(CustomScan);
	List **nodes = exchange_nodes();

	scan->methods = &salted_exchange_scan_methods;
	scan->custom_private = path->custom_private;
	scan->custom_scan_tlist = copyObject(tlist);
	scan->scan.plan.targetlist = tlist;
	outerPlan(scan) = linitial(children);
	*nodes = lappend(*nodes, scan);
	return &scan->scan.plan;
}

/*
 * setrefs.c matches a CustomScan's columns by their expressions.  That is wrong for a node that
 * only passes rows on: two calls of random() would become one column, and EXPLAIN would print
 * window functions and subplans here, where they are not evaluated.  So the columns are matched
 * again by position, as those of a Sort are.
 */
void
finish_exchange_nodes(PlannedStmt *plan)
{
	/* Only hints add exchanges, so most statements need not even look. */
	foreach_ptr(CustomScan, scan, current_statement->nclients > 0 ? *exchange_nodes() : NIL)
	{
		scan->scan.plan.targetlist = refer_to_columns(scan->scan.plan.targetlist, INDEX_VAR);
		scan->custom_scan_tlist = refer_to_columns(scan->custom_scan_tlist, OUTER_VAR);
	}
}

static const CustomPathMethods exchange_path_methods = {.CustomName = "SaltedExchange",
														.PlanCustomPath = create_exchange_plan};

/* The template has all that does not depend on the input. */
static Path *
create_exchange_path(const CustomPath *template, Path *input, bool partial)
{
	CustomPath *exchange = palloc_copy(*template);
	Path *path = &exchange->path;

	exchange->custom_paths = list_make1(input);
	path->parallel_aware = partial;
	path->parallel_safe = path->parent->consider_parallel && input->parallel_safe;
	path->parallel_workers = partial ? input->parallel_workers : 0;
	path->rows = input->rows;
	path->startup_cost = input->total_cost + input->rows * cpu_tuple_cost;
	path->total_cost = path->startup_cost + input->rows * cpu_tuple_cost;
	inherit_disabled_nodes(path, input);
	return path;
}

static Path *
sort_if_ordered(PlannerInfo *root, Path *path)
{
	if (root->sort_pathkeys == NIL)
		return path;
	return (Path *) create_sort_path(root, path->parent, path, root->sort_pathkeys, -1);
}

static Path *
gather_in_order(PlannerInfo *root, Path *partial, double rows)
{
	if (root->sort_pathkeys == NIL)
		return (Path *) create_gather_path(root, partial->parent, partial, partial->pathtarget,
										   NULL, &rows);
	return (Path *) create_gather_merge_path(root, partial->parent, sort_if_ordered(root, partial),
											 partial->pathtarget, root->sort_pathkeys, NULL, &rows);
}

/* A sort would only be undone, unless a column is computed above it, in its order. */
static Path *
without_sort(Path *path)
{
	Path *sort = IsA(path, ProjectionPath) ? ((ProjectionPath *) path)->subpath : path;

	if ((IsA(sort, SortPath) || IsA(sort, IncrementalSortPath)) &&
		equal(sort->pathtarget->exprs, path->pathtarget->exprs))
		return ((SortPath *) sort)->subpath;
	return path;
}

/* The cheapest path that gives these columns, or any columns if target is NULL. */
static Path *
cheapest_input(List *paths, const PathTarget *target)
{
	Path *cheapest = NULL;

	foreach_ptr(Path, sorted, paths)
	{
		Path *path = without_sort(sorted);

		if ((target == NULL || equal(path->pathtarget->exprs, target->exprs)) &&
			(cheapest == NULL || compare_path_costs(path, cheapest, TOTAL_COST) < 0))
			cheapest = path;
	}
	return cheapest;
}

void
require_exchange(PlannerInfo *root, RelOptInfo *final_rel, RelOptInfo *unordered_rel,
				 RepartitionPlan plan)
{
	PathTarget *target = create_pathtarget(root, root->processed_tlist);
	Path *complete = cheapest_input(final_rel->pathlist, NULL);
	Path *partial = cheapest_input(final_rel->partial_pathlist, target);
	CustomPath template = {.path = {.type = T_CustomPath,
									.pathtype = T_CustomScan,
									.parent = final_rel,
									.pathtarget = target},
						   .methods = &exchange_path_methods};
	Offer offer = {&(Verdict){.root = root, .rel = final_rel}, &exchange_path_methods};

	/* Only a subquery without ORDER BY has partial paths in its final rel. */
	if (partial == NULL && unordered_rel != NULL && final_rel->consider_parallel)
		partial = cheapest_input(unordered_rel->partial_pathlist, target);

	if (plan.npartitions == 0)
		plan.npartitions = choose_partition_count(memory_budget(), complete->rows, 1);
	template.custom_private = pack_plan(&plan, ARRAY_FIELD(plan.keys, plan.nkeys));

	final_rel->pathlist = final_rel->partial_pathlist = NIL;
	offer_path(&offer, sort_if_ordered(root, create_exchange_path(&template, complete, false)),
			   NULL);
	if (partial == NULL || limit_may_change(root))
		return;

	/* A Gather matches columns by their expressions too, and we cannot put that right. */
	if (!contains_volatile(root, target->exprs))
		offer_path(
			&offer,
			gather_in_order(root, create_exchange_path(&template, partial, true), complete->rows),
			NULL);
	if (root->query_level > 1 && root->parse->sortClause == NIL)
		offer_path(&offer, create_exchange_path(&template, partial, true), NULL);
}
