/*
 * early_stop_paths.c
 *	  Gives a block that wants only its first rows a second way to get them.
 *
 * A walk gives rows as it finds them, and a fetch reads them all and sorts them.  Once core has
 * chosen one, we put a SaltedEarlyStop above it, with the other as the second way.  That changes no
 * cost, and to the rest of the planner the node is its first way.
 *
 * The second way reads other rows than the first, so the conditions and the order must not be able
 * to fail.  A column may: a fetch computes it after its Sort, and gives way if a tie could change
 * what it reads.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "earlystop/early_stop_plan.h"
#include "expr/effects.h"
#include "planner/analysis/row_locks.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/context/statement.h"
#include "planner/cost/margins.h"
#include "planner/cost/offer.h"
#include "planner/earlystop/early_stop_paths.h"
#include "planner/estimate/estimates.h"
#include "planner/estimate/late_keys.h"
#include "settings.h"

/* A walk whose joins keep this share of its rows or more is as good as unfiltered. */
#define NEARLY_ALL 0.9

/* A walk that core would not take is late if it spends this share of the fetch on each row. */
#define CHALLENGER_ROW_SHARE 0.01

/* A block's ways to its first rows. */
typedef struct Ways
{
	Path *chosen;
	Path *walk; /* these two may be NULL */
	Path *fetch;
	EarlyStopPlan plan;
} Ways;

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

static bool *
has_early_stops(void)
{
	return form_state(&salted_early_stop_scan_methods, sizeof(bool));
}

static Plan *
create_early_stop(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				  List *children)
{
	*has_early_stops() = true;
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
is_sort_on_top(const Path *path)
{
	return IsA(IsA(path, ProjectionPath) ? ((const ProjectionPath *) path)->subpath : path,
			   SortPath);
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

static bool
is_salted_sort(const Path *path)
{
	return entry_of_path(path) && entry_of_path(path)->operation == OPERATION_SORT;
}

static bool
has_team(const Path *path)
{
	return entry_of_path(path) && entry_of_path(path)->has_team;
}

static bool
has_hot_group(PlannerInfo *root)
{
	const Query *query = root->parse;
	List *clauses = query->groupClause ? query->groupClause : query->distinctClause;

	foreach_ptr(Node, key, get_sortgrouplist_exprs(clauses, root->processed_tlist))
	{
		if (hottest_key_rows(root, key) >= MIN_SKEWED_ROWS)
			return true;
	}
	return false;
}

/* Whether the walk may go a long way without finding a row.  Raised rows are no mere average. */
static bool
may_run_long(PlannerInfo *root, Path *walk)
{
	Path *driver = driving_scan(root, walk);
	double share = walk->rows / driver->rows;

	if (walk->total_cost < TRIVIAL_COST && !skewsalt_debug_turn_rows)
		return false;
	if (is_grouped(root->parse))
		return bms_membership(root->all_baserels) == BMS_MULTIPLE || root->parse->havingQual ||
			   has_path(walk, is_filtered_scan) || has_hot_group(root);
	if (share >= DENSE_SHARE && !skewsalt_debug_turn_rows && block_raised_by(root) > 1 &&
		!has_path(driver, is_filtered_scan))
		return false;
	return share < NEARLY_ALL || has_path(walk, is_filtered_scan);
}

/* Such a table's rows may lie outside its heap, like those of TimescaleDB's compressed chunks. */
static bool
is_read_by_other_extension(const Path *path)
{
	return IsA(path, CustomPath) && entry_of_path(path) == NULL;
}

/*
 * Requires that the block reads only tables, and that any path may read any of their rows.  That
 * may hold only once core's way has run the init plans, as in "tenant = (SELECT ...)".
 */
static Refusal
refuse_other_rows(PlannerInfo *root, Ways *ways)
{
	Query *query = root->parse;
	Path *top = ways->chosen;
	List *columns = top->pathtarget->exprs;
	List *limits = list_make2(query->limitCount, query->limitOffset);
	List *exprs = get_sortgrouplist_exprs(query->sortClause, root->processed_tlist);

	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];
		const RangeTblEntry *rte = root->simple_rte_array[relid];

		if (rel == NULL || !IS_SIMPLE_REL(rel))
			continue;
		if (rte->rtekind == RTE_RELATION ? rte->tablesample || rel->fdwroutine : !rte->inh)
			return REFUSAL_NOT_TABLES;

		/* The upper steps have freed some of the paths of a block's only table. */
		if (!rte->inh && rel->pathlist &&
			has_path(bms_equal(rel->relids, root->all_baserels) ? top : linitial(rel->pathlist),
					 is_read_by_other_extension))
			return REFUSAL_NOT_TABLES;
		if (rel->reloptkind == RELOPT_BASEREL)
			exprs = list_concat(exprs, rel->baserestrictinfo);
		else if (!OidIsValid(root->append_rel_array[relid]->parent_reloid))
			exprs = list_concat(list_concat(exprs, rel->baserestrictinfo),
								root->append_rel_array[relid]->translated_vars); /* a UNION ALL */
	}
	if (bms_membership(root->all_baserels) == BMS_MULTIPLE)
		exprs = lappend(exprs, query->jointree);

	foreach_node(PlaceHolderInfo, placeholder, root->placeholder_list)
		exprs = lappend(exprs, placeholder->ph_var->phexpr);

	/* A stopped way finishes a group that lacks rows. */
	if (is_grouped(query) &&
		has_effects_in_plan(root, (Node *) list_make2(columns, query->havingQual),
							EFFECTS_ANY_ERROR | EFFECT_VOLATILE))
		return REFUSAL_EARLY_STOP;
	if (contain_subplans((Node *) limits) || contain_volatile_functions((Node *) limits))
		return REFUSAL_UNKNOWN_LIMIT;
	if (has_effects_in_plan(root, (Node *) columns, EFFECT_VOLATILE))
		return REFUSAL_VOLATILE;
	ways->plan.awaits_init_plans = has_effects_in_plan(root, (Node *) exprs, EFFECTS_MAY_FAIL);
	if (ways->plan.awaits_init_plans && may_fail((Node *) exprs))
		return REFUSAL_EARLY_STOP;

	/* A fetch has no columns to hide from a Sort that has computed them for all rows. */
	while (IsA(top, ProjectionPath))
		top = ((ProjectionPath *) top)->subpath;
	ways->plan.refuses_ties =
		(!is_grouped(query) || query->hasDistinctOn) &&
		ties_may_fail(root, columns, IsA(top, SortPath) ? top->pathtarget->exprs : NIL);
	return ways->plan.refuses_ties && (is_grouped(query) || root->sort_pathkeys == NIL) ?
			   REFUSAL_EARLY_STOP :
			   REFUSAL_NONE;
}

/*
 * A loop's keys are in doubt, and a scan without a bitmap can be stopped however hot they are.
 *
 * A btree has a key's rows oldest first.  If the newest are wanted, each would displace another in
 * the Sort, so the caller may have them read backward, where nothing needs their order.
 */
static Path *
adapt_scans(Path *path, double at_most, bool backward)
{
	IndexPath *scan = as_btree_scan(path);
	ListCell *cell;

	if (scan && scan->path.total_cost <= at_most * path->total_cost &&
		scan->path.pathtarget == path->pathtarget)
	{
		if (!backward && &scan->path == path)
			return path;
		scan = palloc_copy(*scan);
		scan->path.pathkeys = path->pathkeys; /* a merge join asserts that its sorts are needed */
		if (backward)
			scan->indexscandir = BackwardScanDirection;
		return &scan->path;
	}
	backward &= IsA(path, SortPath) || IsA(path, ProjectionPath) || IsA(path, NestPath) ||
				IsA(path, AppendPath);
	foreach(cell, IsA(path, CustomPath) || is_gather(path) ? NIL : input_paths(path))
	{
		Path *input = adapt_scans(lfirst(cell), at_most, backward);

		if (input != lfirst(cell))
			path = copy_with_input(path, foreach_current_index(cell), input);
	}
	return path;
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

/* What a way should count for all its rows.  Core's cost has each page read from disk. */
static Cost
size_of_way(Path *path)
{
	Cost size = 0;
	double runs = 1;

	if (IsA(path, IndexPath))
		return (((IndexPath *) path)->indexselectivity * path->parent->tuples + 1) *
			   INDEXED_ROW_COST;
	if (IsA(path, CustomPath) || is_gather(path) || input_paths(path) == NIL)
		return path->total_cost;
	foreach_ptr(Path, input, input_paths(path))
	{
		size += runs * size_of_way(input);
		runs = IsA(path, NestPath) ? input->rows : 1;
		if (IsA(path, SortPath) || IsA(path, AggPath))
			size += input->rows * CONSUMED_ROW_COST;
	}

	/* A loop may keep its inner rows, or stop at the first.  We count under twice core's price. */
	return IsA(path, NestPath) ? Min(size, 2 * path->total_cost) : size;
}

static Path *
pair_ways(PlannerInfo *root, Path *first, Path *second, EarlyStopPlan plan)
{
	CustomPath *pair = makeNode(CustomPath);
	double factor = block_raised_by(root);
	bool descends = root->sort_pathkeys &&
					(int) pathkey_direction(linitial_node(PathKey, root->sort_pathkeys)) ==
						BTGreaterStrategyNumber;

	/* With core's fewer rows a walk costs more and a fetch less, but only roughly in proportion. */
	bool core_fetches = root->parse->querySource == QSRC_EXTREME ||
						(factor > HOT_EXCESS &&
						 cost_of_first_rows(root, first) * factor > second->total_cost / factor);

	plan.locks_rows = !row_locks_allow(USE_BOUND, root);
	plan.may_want_more = plan.locks_rows || root->parse->limitOption == LIMIT_OPTION_WITH_TIES;
	plan.first_sorts = has_path(first, is_sort);
	plan.first_walks = driving_scan(root, first) != NULL;
	plan.second_is_cores = core_fetches && plan.first_walks;
	plan.forced_rows = skewsalt_debug_turn_rows;
	pair->custom_paths = list_make2(
		adapt_scans(first, BITMAP_MARGIN, false),
		adapt_scans(second, INFINITY, descends && !plan.has_no_ties && is_sort_on_top(second)));
	plan.sizes[0] = size_of_way(linitial(pair->custom_paths));
	plan.sizes[1] = size_of_way(lsecond(pair->custom_paths));
	if (plan.forced_rows == 0)
	{
		plan.startup_cost = first->startup_cost;
		plan.row_cost = Max(plan.sizes[0] - first->startup_cost, 0) / first->rows;
	}
	if (plan.second_is_cores)
		plan.row_cost = Min(plan.row_cost, plan.sizes[1] * CHALLENGER_ROW_SHARE);

	/* An estimate that we raised is for the hot key, and a fetch by an index may be for another. */
	if (has_path(second, is_large_seq_scan))
		*cost_of_fallback_scans() += second->total_cost;
	else if (plan.first_walks)
		plan.sizes[1] /= factor;

	/* A worker could not start the second way late. */
	pair->path = *first;
	pair->path.type = T_CustomPath;
	pair->path.pathtype = T_CustomScan;
	pair->path.parent = fetch_upper_rel(root, UPPERREL_ORDERED, NULL);
	pair->path.parallel_safe = pair->path.parallel_aware = false;
	pair->path.pathkeys = root->sort_pathkeys; /* the first way alone may have more */
	pair->methods = &early_stop_methods;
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
	return one->pathtype == other->pathtype && compare_path_costs(one, other, TOTAL_COST) == 0;
}

/* Whether a hot key could make a sort take far longer than the walk. */
static bool
may_sort_long(PlannerInfo *root, const Path *sort)
{
	return sort->total_cost >= TRIVIAL_COST || skewsalt_debug_turn_rows ||
		   block_joins_on_hot_keys(root) ||
		   unknown_key_rows(root, root->all_baserels) >= MIN_SKEWED_ROWS;
}

/* The cheapest of the block's finished paths that reads all its rows, put in that order. */
static Path *
find_fetch(PlannerInfo *root, const List *rivals, List *order)
{
	foreach_ptr(Path, path, rivals)
	{
		if (path->param_info || driving_scan(root, path))
			continue;
		if (pathkeys_contained_in(order, path->pathkeys))
			return path;

		/* Ours would have left out some of the rows that tie in its shorter order. */
		if (!has_path(path, is_salted_sort))
			return (Path *) create_sort_path(
				root, path->parent, IsA(path, SortPath) ? ((SortPath *) path)->subpath : path,
				order, root->limit_tuples);
	}
	return NULL;
}

/*
 * Two ways may compute a group differently, as they may a sum of floats.  So a fetch of groups
 * takes the walk's order by all their keys, which leaves no ties.
 */
static Path *
fetch_groups(PlannerInfo *root, const Path *walk, const List *rivals)
{
	List *clauses = grouping_is_sortable(grouping_clauses(root)) ? grouping_clauses(root) : NIL;
	List *keys = root->parse->distinctClause ?
					 root->distinct_pathkeys :
					 make_pathkeys_for_sortclauses(root, clauses, root->processed_tlist);
	List *order = list_copy_head(walk->pathkeys, list_length(keys));

	return keys != NIL && list_difference_ptr(keys, order) == NIL ?
			   find_fetch(root, rivals, order) :
			   NULL;
}

/* Returns whether core's choice could take far longer than another way. */
static bool
find_ways(PlannerInfo *root, Ways *ways, const List *rivals)
{
	const Fetches *fetches = fetches_of(root);
	bool walks = driving_scan(root, ways->chosen) != NULL;
	Path *walk = walks && !has_path(ways->chosen, is_gather) ? ways->chosen : NULL;
	bool feeds =
		fetches->feed && (fetches->whole == NULL || skewsalt_debug_turn_rows ||
						  fetches->feed->total_cost <= FEED_MARGIN * fetches->whole->total_cost);

	ways->plan.has_no_ties = is_grouped(root->parse);
	if (ways->plan.has_no_ties)
		ways->fetch = walk && may_run_long(root, walk) ? fetch_groups(root, walk, rivals) : NULL;
	else
		ways->fetch = feeds ? fetches->feed : fetches->whole;
	if (ways->fetch == NULL || is_ruled_out(ways->fetch))
		return false;

	/* Workers cannot be stopped.  One process walks instead, if that buys a far shorter way out. */
	if (walks && !walk && ways->fetch->total_cost * EARLY_STOP_MARGIN > ways->chosen->total_cost)
		return false;
	walk = walk ? walk : find_walk(root, rivals);
	if (walk && !is_ruled_out(walk) && !is_same_way(walk, ways->fetch) &&
		(!walks || cost_of_first_rows(root, walk) <=
					   EARLY_STOP_MARGIN * cost_of_first_rows(root, ways->chosen)))
		ways->walk = walk;
	return walks ? ways->walk && may_run_long(root, walk) :
				   feeds || (ways->walk && may_sort_long(root, ways->chosen));
}

/*
 * Gives a fetch the order and the columns of the chosen path.
 *
 * One that reads a whole table is dear for any key, so it may as well have workers or our nodes,
 * although those cannot be stopped.  But such a path computes its columns for all rows.
 */
static Path *
complete_fetch(PlannerInfo *root, const Ways *ways, const List *rivals)
{
	PathTarget *target = ways->chosen->pathtarget;
	RelOptInfo *rel = fetch_upper_rel(root, UPPERREL_ORDERED, NULL);
	Path *fetch = ways->fetch;
	Path *other;

	if (ways->plan.has_no_ties)
		return fetch;
	if (root->sort_pathkeys != NIL)
		fetch =
			(Path *) create_sort_path(root, rel, fetch, root->sort_pathkeys, root->limit_tuples);
	fetch = (Path *) create_projection_path(root, rel, fetch, target);
	if (ways->chosen != ways->walk || ways->plan.refuses_ties ||
		!has_path(fetch, is_large_seq_scan) ||
		(other = find_fetch(root, rivals, root->sort_pathkeys)) == NULL ||
		other->total_cost * EARLY_STOP_MARGIN > fetch->total_cost)
		return fetch;
	return has_effects_in_plan(root, (Node *) target->exprs, EFFECTS_ANY_ERROR) ? fetch : other;
}

/* NULL if the only other way is a walk, which cannot tell whether its rows tie. */
static Path *
combine_ways(PlannerInfo *root, const Ways *ways, const List *rivals)
{
	Path *chosen = ways->chosen;
	bool walks = driving_scan(root, chosen) != NULL;
	bool feeds = ways->fetch == fetches_of(root)->feed;
	bool must_start_as_core = ways->plan.awaits_init_plans || ways->plan.refuses_ties;
	Path *fetch = complete_fetch(root, ways, rivals);

	if (feeds && !must_start_as_core &&
		(skewsalt_debug_turn_rows ?
			 !walks :
			 fetch->total_cost <= FEED_MARGIN * cost_of_first_rows(root, chosen)))
		return ways->walk && fetch->total_cost >= TRIVIAL_COST ?
				   pair_ways(root, fetch, ways->walk, ways->plan) :
				   fetch;
	if (walks || (feeds && must_start_as_core))
		return pair_ways(root, walks ? ways->walk : chosen, fetch, ways->plan);
	if (ways->walk == NULL)
		return chosen;
	return ways->plan.refuses_ties ? NULL : pair_ways(root, chosen, ways->walk, ways->plan);
}

/* Returns the path to use in the place of core's choice, which may be that one. */
static Path *
choose_ways(PlannerInfo *root, RelOptInfo *final_rel, Path *chosen, const List *rivals)
{
	Ways ways = {chosen};
	Verdict verdict = {OPERATION_EARLY_STOP, root, final_rel, chosen->parent};
	Path *path = NULL;

	if (!find_ways(root, &ways, rivals))
		return chosen;
	verdict.refusal = get_path_options(root, NULL, NULL).forbidden;
	if (verdict.refusal == REFUSAL_NONE)
		verdict.refusal = refuse_other_rows(root, &ways);
	if (verdict.refusal == REFUSAL_NONE && (path = combine_ways(root, &ways, rivals)) == NULL)
		verdict.refusal = REFUSAL_EARLY_STOP;
	verdict.rival_cost = cost_of_first_rows(root, chosen);
	verdict.cost = path ? cost_of_first_rows(root, path) : 0;
	if (path != chosen)
		report_verdict(&verdict);
	return path ? path : chosen;
}

/* Core plans each min() or max() as a block of its own, with a LIMIT of one. */
static void
add_ways_to_extremes(RelOptInfo *final_rel, Path *path)
{
	while (path && !IsA(path, MinMaxAggPath))
		path = IS_UPPER_REL(path->parent) && input_paths(path) ? linitial(input_paths(path)) : NULL;
	foreach_node(MinMaxAggInfo, extreme, path ? ((MinMaxAggPath *) path)->mmaggregates : NIL)
	{
		extreme->path = choose_ways(extreme->subroot, final_rel, extreme->path, NIL);

		/* Workers start every safe subplan, and fail if they were not sent its init plans. */
		foreach_ptr(Path, final, final_rel->pathlist)
			final->parallel_safe &= extreme->path->parallel_safe;
	}
}

static Path *
add_limit(PlannerInfo *root, RelOptInfo *final_rel, Path *path, const FinalPathExtraData *limit)
{
	const Query *query = root->parse;

	return (Path *) create_limit_path(root, final_rel, path, query->limitOffset, query->limitCount,
									  query->limitOption, limit->offset_est, limit->count_est);
}

/* Our nodes take about as long as was estimated, but a walk may end far sooner. */
void
keep_early_stop(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	const FinalPathExtraData *limit = extra;
	Verdict verdict = {OPERATION_NONE, root, final_rel, input_rel};
	Path *best = NULL;
	Path *fetch;
	bool is_doubtful;
	double margin;

	if (limit == NULL || limit->count_est <= 0 || root->parse->commandType != CMD_SELECT ||
		!row_locks_allow(USE_BOUND, root) || final_rel->pathlist == NIL ||
		!has_path(linitial(final_rel->pathlist), has_team) ||
		get_path_options(root, NULL, NULL).required)
		return;

	/* A hot key takes up ANALYZE's sample, which then finds far too few of the other groups. */
	is_doubtful = block_joins_on_hot_keys(root) || has_hot_group(root);
	margin = is_doubtful ? DOUBTFUL_MARGIN : EARLY_STOP_MARGIN;
	foreach_ptr(Path, input, input_rel->pathlist)
	{
		Path *limited = add_limit(root, final_rel, input, limit);
		double saving = 1 - limited->total_cost / input->total_cost;

		if (saving > (is_doubtful ? DOUBTFUL_SAVING : EARLY_STOP_SAVING) &&
			(best == NULL || limited->total_cost < best->total_cost) && input->param_info == NULL &&
			!is_disabled_path(input) && !has_path(input, has_team))
			best = limited;
	}

	/* Our paths may have displaced a fetch that core would have preferred to any of these. */
	fetch = fetches_of(root)->whole;
	if (best == NULL || (fetch && fetch->total_cost * EARLY_STOP_MARGIN < best->total_cost &&
						 !has_path(fetch, has_team)))
		return;
	offer_path(&(Offer){&verdict, &early_stop_methods}, best,
			   &(Merits){.early_stop = best->total_cost * (1 - 1 / margin)});
	report_verdict(&verdict);
}

void
add_early_stop(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	const Query *query = root->parse;
	Path *best = final_rel->pathlist ? linitial(final_rel->pathlist) : NULL;
	Path *locks = NULL;
	Path *path;

	if (query->hasAggs)
		add_ways_to_extremes(final_rel, best);
	if (root->tuple_fraction <= 0 || best == NULL || !wants_first_rows(root) ||
		(query->limitCount && !IsA(best, LimitPath)))
		return;

	best = query->limitCount ? ((LimitPath *) best)->subpath : best;
	foreach_ptr(Path, other, query->limitCount ? NIL : final_rel->pathlist)
	{
		if (compare_fractional_path_costs(other, best, 1 / best->rows) < 0)
			best = other;
	}
	if (IsA(best, LockRowsPath))
	{
		locks = best;
		best = ((LockRowsPath *) locks)->subpath;
	}
	path = choose_ways(root, final_rel, best,
					   query->limitCount ? input_rel->pathlist : final_rel->pathlist);
	if (path == best)
		return;
	path = locks ? copy_with_input(locks, 0, path) : path;
	final_rel->pathlist =
		list_make1(query->limitCount ? add_limit(root, final_rel, path, extra) : path);
}

/* To start a Limit takes about as long as to start our node, so one of them will do. */
static Plan *
absorb_limit(Plan *plan, void *context)
{
	const Limit *limit = (Limit *) plan;
	const Const *count = IsA(plan, Limit) ? (Const *) limit->limitCount : NULL;
	CustomScan *scan = (CustomScan *) outerPlan(plan);
	EarlyStopPlan stop;

	if (count == NULL || !IsA(count, Const) || count->constisnull || limit->limitOffset ||
		!IsA(scan, CustomScan) || scan->methods != &salted_early_stop_scan_methods)
		return plan;
	stop = load_plan(EarlyStopPlan, scan);
	if (stop.may_want_more || stop.limit > 0 ||
		(stop.limit = DatumGetInt64(count->constvalue)) <= 0)
		return plan;
	store_plan(scan, &stop, NO_FIELDS);
	scan->scan.plan.total_cost = plan->total_cost;
	scan->scan.plan.plan_rows = plan->plan_rows;
	return remove_top_node(plan);
}

void
finish_early_stops(PlannedStmt *statement)
{
	if (*has_early_stops())
		walk_statement(statement, absorb_limit, NULL);
}
