/*
 * estimates.c
 *	  Corrects core's row estimates for hot keys.
 *
 *		FROM sales s JOIN stores t ON t.id = s.store WHERE t.kind = 'online'
 *
 * Core gives that store an average share of the sales, though it may have half of them.
 *
 * The hot keys are traced once for each query block.  A join rel is corrected when we first hear of
 * it, so core and our nodes plan every join above it for the right size.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/hsearch.h"

#include "compat.h"
#include "planner/context/statement.h"
#include "planner/cost/margins.h"
#include "planner/estimate/estimates.h"
#include "planner/estimate/trace.h"
#include "settings.h"

/* A row costs about this many times more through an index than in a scan of its whole table. */
#define INDEX_ROW_PENALTY 3

/* The keys of a partitionwise join are many, and are not asked about again. */
#define MAX_KNOWN_SKEWS 256

typedef struct KnownSkew
{
	List *key_exprs;
	KeySkew skew;
} KnownSkew;

/* All that it points to is in the planner's own context, as GEQO frees another after each trial. */
typedef struct BlockEstimates
{
	bool has_classes;
	bool is_traced;
	double raised_by; /* zero at first */
	bool is_short;
	TracedBlock trace;
	HTAB *profiles; /* KeyProfile, by its relids; NULL if no value is traced */
	List *skews;	/* KnownSkew */
} BlockEstimates;

static BlockEstimates *
block_with_classes(PlannerInfo *root)
{
	BlockEstimates *block = form_state(root, sizeof(BlockEstimates));

	if (!block->has_classes)
	{
		MemoryContext caller = MemoryContextSwitchTo(root->planner_cxt);

		block->trace = (TracedBlock){.root = root, .classes = find_join_classes(root)};
		block->has_classes = true;
		MemoryContextSwitchTo(caller);
	}
	return block;
}

List *
block_join_classes(PlannerInfo *root)
{
	return block_with_classes(root)->trace.classes;
}

/* NULL if the block has no hot key that the user may see, or a hint leaves it to core. */
static BlockEstimates *
traced_block(PlannerInfo *root)
{
	BlockEstimates *block = block_with_classes(root);

	if (!block->is_traced)
	{
		MemoryContext caller = MemoryContextSwitchTo(root->planner_cxt);
		HASHCTL control = {.keysize = sizeof(Relids),
						   .entrysize = sizeof(KeyProfile),
						   .hash = bitmap_hash,
						   .match = bitmap_match,
						   .hcxt = CurrentMemoryContext};

		block->is_traced = true;
		if (!block->is_short && !get_path_options(root, NULL, NULL).forbidden)
			block->trace.values = trace_hot_keys(root, block->trace.classes);
		if (block->trace.values != NIL)
			block->profiles = hash_create("skewsalt key profiles", 16, &control,
										  HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
		MemoryContextSwitchTo(caller);
	}
	return block->profiles ? block : NULL;
}

static KeyProfile *
store_profile(BlockEstimates *block, KeyProfile profile)
{
	KeyProfile *stored = hash_search(block->profiles, &profile.relids, HASH_ENTER, NULL);

	*stored = profile;
	return stored;
}

/* NULL for a join that core did not tell us of. */
static const KeyProfile *
find_profile(BlockEstimates *block, RelOptInfo *rel)
{
	KeyProfile *profile = hash_search(block->profiles, &rel->relids, HASH_FIND, NULL);

	if (profile == NULL && IS_SIMPLE_REL(rel))
	{
		MemoryContext caller = MemoryContextSwitchTo(block->trace.root->planner_cxt);

		profile = store_profile(block, profile_base_rel(&block->trace, rel));
		MemoryContextSwitchTo(caller);
	}
	return profile;
}

/* Core has priced the first pair of inputs already, so those paths are brought along. */
static void
set_join_rows(RelOptInfo *joinrel, double rows)
{
	double factor = rows / joinrel->rows;

	if (factor < MIN_CORRECTION && factor > 1 / MIN_CORRECTION)
		return;
	foreach_ptr(Path, path, joinrel->partial_pathlist)
		path->rows = clamp_row_est(path->rows * factor);
	foreach_ptr(Path, path, joinrel->pathlist)
	{
		if (path->param_info == NULL)
			path->rows = rows;
	}
	joinrel->rows = rows;
}

static void
correct_new_join(BlockEstimates *block, RelOptInfo *joinrel, RelOptInfo *outer_rel,
				 RelOptInfo *inner_rel, JoinPathExtraData *extra)
{
	SpecialJoinInfo *sjinfo = extra->sjinfo;
	bool is_reversed = !bms_is_subset(sjinfo->min_righthand, inner_rel->relids);
	const KeyProfile *known;
	const KeyProfile *outer;
	const KeyProfile *inner;
	KeyProfile profile;
	MemoryContext caller;

	/* GEQO builds a rel again for each trial, and gives it core's estimate again. */
	known = hash_search(block->profiles, &joinrel->relids, HASH_FIND, NULL);
	if (known)
	{
		set_join_rows(joinrel, known->rows);
		return;
	}

	outer = find_profile(block, is_reversed ? inner_rel : outer_rel);
	inner = find_profile(block, is_reversed ? outer_rel : inner_rel);
	if (outer == NULL || inner == NULL)
		return;
	caller = MemoryContextSwitchTo(block->trace.root->planner_cxt);
	profile = profile_join(&block->trace, joinrel, outer, inner, sjinfo, extra->restrictlist);
	profile.raised_by = Max(outer->raised_by, 1) * Max(inner->raised_by, 1);
	if (profile.rows >= MIN_CORRECTION * joinrel->rows)
		profile.raised_by *= profile.rows / joinrel->rows;
	block->raised_by = Max(block->raised_by, profile.raised_by);
	store_profile(block, profile);
	MemoryContextSwitchTo(caller);
	set_join_rows(joinrel, profile.rows);
}

static int
cheapest_first(const ListCell *left, const ListCell *right)
{
	return compare_path_costs(lfirst(left), lfirst(right), TOTAL_COST);
}

/* Core prices each lookup for an average key, but the loop must fetch all the join's rows. */
static void
correct_loops(List *paths, const RelOptInfo *inner_rel)
{
	Cost row_cost =
		INDEX_ROW_PENALTY * inner_rel->cheapest_total_path->total_cost / inner_rel->rows;
	bool changed = false;

	foreach_ptr(JoinPath, loop, paths)
	{
		const Path *lookup = IsA(loop, NestPath) ? loop->innerjoinpath : NULL;

		if (lookup && lookup->parent == inner_rel && lookup->param_info &&
			(loop->jointype == JOIN_INNER || loop->jointype == JOIN_LEFT) &&
			loop->path.rows >= HOT_EXCESS * loop->outerjoinpath->rows * lookup->rows)
		{
			Cost least = loop->outerjoinpath->total_cost +
						 loop->path.rows * Min(row_cost, lookup->total_cost / lookup->rows);

			loop->path.total_cost = Max(loop->path.total_cost, least);
			changed = true;
		}
	}
	if (changed)
		list_sort(paths, cheapest_first);
}

/*
 * Under a LIMIT, raised rows make the first ones of any path look free, so core would take the
 * worst loop for starting a page sooner.
 */
static void
drop_false_starts(RelOptInfo *joinrel)
{
	List *kept = NIL;

	/* The list is in order of total cost. */
	foreach_ptr(Path, path, joinrel->pathlist)
	{
		bool is_beaten = false;

		foreach_ptr(const Path, other, path->param_info ? NIL : kept)
			is_beaten |= other->param_info == NULL && other->parallel_safe >= path->parallel_safe &&
						 other->startup_cost <= path->startup_cost + random_page_cost &&
						 pathkeys_contained_in(path->pathkeys, other->pathkeys);
		kept = is_beaten ? kept : lappend(kept, path);
	}
	joinrel->pathlist = kept;
}

void
correct_join_rows(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
				  RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra)
{
	BlockEstimates *block = joinrel->reloptkind == RELOPT_JOINREL ? traced_block(root) : NULL;

	if (block == NULL || joinrel->rows <= 0)
		return;

	/* A rel is corrected while it is the newest, unless a hint hid its first pair from us. */
	if (joinrel == llast(root->join_rel_list) || current_statement->nclients > 0)
		correct_new_join(block, joinrel, outer_rel, inner_rel, extra);
	if (block->raised_by > 1 && root->tuple_fraction > 0)
		drop_false_starts(joinrel);
	else if (block->raised_by > 1 && inner_rel->rows > 0)
	{
		correct_loops(joinrel->pathlist, inner_rel);
		correct_loops(joinrel->partial_pathlist, inner_rel);
	}
}

double
block_raised_by(PlannerInfo *root)
{
	return Max(((BlockEstimates *) form_state(root, sizeof(BlockEstimates)))->raised_by, 1);
}

double
hottest_joined_share(PlannerInfo *root, RelOptInfo *join, const Var *column)
{
	BlockEstimates *block = traced_block(root);
	const JoinClass *class = block ? class_of_column(block->trace.classes, column) : NULL;
	const KeyProfile *profile = class ? find_profile(block, join) : NULL;
	double share = 0;

	foreach_ptr(const TracedValue, value, profile ? class->values : NIL)
		share = Max(share, profile->value_rows[value->id] / profile->rows);
	return share_is_hot(share) ? share : 0;
}

bool
block_joins_on_hot_keys(PlannerInfo *root)
{
	BlockEstimates *block = root->join_rel_list ? block_with_classes(root) : NULL;
	const KeyProfile *top =
		block && block->profiles ? find_profile(block, llast(root->join_rel_list)) : NULL;

	foreach_ptr(const JoinClass, class, block && !block->is_short ? block->trace.classes : NIL)
	{
		bool is_left = top == NULL || class->values == NIL;

		foreach_ptr(const TracedValue, value, class->values)
			is_left = is_left || top->value_rows[value->id] > 0;
		foreach_ptr(const JoinColumn, column, is_left ? class->columns : NIL)
		{
			if (column->hottest_share > 0)
				return true;
		}
	}
	return false;
}

void
note_short_block(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	/* Once the last of several tables has its paths. */
	if (rel->reloptkind == RELOPT_BASEREL && bms_next_member(root->all_baserels, (int) relid) < 0 &&
		bms_membership(root->all_baserels) == BMS_MULTIPLE && enable_nestloop && !skewsalt_force &&
		skewsalt_debug_loop_rows < 0 && has_short_chain(root))
	{
		block_with_classes(root)->is_short = true;
		current_statement->form->short_block = root;
	}
}

static bool
are_other_columns(const Var *one, const Var *other)
{
	return IsA(one, Var) && IsA(other, Var) &&
		   (one->varno != other->varno || one->varattno != other->varattno);
}

/* A join search asks about the same keys for every pair of inputs. */
KeySkew
cached_key_skew(PlannerInfo *root, List *key_exprs, List *declared_skew)
{
	BlockEstimates *block = form_state(root, sizeof(BlockEstimates));
	MemoryContext caller;
	KnownSkew *added;

	foreach_ptr(KnownSkew, known, block->skews)
	{
		if (!are_other_columns(linitial(known->key_exprs), linitial(key_exprs)) &&
			equal(known->key_exprs, key_exprs))
			return known->skew;
	}
	if (list_length(block->skews) == MAX_KNOWN_SKEWS)
		return estimate_key_skew(root, key_exprs, declared_skew);

	caller = MemoryContextSwitchTo(root->planner_cxt);
	added = palloc_copy(
		(KnownSkew){copyObject(key_exprs), estimate_key_skew(root, key_exprs, declared_skew)});
	block->skews = lappend(block->skews, added);
	MemoryContextSwitchTo(caller);
	return added->skew;
}
