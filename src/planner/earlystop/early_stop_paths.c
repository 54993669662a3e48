/*
 * early_stop_paths.c
 *	  Gives a block that wants only its first rows a second way to get them.
 *
 * A walk gives rows as it finds them, and a fetch reads them all and sorts them.  Once core has
 * chosen one, we put a SaltedEarlyStop above it, with the other as the second way.  That changes no
 * cost, and to the rest of the planner the node is its first way.
 *
 * The second way reads other rows than the first, so the conditions and the order must not be able
 * to fail.  A column may, if no tie can change what it reads: a fetch computes it after its Sort.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "earlystop/early_stop_plan.h"
#include "expr/effects.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/ties.h"
#include "planner/context/nodes.h"
#include "planner/context/statement.h"
#include "planner/cost/margins.h"
#include "planner/cost/paths.h"
#include "planner/earlystop/early_stop_paths.h"
#include "planner/estimate/doubt.h"
#include "planner/estimate/estimates.h"
#include "runtime/plan_fields.h"
#include "settings.h"

/* A walk whose joins keep this share of its rows or more is as good as unfiltered. */
#define NEARLY_ALL 0.9

/*
 * A walk that has not ended soon seldom ends early, so a fetch gets this many times its work.  It
 * gets more if core might have fetched but for our estimates, lest we be much slower than core.
 */
#define FETCH_SHARE 1.5
#define CORES_FETCH_SHARE 3

Plan *
make_bounded_scan(PlannerInfo *root, const CustomScanMethods *methods, CustomPath *path,
				  List *tlist, List *children)
{
	CustomScan *scan = makeNode(CustomScan);
	Node *count = root->parse->limitCount;

	/* An EXISTS has no LIMIT. */
	if (count == NULL)
		count = (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false,
								   true);
	scan->methods = methods;
	scan->scan.plan.targetlist = tlist;
	scan->custom_scan_tlist = copyObject(((Plan *) linitial(children))->targetlist);
	scan->custom_plans = children;
	scan->custom_exprs = list_make2(count, root->parse->limitOffset);
	scan->custom_private = path->custom_private;
	return &scan->scan.plan;
}

static Plan *
create_early_stop(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				  List *children)
{
	return make_bounded_scan(root, &salted_early_stop_scan_methods, path, tlist, children);
}

static const CustomPathMethods early_stop_methods = {"SaltedEarlyStop", create_early_stop};

Cost *
cost_of_fallback_scans(void)
{
	return form_state(&early_stop_methods, sizeof(Cost));
}

static bool
has_path(Path *path, bool (*test)(const Path *))
{
	if (test(path))
		return true;
	foreach_ptr(Path, input, input_paths(path))
	{
		if (has_path(input, test))
			return true;
	}
	return false;
}

static bool
is_sort(const Path *path)
{
	return IsA(path, SortPath) || IsA(path, IncrementalSortPath) || IsA(path, MergeAppendPath);
}

static bool
is_large_seq_scan(const Path *path)
{
	return path->pathtype == T_SeqScan && path->parent->pages > 1;
}

static bool
is_gather(const Path *path)
{
	return IsA(path, GatherPath) || IsA(path, GatherMergePath);
}

/* The scan that gives a walk its order, or NULL if the path reads all before it gives a row. */
static Path *
driving_scan(PlannerInfo *root, Path *path)
{
	List *inputs = input_paths(path);

	if (inputs == NIL || IsA(path, AppendPath) || IsA(path, MergeAppendPath))
		return path;
	return input_use(root, path, 0).appetite == READS_ALL ? NULL :
															driving_scan(root, linitial(inputs));
}

static bool
is_filtered_scan(const Path *path)
{
	if (input_paths((Path *) path) != NIL)
		return false;
	return IsA(path, IndexPath) ? scan_has_filter((const IndexPath *) path) :
								  path->parent->baserestrictinfo != NIL;
}

/* Whether the walk may go a long way without finding a row.  Raised rows are no mere average. */
static bool
may_run_long(PlannerInfo *root, Path *walk)
{
	Path *driver = driving_scan(root, walk);
	double share = walk->rows / driver->rows;

	if (!skewsalt_debug_turn_rows &&
		(walk->total_cost < TRIVIAL_COST || (share >= DENSE_SHARE && block_has_raised_rows(root) &&
											 !has_path(driver, is_filtered_scan))))
		return false;
	return share < NEARLY_ALL || has_path(walk, is_filtered_scan);
}

/* Such a table's rows need not be in its heap, as those of TimescaleDB's compressed chunks are not.
 */
static bool
is_read_by_other_extension(const Path *path)
{
	return IsA(path, CustomPath) && entry_of_path(path) == NULL;
}

/*
 * Whether the block reads only tables, and any path may read any of their rows.  That may hold only
 * once core's way has run the init plans, as in "tenant = (SELECT ...)".
 */
static bool
may_read_any_row(PlannerInfo *root, const Path *chosen, bool *awaits_init_plans)
{
	Query *query = root->parse;
	List *limits = list_make2(query->limitCount, query->limitOffset);
	List *exprs = get_sortgrouplist_exprs(query->sortClause, root->processed_tlist);

	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];
		const RangeTblEntry *rte = root->simple_rte_array[relid];

		if (rel == NULL || !IS_SIMPLE_REL(rel))
			continue;
		if (rte->rtekind == RTE_RELATION ? rte->tablesample || rel->fdwroutine : !rte->inh)
			return false;
		if (!rte->inh && rel->pathlist &&
			has_path(linitial(rel->pathlist), is_read_by_other_extension))
			return false;
		if (rel->reloptkind == RELOPT_BASEREL)
			exprs = list_concat(exprs, rel->baserestrictinfo);
		else if (!OidIsValid(root->append_rel_array[relid]->parent_reloid))
			exprs = list_concat(list_concat(exprs, rel->baserestrictinfo),
								root->append_rel_array[relid]->translated_vars); /* a UNION ALL */
	}
	if (bms_membership(root->all_baserels) == BMS_MULTIPLE)
		exprs = lappend(exprs, query->jointree);

	*awaits_init_plans = has_effects_in_plan(root, (Node *) exprs, EFFECTS_MAY_FAIL);
	return !(*awaits_init_plans && may_fail((Node *) exprs)) &&
		   !ties_may_fail(root, chosen->pathtarget->exprs, NIL) &&
		   !contain_subplans((Node *) limits) && !contain_volatile_functions((Node *) limits) &&
		   !has_effects_in_plan(root, (Node *) chosen->pathtarget->exprs, EFFECT_VOLATILE);
}

/* A loop's keys are in doubt, and a scan without a bitmap can be stopped however hot they are. */
static Path *
drop_bitmaps(Path *path, double at_most)
{
	IndexPath *scan = IsA(path, BitmapHeapPath) ? as_btree_scan(path) : NULL;
	ListCell *cell;

	if (scan && scan->path.total_cost <= at_most * path->total_cost &&
		scan->path.pathtarget == path->pathtarget)
		return &scan->path;
	foreach(cell, IsA(path, CustomPath) || is_gather(path) ? NIL : input_paths(path))
	{
		Path *input = drop_bitmaps(lfirst(cell), at_most);

		if (input != lfirst(cell))
			path = copy_with_input(path, foreach_current_index(cell), input);
	}
	return path;
}

/* Gives a fetch the order and the columns of the chosen path. */
static Path *
finish_fetch(PlannerInfo *root, Path *fetch, PathTarget *target)
{
	RelOptInfo *rel = fetch_upper_rel(root, UPPERREL_ORDERED, NULL);

	if (root->sort_pathkeys != NIL)
		fetch =
			(Path *) create_sort_path(root, rel, fetch, root->sort_pathkeys, root->limit_tuples);
	return (Path *) create_projection_path(root, rel, fetch, target);
}

/* Of the paths that survive above the block's order, the walk that starts soonest. */
static Path *
find_walk(PlannerInfo *root, const List *paths)
{
	Path *best = NULL;

	foreach_ptr(Path, path, paths)
	{
		if (path->param_info == NULL && driving_scan(root, path) && !has_path(path, is_gather) &&
			(best == NULL || compare_fractional_path_costs(path, best, 1 / path->rows) < 0))
			best = path;
	}
	return best;
}

static Cost
cost_of_first_rows(const PlannerInfo *root, const Path *path)
{
	double share =
		root->tuple_fraction < 1 ? root->tuple_fraction : root->tuple_fraction / path->rows;

	return path->startup_cost + Min(share, 1) * (path->total_cost - path->startup_cost);
}

static bool
is_ruled_out(const Path *path)
{
	return is_disabled_path(path) || path->total_cost >= disable_cost;
}

static Path *
pair_ways(PlannerInfo *root, Path *first, Path *second, bool awaits_init_plans)
{
	CustomPath *pair = makeNode(CustomPath);
	bool second_walks = driving_scan(root, first) == NULL;
	EarlyStopPlan plan = {.with_ties = root->parse->limitOption == LIMIT_OPTION_WITH_TIES,
						  .first_sorts = has_path(first, is_sort),
						  .second_share = second_walks				  ? 1 / FETCH_SHARE :
										  block_has_raised_rows(root) ? CORES_FETCH_SHARE :
																		FETCH_SHARE,
						  .awaits_init_plans = awaits_init_plans,
						  .forced_rows = skewsalt_debug_turn_rows};

	if (plan.forced_rows == 0)
	{
		plan.startup_cost = first->startup_cost;
		plan.row_cost = (first->total_cost - first->startup_cost) / first->rows;
	}

	if (has_path(second, is_large_seq_scan))
		*cost_of_fallback_scans() += second->total_cost;

	/* A worker could not start the second way late. */
	pair->path = *first;
	pair->path.type = T_CustomPath;
	pair->path.pathtype = T_CustomScan;
	pair->path.parent = fetch_upper_rel(root, UPPERREL_ORDERED, NULL);
	pair->path.parallel_safe = pair->path.parallel_aware = false;
	pair->path.pathkeys = root->sort_pathkeys; /* the first way alone may have more */
	pair->methods = &early_stop_methods;
	pair->custom_paths =
		list_make2(drop_bitmaps(first, BITMAP_MARGIN), drop_bitmaps(second, INFINITY));
	pair->custom_private = pack_plan(&plan, NO_FIELDS);
	return &pair->path;
}

static bool
is_same_way(Path *one, Path *other)
{
	while (IsA(one, ProjectionPath))
		one = ((ProjectionPath *) one)->subpath;
	if (as_btree_scan(one) && as_btree_scan(other))
		return as_btree_scan(one)->indexinfo == as_btree_scan(other)->indexinfo;
	return one->pathtype == other->pathtype && one->startup_cost == other->startup_cost;
}

/* Whether a hot key could make a sort take far longer than the walk. */
static bool
may_sort_long(PlannerInfo *root, const Path *sort)
{
	return sort->total_cost >= TRIVIAL_COST || skewsalt_debug_turn_rows || block_is_doubtful(root);
}

/* Returns the path to use in the place of core's choice, which may be that one. */
static Path *
choose_ways(PlannerInfo *root, Path *chosen, const List *rivals)
{
	const Fetches *fetches = fetches_of(root);
	bool feeds =
		fetches->feed && (fetches->whole == NULL || skewsalt_debug_turn_rows ||
						  fetches->feed->total_cost <= FEED_MARGIN * fetches->whole->total_cost);
	Path *fetch = feeds ? fetches->feed : fetches->whole;
	bool walks = driving_scan(root, chosen) != NULL;
	Cost cost = cost_of_first_rows(root, chosen);
	bool awaits;
	Path *walk;

	if (fetch == NULL || is_ruled_out(fetch))
		return chosen;

	/* Workers cannot be stopped, so one process walks unless it should take far longer. */
	walk = walks && !has_path(chosen, is_gather) ? chosen : find_walk(root, rivals);
	if (walk && (is_ruled_out(walk) || is_same_way(walk, fetch) ||
				 (walks && cost_of_first_rows(root, walk) > EARLY_STOP_MARGIN * cost)))
		walk = NULL;
	if (walks ? !(walk && may_run_long(root, walk)) :
				!feeds && !(walk && may_sort_long(root, chosen)))
		return chosen;
	if (!may_read_any_row(root, chosen, &awaits) || get_path_options(root, NULL, NULL).forbidden)
		return chosen;

	if (walks || feeds)
		fetch = finish_fetch(root, fetch, chosen->pathtarget);

	if (feeds && !awaits &&
		(skewsalt_debug_turn_rows ? !walks : fetch->total_cost <= FEED_MARGIN * cost))
		return walk && fetch->total_cost >= TRIVIAL_COST ? pair_ways(root, fetch, walk, false) :
														   fetch;
	if (walks)
		return pair_ways(root, walk, fetch, awaits);
	if (feeds && awaits)
		return pair_ways(root, chosen, fetch, true);
	return walk ? pair_ways(root, chosen, walk, awaits) : chosen;
}

/* Core plans each min() or max() as a block of its own, with a LIMIT of one. */
static void
add_ways_to_extremes(const RelOptInfo *final_rel, Path *path)
{
	while (path && !IsA(path, MinMaxAggPath))
		path = IS_UPPER_REL(path->parent) && input_paths(path) ? linitial(input_paths(path)) : NULL;
	foreach_node(MinMaxAggInfo, extreme, path ? ((MinMaxAggPath *) path)->mmaggregates : NIL)
	{
		extreme->path = choose_ways(extreme->subroot, extreme->path, NIL);

		/* Workers start every safe subplan, and fail if they were not sent its init plans. */
		foreach_ptr(Path, final, final_rel->pathlist)
			final->parallel_safe &= extreme->path->parallel_safe;
	}
}

void
add_early_stop(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	const FinalPathExtraData *limit = extra;
	const Query *query = root->parse;
	Path *best = final_rel->pathlist ? linitial(final_rel->pathlist) : NULL;
	Path *chosen;
	Path *path;

	if (query->hasAggs)
		add_ways_to_extremes(final_rel, best);
	if (root->tuple_fraction <= 0 || best == NULL || !wants_first_rows(root) ||
		(query->limitCount && !IsA(best, LimitPath)))
		return;

	foreach_ptr(Path, other, query->limitCount ? NIL : final_rel->pathlist)
	{
		if (compare_fractional_path_costs(other, best, 1 / best->rows) < 0)
			best = other;
	}
	chosen = query->limitCount ? ((LimitPath *) best)->subpath : best;
	path = choose_ways(root, chosen, query->limitCount ? input_rel->pathlist : final_rel->pathlist);
	if (path == chosen)
		return;
	if (query->limitCount)
		path =
			(Path *) create_limit_path(root, final_rel, path, query->limitOffset, query->limitCount,
									   query->limitOption, limit->offset_est, limit->count_est);
	final_rel->pathlist = list_make1(path);
}
