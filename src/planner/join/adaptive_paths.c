/*
 * adaptive_paths.c
 *	  Gives a nested loop that could grow large a way out, as an AdaptiveJoin.
 *
 *		FROM orders o JOIN items i ON i.order_id = o.id WHERE o.customer = $1
 *
 * That loop suits an average customer, but not the one who has a third of the orders.
 *
 * An AdaptiveJoin does not compete on cost.  Core chooses its paths as if there were none, and once
 * a query block's paths are complete, the risky loops among them are wrapped.  So a small query
 * keeps core's plan, and only the few loops that survive the join search cost any planning time.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paramassign.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "planner/analysis/demand.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/reruns.h"
#include "planner/context/statement.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"
#include "planner/cost/paths.h"
#include "planner/estimate/doubt.h"
#include "planner/join/adaptive_paths.h"
#include "planner/join/join_paths.h"
#include "planner/join/loop_search.h"
#include "settings.h"

/* The way out must save at least this factor in the worst case. */
#define MIN_WORST_GAIN 2.0

/*
 * Filters are misjudged without any hot key too, as when two columns are correlated.  A loop that
 * costs enough to hide the planning time is prepared for this many times its outer rows.
 */
#define DISTRUST_FACTOR 1000.0

/* A NestPath lists only the clauses that its inner path does not enforce.  Hashing needs all. */
typedef struct JoinedPair
{
	RelOptInfo *outer_rel;
	RelOptInfo *inner_rel;
	List *restrictlist;
} JoinedPair;

/* A loop, and what its hash join is planned from. */
typedef struct Candidate
{
	PlannerInfo *root;
	NestPath *loop;
	const JoinedPair *pair;
	Path *inner; /* reads the whole inner rel */
	bool inner_is_partial;
	int feed_param;
} Candidate;

static List **
joined_pairs(void)
{
	static const char key = 0;

	return form_state(&key, sizeof(List *));
}

static bool
has_loop(const List *paths, const RelOptInfo *outer_rel, const RelOptInfo *inner_rel)
{
	foreach_ptr(const JoinPath, path, paths)
	{
		if (IsA(path, NestPath) && path->path.param_info == NULL &&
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

	/* We doubt the estimate, so no size is too small.  Each rerun starts with the loop again. */
	options = get_path_options(root, outer_rel, inner_rel);
	if (refuse_at_a_glance(root, &options, INFINITY) != REFUSAL_NONE)
		return;

	pairs = joined_pairs();
	pair = palloc(sizeof(JoinedPair));
	*pair = (JoinedPair){outer_rel, inner_rel, extra->restrictlist};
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

/* The rel is planned twice, which a subquery cannot be, and both plans must see the same rows. */
static bool
can_be_read_twice(PlannerInfo *root, const RelOptInfo *rel)
{
	int relid = -1;

	while ((relid = bms_next_member(rel->relids, relid)) >= 0)
	{
		const RangeTblEntry *rte = root->simple_rte_array[relid];

		if (rte->rtekind == RTE_JOIN)
			continue;
		if (rte->rtekind != RTE_RELATION || rte->tablesample ||
			rte->relkind == RELKIND_FOREIGN_TABLE ||
			contains_volatile(root, extract_actual_clauses(
										root->simple_rel_array[relid]->baserestrictinfo, false)))
			return false;
	}
	foreach_ptr(const AppendRelInfo, member, root->append_rel_list)
	{
		if (root->simple_rte_array[member->child_relid]->relkind == RELKIND_FOREIGN_TABLE)
			return false;
	}
	return IS_SIMPLE_REL(rel) || !contains_volatile(root, root->parse->jointree);
}

/*
 * The two joins would each have a hash table for a hashed SubPlan.  When its parameters change,
 * core rebuilds only the one that is used first.
 */
static bool
may_share_changing_subplan(PlannerInfo *root)
{
	List *exprs;

	if (!may_run_again(root))
		return false;
	exprs = list_make3(root->parse->jointree, root->append_rel_list, root->placeholder_list);
	foreach_node(RangeTblEntry, rte, root->parse->rtable)
		exprs = lappend(exprs, rte->securityQuals);
	return contain_subplans((Node *) exprs);
}

static bool
has_only_columns(const PathTarget *target)
{
	ListCell *cell;

	foreach(cell, target->exprs)
	{
		if (!IsA(lfirst(cell), Var) && !IsA(lfirst(cell), PlaceHolderVar))
			return false;
	}
	return true;
}

static double
worst_outer_rows(PlannerInfo *root, const JoinPath *loop)
{
	RelOptInfo *rel = loop->outerjoinpath->parent;
	double rows = worst_case_rows(root, rel);

	if (loop->path.total_cost < TRIVIAL_COST)
		return rows;
	rows = Max(rows, rel->rows * DISTRUST_FACTOR);
	return IS_SIMPLE_REL(rel) && rel->rtekind == RTE_RELATION ?
			   Max(Min(rows, rel->tuples), rel->rows) :
			   rows;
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

static bool
choose_inner_path(Candidate *candidate)
{
	const Path *loop = &candidate->loop->jpath.path;
	InputPaths paths = input_paths_of(candidate->pair->inner_rel);

	candidate->inner_is_partial = loop->parallel_workers > 0 && paths.partial;
	candidate->inner = candidate->inner_is_partial ? paths.partial :
					   loop->parallel_safe		   ? paths.parallel_safe :
													 paths.complete;
	return candidate->inner && !is_disabled_path(candidate->inner);
}

/* The same join with its sides swapped.  Older servers lack some, for which this gives a type that
 * we refuse. */
static JoinType
reverse_join_type(JoinType type)
{
	JoinType reversed;

	for (reversed = JOIN_INNER; reversed < JOIN_UNIQUE_OUTER; reversed++)
	{
		if ((type == JOIN_INNER && reversed == JOIN_INNER) ||
			(type == JOIN_LEFT && reversed == JOIN_RIGHT) ||
			(type == JOIN_SEMI && is_right_semi_join(reversed)) ||
			(type == JOIN_ANTI && is_right_anti_join(reversed)))
			break;
	}
	return reversed;
}

/* The hash join with the outer rows on this side. */
static JoinSpec
describe_hash_join(const Candidate *candidate, Side outer_side)
{
	const JoinPath *loop = &candidate->loop->jpath;
	const JoinedPair *pair = candidate->pair;
	JoinSpec spec = outer_side == PROBE ?
						describe_join(loop->path.parent, pair->outer_rel, pair->inner_rel,
									  loop->jointype, pair->restrictlist) :
						describe_join(loop->path.parent, pair->inner_rel, pair->outer_rel,
									  reverse_join_type(loop->jointype), pair->restrictlist);

	spec.target = loop->path.pathtarget;
	spec.columns = loop->path.pathtarget->exprs;
	return spec;
}

static Path *
create_hash_path(const Candidate *candidate, JoinSpec spec, Side outer_side, double outer_rows)
{
	const JoinPath *loop = &candidate->loop->jpath;
	double scale = outer_rows / spec.input_rows[outer_side];
	Path *inputs[NSIDES];
	bool is_partial[NSIDES];

	spec.input_rows[outer_side] = outer_rows;
	spec.pairs *= scale;
	spec.rows = clamp_row_est(spec.rows * scale);

	inputs[outer_side] = create_outer_rows_path(
		loop->outerjoinpath, loop->outerjoinpath->rows * scale, candidate->feed_param);
	is_partial[outer_side] = loop->path.parallel_workers > 0;
	inputs[other_side(outer_side)] = candidate->inner;
	is_partial[other_side(outer_side)] = candidate->inner_is_partial;
	return &create_join_path(candidate->root, &spec, inputs, is_partial,
							 loop->path.parallel_workers)
				->path.path;
}

/*
 * The loop's index may find the rows that meet a further condition, where the hash join tries all
 * that have the key, unless it is a range.  So it is priced as for the hottest key.
 */
static Cost
hot_key_surcharge(const JoinSpec *spec, Side inner_side)
{
	const List *hot_keys = spec->skew[inner_side].hot_keys;

	if (list_length(spec->conditions) <= list_length(spec->bounds) || hot_keys == NIL)
		return 0;
	return ((const HotKey *) linitial(hot_keys))->share * spec->input_rows[inner_side] *
		   cpu_operator_cost;
}

/*
 * Core charges each participant for all the pages of a parallel scan.  The loop's meter counts only
 * a participant's own pages, so the hash join must be priced likewise.
 */
static Cost
cost_of_others_pages(const Candidate *candidate)
{
	const Path *inner = candidate->inner;
	Cost own_share;

	if (!candidate->inner_is_partial)
		return 0;
	own_share = candidate->pair->inner_rel->cheapest_total_path->total_cost / count_sharers(inner);
	return Max(inner->total_cost - own_share, 0);
}

/*
 * Returns NULL if the outer rows cannot go on this side.  Otherwise it fills in the plan's costs.
 */
static Path *
plan_hash_join(const Candidate *candidate, double outer_rows, AdaptivePlan *plan)
{
	const Path *outer = candidate->loop->jpath.outerjoinpath;
	Side side = plan->outer_side;
	JoinSpec spec = describe_hash_join(candidate, side);
	double rows_per_participant;
	Cost fixed_cost;
	Path *path;

	if (spec.key_clauses == NIL || refuse_join(candidate->root, &spec) != REFUSAL_NONE)
		return NULL;
	estimate_join(candidate->root, &spec, NIL);
	path = create_hash_path(candidate, spec, side, outer_rows);

	rows_per_participant = outer_rows * Min(outer->rows / outer->parent->rows, 1);
	fixed_cost = create_hash_path(candidate, spec, side, 1)->total_cost;
	plan->hash_fixed_cost =
		Max(fixed_cost - cost_of_others_pages(candidate), fixed_cost / count_sharers(path));
	plan->hash_row_cost = Max(path->total_cost - fixed_cost, 0) / rows_per_participant +
						  hot_key_surcharge(&spec, other_side(side));
	return path;
}

static Path *
adapt_loop(PlannerInfo *root, NestPath *loop, bool may_stop_early)
{
	Path *unchanged = &loop->jpath.path;
	Candidate candidate = {.root = root, .loop = loop, .pair = find_pair(&loop->jpath)};
	bool forced = skewsalt_debug_loop_rows >= 0;
	Path *best = NULL;
	AdaptivePlan best_plan;
	double outer_rows;
	Cost worst_cost;

	if (candidate.pair == NULL || !choose_inner_path(&candidate) ||
		!has_only_columns(unchanged->pathtarget))
		return unchanged;

	/* A semi join may run as an inner join with distinct rows, which the rel's own paths lack. */
	if (IsA(loop->jpath.innerjoinpath, UniquePath))
		return unchanged;

	/* The method can change only between two outer rows. */
	outer_rows = worst_outer_rows(root, &loop->jpath);
	if (outer_rows < 2 && !forced)
		return unchanged;

	worst_cost = outer_rows * worst_probe_cost(root, &loop->jpath, candidate.pair);
	if ((!forced && worst_cost < Max(TRIVIAL_COST, MIN_WORST_GAIN * candidate.inner->total_cost)) ||
		!can_be_read_twice(root, candidate.pair->inner_rel) || may_share_changing_subplan(root))
		return unchanged;

	/* Choose the sides for the worst case, but cap any rise at half the inner rel's rows. */
	outer_rows =
		Max(Min(outer_rows, candidate.pair->inner_rel->rows / 2), candidate.pair->outer_rel->rows);
	candidate.feed_param = assign_special_exec_param(root);
	foreach_side(side)
	{
		AdaptivePlan plan = {.feed_param = candidate.feed_param,
							 .outer_side = side,
							 .may_stop_early = may_stop_early};
		Path *hash = plan_hash_join(&candidate, outer_rows, &plan);

		/* With the outer rows as its build side, the join reads them all before its first row. */
		if (hash && (best == NULL || (hash->total_cost < best->total_cost && !may_stop_early)))
		{
			best = hash;
			best_plan = plan;
		}
	}
	return best ? create_adaptive_path(loop, best, &best_plan) : unchanged;
}

static void
adapt_paths(PlannerInfo *root, List *paths)
{
	/* An outer query block may rely on any order that this one's paths promise. */
	Demand demand = {.in_order = root->parse->sortClause != NIL || root->parent_root != NULL};
	ListCell *cell;

	foreach(cell, paths)
	{
		demand.may_stop_early = reader_may_stop_early(root, lfirst(cell));
		lfirst(cell) = replace_loops(root, lfirst(cell), demand, adapt_loop);
	}
}

void
make_loops_adaptive(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	if (root->join_rel_list == NIL || *joined_pairs() == NIL)
		return;

	adapt_paths(root, final_rel->pathlist);
	adapt_paths(root, final_rel->partial_pathlist);
}
