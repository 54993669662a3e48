/*
 * loop_paths.c
 *	  Puts a SaltedJoin in the place of a nested loop that could grow large.
 *
 * The join builds on the loop's outer rows, and hands their keys to a scan of the whole inner
 * table.  That scan uses the loop's index if the keys are few and cold, so the join is never far
 * behind the loop, nor behind a hash join.  If the inner table is small, the join builds on that
 * instead, and its keys narrow the scans of the outer side.  Core's Hash Join gives way for the
 * same reason.
 *
 * It does not compete on cost.  Core chooses its paths as if there were none, and once a query
 * block's paths are complete, the risky loops among them are replaced.  So a short loop stays
 * core's, and only the few that survive the join search cost any planning time.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "expr/effects.h"
#include "join/join_table.h"
#include "join/search.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/query_search.h"
#include "planner/analysis/reruns.h"
#include "planner/context/nodes.h"
#include "planner/context/statement.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"
#include "planner/cost/paths.h"
#include "planner/estimate/estimates.h"
#include "planner/estimate/late_keys.h"
#include "planner/join/loop_paths.h"
#include "settings.h"

/* A NestPath lists only the clauses that its inner path does not enforce.  Hashing needs all. */
typedef struct JoinedPair
{
	RelOptInfo *outer_rel;
	RelOptInfo *inner_rel;
	List *restrictlist;
} JoinedPair;

static List **
joined_pairs(void)
{
	static const char key = 0;

	return form_state(&key, sizeof(List *));
}

static bool
is_core_join(const Path *path)
{
	return IsA(path, NestPath) || IsA(path, HashPath) || IsA(path, MergePath);
}

static bool
has_loop(const List *paths, const RelOptInfo *outer_rel, const RelOptInfo *inner_rel)
{
	foreach_ptr(const JoinPath, path, paths)
	{
		if (is_core_join(&path->path) && path->path.param_info == NULL &&
			path->outerjoinpath->parent == outer_rel && path->innerjoinpath->parent == inner_rel)
			return true;
	}
	return false;
}

void
note_nested_loops(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
				  RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra)
{
	PathOptions options;
	List **pairs;
	JoinedPair *pair;

	/* The rels of a GEQO trial are freed with it, and those of the best one are then made again. */
	if (CurrentMemoryContext != root->planner_cxt || IS_OTHER_REL(joinrel) ||
		!(has_loop(joinrel->pathlist, outer_rel, inner_rel) ||
		  has_loop(joinrel->partial_pathlist, outer_rel, inner_rel)))
		return;

	/* We doubt the estimate, so no size is too small. */
	options = get_path_options(root, outer_rel, inner_rel);
	if (refuse_at_a_glance(root, &options, INFINITY) != REFUSAL_NONE)
		return;

	pairs = joined_pairs();
	pair = palloc_copy((JoinedPair){outer_rel, inner_rel, extra->restrictlist});
	*pairs = lappend(*pairs, pair);
}

static const JoinedPair *
find_pair(const JoinPath *loop)
{
	foreach_ptr(const JoinedPair, pair, *joined_pairs())
	{
		if (pair->outer_rel == loop->outerjoinpath->parent &&
			pair->inner_rel == loop->innerjoinpath->parent)
			return pair;
	}
	return NULL;
}

static bool
has_only_columns(const PathTarget *target)
{
	foreach_ptr(Node, expr, target->exprs)
	{
		if (!IsA(expr, Var) && !IsA(expr, PlaceHolderVar))
			return false;
	}
	return true;
}

/* The part of the loop that a LIMIT is expected to let run. */
static double
share_wanted(const PlannerInfo *root, const Path *loop, bool may_stop_early)
{
	double wanted = root->tuple_fraction;

	return !may_stop_early || wanted <= 0 ? 1 : Min(wanted < 1 ? wanted : wanted / loop->rows, 1);
}

/* An index may cover any of the keys, so the one with the hottest value bounds a probe. */
static Cost
worst_probe_cost(PlannerInfo *root, const JoinPath *loop, const JoinedPair *pair)
{
	const Path *outer = loop->outerjoinpath;
	Cost worst = Max(loop->path.total_cost - outer->total_cost, 0) / outer->rows;

	foreach_ptr(const RestrictInfo, info, pair->restrictlist)
	{
		Node *key;

		if (!info->can_join || !OidIsValid(info->hashjoinoperator))
			continue;
		key = bms_is_subset(info->left_relids, pair->inner_rel->relids) ? get_leftop(info->clause) :
																		  get_rightop(info->clause);
		worst = fmax(worst, hottest_key_rows(root, key) * cpu_tuple_cost);
	}
	return worst;
}

/* The path's cost with that of the CTEs that it reads, which core charges to the whole block. */
static Cost
cost_with_ctes(PlannerInfo *root, const Path *path)
{
	Cost cost = path->total_cost;

	for (int relid = -1; (relid = bms_next_member(path->parent->relids, relid)) >= 0;)
	{
		const RangeTblEntry *entry = root->simple_rte_array[relid];
		int plan_id = entry->rtekind == RTE_CTE ? cte_plan_id(root, entry) : 0;

		if (plan_id > 0 && !may_run_again(root))
			cost += ((Plan *) list_nth(root->glob->subplans, plan_id - 1))->total_cost;
	}
	return cost;
}

/*
 * Filters are misjudged without any hot key too, as when two columns are correlated.  So if a loop
 * costs enough to hide our start, its estimates are not relied on at all.
 */
static bool
is_risky(PlannerInfo *root, const JoinPath *loop, const JoinedPair *pair, bool may_stop_early)
{
	double share = share_wanted(root, &loop->path, may_stop_early);
	Cost expected = cost_with_ctes(root, &loop->path) * share;
	double outer_rows;

	if (skewsalt_debug_loop_rows >= 0 || expected >= RISKY_LOOP_COST)
		return true;

	/* The join would pay for its start in each execution. */
	if (may_run_again(root))
		return false;

	if (expected >= TRIVIAL_COST && block_joins_on_hot_keys(root))
		return true;

	/* For one outer row, a loop reads no more than we would. */
	outer_rows =
		fmax(pair->outer_rel->rows, unknown_key_rows(root, pair->outer_rel->relids)) * share;
	return outer_rows >= 2 && outer_rows * worst_probe_cost(root, loop, pair) >= RISKY_LOOP_COST;
}

/* The hash join with the loop's outer rows on this side. */
static JoinSpec
describe_loop(const JoinPath *loop, const JoinedPair *pair, Side outer_side)
{
	JoinType reversed = loop->jointype == JOIN_LEFT		  ? JOIN_RIGHT :
						loop->jointype == JOIN_RIGHT	  ? JOIN_LEFT :
						loop->jointype == JOIN_SEMI		  ? JOIN_RIGHT_SEMI :
						loop->jointype == JOIN_ANTI		  ? JOIN_RIGHT_ANTI :
						loop->jointype == JOIN_RIGHT_ANTI ? JOIN_ANTI :
															loop->jointype;
	JoinSpec spec = outer_side == PROBE ?
						describe_join(loop->path.parent, pair->outer_rel, pair->inner_rel,
									  loop->jointype, pair->restrictlist) :
						describe_join(loop->path.parent, pair->inner_rel, pair->outer_rel, reversed,
									  pair->restrictlist);

	spec.target = loop->path.pathtarget;
	spec.columns = loop->path.pathtarget->exprs;
	spec.replaces_loop = true;
	return spec;
}

/* With is_shared, the participants build one table together.  Otherwise each joins its own rows. */
static Path *
create_replacement(PlannerInfo *root, const JoinPath *loop, JoinSpec *spec, Side outer_side,
				   Path *inner, bool is_shared)
{
	Path *inputs[NSIDES];
	bool is_partial[NSIDES];
	Path *path;

	inputs[outer_side] = loop->outerjoinpath;
	inputs[other_side(outer_side)] = inner;
	foreach_side(side)
		is_partial[side] = is_shared && inputs[side]->parallel_workers > 0;

	path = (Path *) create_join_path(root, spec, inputs, is_partial,
									 is_shared ? loop->path.parallel_workers : 0);
	path->parallel_workers = loop->path.parallel_workers;
	path->rows = loop->path.rows;
	path->startup_cost = loop->path.startup_cost;
	path->total_cost = loop->path.total_cost;
	return path;
}

static Path *replace_loops(PlannerInfo *root, Path *path, Demand demand);

static Path *
without_cache(Path *inner)
{
	return IsA(inner, MaterialPath) ? ((MaterialPath *) inner)->subpath :
		   IsA(inner, MemoizePath)	? ((MemoizePath *) inner)->subpath :
									  inner;
}

/* Builds on a small side, which is then read even if the other is empty. */
static Path *
hash_small_side(PlannerInfo *root, const JoinPath *loop, const JoinedPair *pair, Side outer_side,
				Path *inner)
{
	JoinSpec spec = describe_loop(loop, pair, outer_side);

	if (spec.key_clauses == NIL || is_disabled_path(inner) ||
		rel_may_fail(root, spec.rels[BUILD]) || refuse_join(root, &spec) != REFUSAL_NONE)
		return NULL;
	estimate_join(root, &spec, NIL);
	return create_replacement(root, loop, &spec, outer_side, inner,
							  loop->path.parallel_workers > 0);
}

/* A path for all the inner rows, if it costs little beside the loop. */
static Path *
small_inner_side(PlannerInfo *root, const JoinPath *loop, const JoinedPair *pair,
				 bool may_stop_early)
{
	RelOptInfo *rel = pair->inner_rel;
	InputPaths paths = input_paths_of(rel);
	Path *inner = loop->path.parallel_safe ? paths.parallel_safe : paths.complete;
	Cost outer_cost = cost_with_ctes(root, loop->outerjoinpath);
	Cost lookups_cost = loop->path.total_cost - loop->outerjoinpath->total_cost;
	Cost limit = SMALL_INNER_SHARE * lookups_cost;

	if (loop->innerjoinpath->param_info && skewsalt_debug_loop_rows >= 0)
		return NULL;
	limit = Max(limit,
				Min(FEW_LOOKUPS * loop->innerjoinpath->total_cost, SMALL_INNER_SHARE * outer_cost));
	if (IS_SIMPLE_REL(rel) && rel->rows < NARROWING_SHARE * rel->tuples)
		limit =
			Max(limit, Min(NARROWING_INNER_SHARE * outer_cost, WORST_UNDERESTIMATE * lookups_cost));
	return inner && inner->total_cost <= Max(SMALL_INNER_COST, may_stop_early ? 0 : limit) ? inner :
																							 NULL;
}

/* Whether a join of these would keep batches and keys from passing to our joins and their scans. */
static bool
is_in_our_way(const Path *large, const Path *small)
{
	const RelOptInfo *rel = small->parent;

	return (is_path_of(large, &salted_join_path_methods) || large->pathtype == T_SeqScan) &&
		   large->total_cost >= RISKY_LOOP_COST && IS_SIMPLE_REL(rel) && !IsA(small, UniquePath) &&
		   small->total_cost <= SMALL_INNER_SHARE * large->total_cost &&
		   fits_core_table(memory_budget(), rel->rows, rel->rows * rel->reltarget->width, 1);
}

static Path *
replace_hash_join(PlannerInfo *root, const JoinPath *join, const JoinedPair *pair)
{
	JoinRules rules = join_rules(join->jointype);

	if (may_run_again(root) || skewsalt_debug_loop_rows >= 0 || tracks_matches(&rules, BUILD))
		return NULL;
	if (is_in_our_way(join->outerjoinpath, join->innerjoinpath))
		return hash_small_side(root, join, pair, PROBE, join->innerjoinpath);

	/* Core has built on the dearer side, as it expects few rows of it. */
	if (join->jointype == JOIN_INNER && join->path.parallel_workers == 0 &&
		is_in_our_way(join->innerjoinpath, join->outerjoinpath))
		return hash_small_side(root, join, pair, BUILD, join->innerjoinpath);
	return NULL;
}

/* Two tables that are merged through their indexes may be read whole instead.  See MERGE_MARGIN. */
static Path *
replace_merge_join(PlannerInfo *root, const JoinPath *join, const JoinedPair *pair)
{
	int workers = join->path.parallel_workers;
	Path *best = NULL;

	if (join->path.total_cost < RISKY_LOOP_COST || may_run_again(root) ||
		!IS_SIMPLE_REL(pair->outer_rel) || !IS_SIMPLE_REL(pair->inner_rel) ||
		!IsA(join->outerjoinpath, IndexPath) ||
		!IsA(without_cache(join->innerjoinpath), IndexPath) ||
		rel_may_fail(root, join->path.parent))
		return NULL;
	foreach_side(outer_side)
	{
		JoinSpec spec = describe_loop(join, pair, outer_side);
		const RelOptInfo *built = spec.rels[BUILD];
		InputPaths inputs[NSIDES];
		Path *path;

		if (spec.key_clauses == NIL || refuse_join(root, &spec) != REFUSAL_NONE ||
			!fits_core_table(memory_budget(), built->rows, built->rows * built->reltarget->width,
							 1) ||
			!may_store_rows_of(root, built->rows, built->reltarget->width))
			continue;
		foreach_side(side)
		{
			inputs[side] = input_paths_of(spec.rels[side]);
			if (inputs[side].parallel_safe)
				inputs[side].complete = inputs[side].parallel_safe;
		}
		spec.replaces_loop = false;
		estimate_join(root, &spec, NIL);
		path = (Path *) (workers > 0 ? create_partial_join_path(root, &spec, inputs, workers) :
									   create_serial_join_path(root, &spec, inputs));
		if (path && path->parallel_safe >= join->path.parallel_safe && !is_disabled_path(path) &&
			path->total_cost < (best ? best->total_cost : MERGE_MARGIN * join->path.total_cost))
			best = path;
	}
	if (best)
		best->parallel_workers = workers;
	return best;
}

static Path *
hash_outer_side(PlannerInfo *root, const JoinPath *loop, const JoinedPair *pair,
				bool may_stop_early)
{
	JoinSpec spec = describe_loop(loop, pair, BUILD);
	Path *inner = without_cache(loop->innerjoinpath);
	bool is_shared;

	if (spec.key_clauses == NIL || refuse_join(root, &spec) != REFUSAL_NONE)
		return NULL;

	/* A first match may keep the loop from inner rows that fail. */
	if (input_use(root, (Path *) loop, 1).appetite == MAY_STOP_ITSELF &&
		skewsalt_debug_loop_rows < 0 && rel_may_fail(root, pair->inner_rel))
		return NULL;
	estimate_join(root, &spec, NIL);
	spec.portioning = may_stop_early ? PORTIONS_GROWING : PORTIONS_FULL;

	/* A cache is of use only if the probe side may be read for several portions. */
	if (inner->param_info == NULL)
	{
		spec.portioning = may_stop_early ? PORTIONS_GROWING : PORTIONS_NONE;
		inner = may_stop_early ? loop->innerjoinpath : replace_loops(root, inner, (Demand){0});
		return create_replacement(root, loop, &spec, BUILD, inner, false);
	}

	/* A cache says that the outer rows are many, and a shared table must hold them all. */
	is_shared = loop->path.parallel_workers > 0 && !may_stop_early && inner == loop->innerjoinpath;
	inner =
		scan_for_keys(root, &spec, inner,
					  may_stop_early ? 0 : WHOLE_SCAN_MARGIN * loop->path.total_cost, is_shared);
	if (inner == NULL || (loop->path.parallel_safe && !inner->parallel_safe))
		return NULL;
	is_shared = inner->parallel_workers > 0;
	spec.portioning = is_shared ? PORTIONS_NONE : spec.portioning;
	return create_replacement(root, loop, &spec, BUILD, inner, is_shared);
}

/*
 * Bounds that prune partitions and search their index lead to a first match at once, for any key.
 */
static bool
seeks_one_match(PlannerInfo *root, const JoinPath *loop, const JoinedPair *pair)
{
	const AppendPath *lookup = (AppendPath *) loop->innerjoinpath;
	const IndexPath *first;
	JoinSpec spec;

	if ((loop->jointype != JOIN_SEMI && loop->jointype != JOIN_ANTI) || !IsA(lookup, AppendPath) ||
		lookup->path.param_info == NULL || lookup->subpaths == NIL)
		return false;
	first = linitial(lookup->subpaths);
	spec = describe_loop(loop, pair, BUILD);
	if (!IsA(first, IndexPath) || refuse_join(root, &spec) != REFUSAL_NONE ||
		list_length(first->indexclauses) < list_length(spec.key_clauses) + MAX_BOUNDS)
		return false;
	estimate_join(root, &spec, NIL);
	return bounds_prune(&spec, PROBE);
}

static Path *
replace_loop(PlannerInfo *root, const JoinPath *loop, const JoinedPair *pair, bool may_stop_early)
{
	Path *inner;
	Path *join;

	/* A semi join may run as an inner join with distinct rows, which the rel's own paths lack. */
	if (IsA(without_cache(loop->innerjoinpath), UniquePath) ||
		!is_risky(root, loop, pair, may_stop_early) ||
		(skewsalt_debug_loop_rows < 0 && seeks_one_match(root, loop, pair)))
		return NULL;
	inner = small_inner_side(root, loop, pair, may_stop_early);
	join = inner ? hash_small_side(root, loop, pair, PROBE, inner) : NULL;
	return join ? join : hash_outer_side(root, loop, pair, may_stop_early);
}

static Path *
replace_join(PlannerInfo *root, JoinPath *join, bool may_stop_early)
{
	const JoinedPair *pair = find_pair(join);
	Path *ours;

	if (pair == NULL || !has_only_columns(join->path.pathtarget) ||
		(!IsA(join, NestPath) && may_stop_early))
		return &join->path;

	/* Once the error guard has objected, only what it is sure to accept is tried. */
	if (current_statement->caution != KEEP_NOTHING &&
		has_effects_in_plan(root,
							(Node *) list_make2(pair->restrictlist, join->path.pathtarget->exprs),
							EFFECTS_ANY_ERROR))
		return &join->path;

	ours = IsA(join, HashPath)	? replace_hash_join(root, join, pair) :
		   IsA(join, MergePath) ? replace_merge_join(root, join, pair) :
								  replace_loop(root, join, pair, may_stop_early);
	return ours ? ours : &join->path;
}

/* A path that does a Gather's work in the leader, or NULL.  See WORKER_MARGIN. */
static Path *
without_workers(PlannerInfo *root, Path *gather, Demand demand)
{
	Path *input = linitial(input_paths(gather));
	Path *serial;

	if (input->total_cost * count_sharers(input) >=
			gather->total_cost + WORKER_MARGIN * parallel_setup_cost ||
		current_statement->is_hinted || current_statement->caution != KEEP_NOTHING ||
		!equal(input->pathtarget->exprs, gather->pathtarget->exprs))
		return NULL;
	demand.in_order = gather->pathkeys != NIL;
	serial = as_serial_path(root, input, demand);
	serial = serial ? replace_loops(root, serial, demand) : NULL;
	return serial && has_salted_join(serial) ? serial : NULL;
}

static bool
may_search_below(const Path *path)
{
	const NodeEntry *entry = entry_of_path(path);

	if (IsA(path, CustomPath))
		return entry && entry->has_team;
	return !IsA(path, SubqueryScanPath) && !IsA(path, LockRowsPath) && !IsA(path, ModifyTablePath);
}

/*
 * Returns the path with its loops replaced, from the bottom up.
 *
 * One path may lie under several parents, and only some of them may need its order.  So a path of
 * core's whose input is replaced is copied, never changed.  The search leaves out the inner side of
 * a loop, unless that is stored and so run once, and subqueries, which have had a search of their
 * own.
 */
static Path *
replace_loops(PlannerInfo *root, Path *path, Demand demand)
{
	Path *serial;
	ListCell *cell;

	check_stack_depth();
	if (path->param_info || !may_search_below(path))
		return path;
	if ((IsA(path, GatherPath) || IsA(path, GatherMergePath)) &&
		(serial = without_workers(root, path, demand)) != NULL)
		return serial;

	foreach(cell, input_paths(path))
	{
		InputUse use = input_use(root, path, foreach_current_index(cell));
		Path *input = lfirst(cell);

		if (!use.is_rescanned || IsA(input, MaterialPath))
			input = replace_loops(root, input, input_demand(use, demand));

		/* Our nodes want the same under any parent, so all may share the change. */
		if (IsA(path, CustomPath))
			lfirst(cell) = input;
		else if (input != lfirst(cell))
			path = copy_with_input(path, foreach_current_index(cell), input);
	}

	if (!is_core_join(path) || (demand.in_order && path->pathkeys != NIL))
		return path;
	return replace_join(root, (JoinPath *) path, demand.may_stop_early);
}

static void
search_paths(PlannerInfo *root, List *paths)
{
	/* An outer query block may rely on any order that this one's paths promise. */
	Demand demand = {.in_order = root->parse->sortClause != NIL || root->parent_root != NULL};
	ListCell *cell;

	foreach(cell, paths)
	{
		demand.may_stop_early = reader_may_stop_early(root, lfirst(cell));
		lfirst(cell) = replace_loops(root, lfirst(cell), demand);
	}
}

void
replace_risky_loops(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	if (root->join_rel_list == NIL || *joined_pairs() == NIL)
		return;

	search_paths(root, final_rel->pathlist);
	search_paths(root, final_rel->partial_pathlist);
}
