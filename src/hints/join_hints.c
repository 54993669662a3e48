/*
 * join_hints.c
 *	  Forces the join methods that hints ask for.
 *
 * A hint applies to the one join that has its relation alone on a side.  Which join that is depends
 * on the join order, and in some orders the hint may be impossible.  So each join rel keeps paths
 * only from those pairs of inputs that honour the best set of hints, counting the hints honoured
 * within the inputs.  Costs stay true, and choose among what is left.  When the search ends, the
 * top rel's set tells which hints the plan follows, whichever of its paths is taken.
 *
 * SKEW is the weakest of these hints, and applies to every join that has its column as a key.
 *
 * Core has added a pair's paths by the time we hear of the pair, and may have freed better-hinted
 * paths to make room.  Where that can matter, we make the rel's paths again from the pairs kept.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/geqo.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "hints/binding.h"
#include "hints/join_hints.h"
#include "hints/salted_hints.h"
#include "hints/skew_values.h"
#include "planner/join_paths.h"
#include "planner/paths.h"

typedef enum JoinMethod
{
	METHOD_ANY,
	METHOD_SALTED,
	METHOD_SALTED_BROADCAST,
	METHOD_SALTED_SHUFFLE,
	METHOD_HASH,
	METHOD_MERGE,
	METHOD_NESTED_LOOP,
} JoinMethod;

/* A join hint or SKEW on a base rel. */
typedef struct Target
{
	BoundHint *bound;
	RelOptInfo *rel;
	bool joined;		  /* the hint applied to some pair */
	bool has_condition;	  /* some such pair had a join condition */
	bool tried;			  /* some such pair had the rel on the side that the hint needs */
	bool won;			  /* and the hint decided that pair's method */
	struct Target *rival; /* a hint that won such a pair */
	Refusal refusal;	  /* why SaltedJoin declined one */
} Target;

typedef struct JoinSearch
{
	List *targets;		  /* Target, strongest first */
	Relids hinted_relids; /* of the targets */
	bool reveals_constant_joins;
	bool making_paths; /* core's call of the hook comes from make_paths() */
	JoinMethod method; /* that make_paths() forces */
	Refusal refusal;   /* SaltedJoin's, in the last call of make_paths() */
} JoinSearch;

typedef struct JoinPaths
{
	List *complete;
	List *partial;
} JoinPaths;

/* The arguments of one call of add_paths_to_joinrel(). */
typedef struct JoinPair
{
	RelOptInfo *outer_rel;
	RelOptInfo *inner_rel;
	JoinType jointype;
	SpecialJoinInfo *sjinfo;
	List *restrictlist;
	JoinMethod method;
	JoinPaths paths; /* only within remake_paths() */
} JoinPair;

/*
 * What a join rel with a hinted relation keeps.  Such a join is never pushed to a foreign server,
 * so this lives in fdw_private, and goes with the rel when GEQO discards it.
 */
typedef struct JoinChoice
{
	List *pairs;

	/*
	 * Member i stands for target i.  With n targets, member n + i adds that it is a BROADCAST
	 * which got its first choice of method.
	 */
	Bitmapset *honoured;
} JoinChoice;

/* Core's hash join is BROADCAST's second choice, as a hot key can exhaust its memory. */
static const JoinMethod methods_of_hint[][2] = {
	[HINT_BROADCAST] = {METHOD_SALTED_BROADCAST, METHOD_HASH},
	[HINT_MERGE] = {METHOD_MERGE},
	[HINT_SHUFFLE_HASH] = {METHOD_SALTED_SHUFFLE},
	[HINT_SHUFFLE_REPLICATE_NL] = {METHOD_NESTED_LOOP},
	[HINT_SKEW] = {METHOD_SALTED},
};

static set_join_pathlist_hook_type previous_join_pathlist_hook;
static join_search_hook_type previous_join_search_hook;

static bool
is_salted(JoinMethod method)
{
	return method >= METHOD_SALTED && method <= METHOD_SALTED_SHUFFLE;
}

void
apply_join_hint_options(PathOptions *options)
{
	JoinMethod method =
		current_hints->join_search ? current_hints->join_search->method : METHOD_ANY;

	if (is_salted(method))
		options->required = true;
	else if (method != METHOD_ANY)
		options->forbidden = true;

	if (method == METHOD_SALTED_BROADCAST)
		options->distribution = DISTRIBUTION_BROADCAST;
	else if (method == METHOD_SALTED_SHUFFLE)
		options->distribution = DISTRIBUTION_SHUFFLE;
}

void
note_join_refusal(Refusal refusal)
{
	if (current_hints->join_search)
		current_hints->join_search->refusal = refusal;
}

static bool
path_uses_method(const Path *path, JoinMethod method)
{
	switch (method)
	{
		case METHOD_ANY:
			return true;
		case METHOD_HASH:
			return IsA(path, HashPath);
		case METHOD_MERGE:
			return IsA(path, MergePath);
		case METHOD_NESTED_LOOP:
			return IsA(path, NestPath);
		default:
			return is_path_of(path, &salted_join_path_methods);
	}
}

static List *
keep_paths_of_method(List *paths, JoinMethod method)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		if (!path_uses_method(lfirst(cell), method))
			paths = foreach_delete_current(paths, cell);
	}
	return paths;
}

/* Returns the paths that one pair gives by one method, and leaves the join rel as it was. */
static JoinPaths
make_paths(PlannerInfo *root, RelOptInfo *joinrel, const JoinPair *pair, JoinMethod method)
{
	JoinSearch *search = current_hints->join_search;
	JoinPaths kept = {joinrel->pathlist, joinrel->partial_pathlist};
	JoinPaths made;
	bool hashjoin = enable_hashjoin;
	bool mergejoin = enable_mergejoin;
	bool nestloop = enable_nestloop;
	bool sort = enable_sort;

	CHECK_FOR_INTERRUPTS();
	joinrel->pathlist = joinrel->partial_pathlist = NIL;
	search->making_paths = true;
	search->method = method;
	search->refusal = REFUSAL_NONE;
	if (method != METHOD_ANY)
	{
		enable_hashjoin = method == METHOD_HASH;
		enable_mergejoin = method == METHOD_MERGE;
		enable_nestloop = method == METHOD_NESTED_LOOP;
		enable_sort = sort || method == METHOD_MERGE;
	}
	PG_TRY();
	{
		add_paths_to_joinrel(root, joinrel, pair->outer_rel, pair->inner_rel, pair->jointype,
							 pair->sjinfo, pair->restrictlist);
	}
	PG_FINALLY();
	{
		enable_hashjoin = hashjoin;
		enable_mergejoin = mergejoin;
		enable_nestloop = nestloop;
		enable_sort = sort;
	}
	PG_END_TRY();
	search->making_paths = false;
	search->method = METHOD_ANY;

	/* Disabling a method does not always stop core from making its paths. */
	made.complete = keep_paths_of_method(joinrel->pathlist, method);
	made.partial = keep_paths_of_method(joinrel->partial_pathlist, method);
	joinrel->pathlist = kept.complete;
	joinrel->partial_pathlist = kept.partial;
	return made;
}

static bool
any_survives(const List *made, const List *survivors)
{
	ListCell *cell;

	foreach(cell, made)
	{
		if (list_member_ptr(survivors, lfirst(cell)))
			return true;
	}
	return false;
}

/* Returns the pairs that gave the rel a path.  Keeping the others would make the search quadratic.
 */
static List *
remake_paths(PlannerInfo *root, RelOptInfo *joinrel, List *pairs)
{
	ListCell *cell;
	ListCell *path;

	/* All are made before any is freed, so that no two have the same address. */
	foreach(cell, pairs)
	{
		JoinPair *pair = lfirst(cell);

		pair->paths = make_paths(root, joinrel, pair, pair->method);
	}

	joinrel->pathlist = joinrel->partial_pathlist = NIL;
	foreach(cell, pairs)
	{
		foreach(path, ((JoinPair *) lfirst(cell))->paths.complete)
			add_path(joinrel, lfirst(path));
		foreach(path, ((JoinPair *) lfirst(cell))->paths.partial)
			add_partial_path(joinrel, lfirst(path));
	}

	foreach(cell, pairs)
	{
		const JoinPair *pair = lfirst(cell);

		if (!any_survives(pair->paths.complete, joinrel->pathlist) &&
			!any_survives(pair->paths.partial, joinrel->partial_pathlist))
			pairs = foreach_delete_current(pairs, cell);
	}
	return pairs;
}

/* A join rel needs a path that takes no parameters but its lateral references. */
static bool
method_is_possible(PlannerInfo *root, RelOptInfo *joinrel, const JoinPair *pair, JoinMethod method)
{
	ListCell *cell;

	foreach(cell, make_paths(root, joinrel, pair, method).complete)
	{
		if (bms_is_subset(PATH_REQ_OUTER((Path *) lfirst(cell)), joinrel->lateral_relids))
			return true;
	}
	return false;
}

static bool
is_target_rel(const Target *target, const RelOptInfo *rel)
{
	return bms_equal(target->rel->relids, parent_relids(rel));
}

/* Both operands of each equality that could be a key. */
static List *
key_operands(const JoinPair *pair)
{
	List *operands = NIL;
	ListCell *cell;

	foreach(cell, pair->restrictlist)
	{
		const RestrictInfo *info = lfirst(cell);

		if (info->can_join && OidIsValid(info->hashjoinoperator))
			operands = list_concat(operands, castNode(OpExpr, info->clause)->args);
	}
	return operands;
}

static bool
applies_to_pair(PlannerInfo *root, const Target *target, const JoinPair *pair)
{
	if (target->bound->hint->kind == HINT_SKEW)
		return skew_covers_keys(root, target->bound->skew, (int) target->rel->relid,
								key_operands(pair));
	return is_target_rel(target, pair->inner_rel) || is_target_rel(target, pair->outer_rel);
}

/* The first of the hint's methods that can join the pair, or METHOD_ANY. */
static JoinMethod
first_possible_method(PlannerInfo *root, RelOptInfo *joinrel, const JoinPair *pair, Target *target)
{
	const JoinMethod *methods = methods_of_hint[target->bound->hint->kind];

	for (size_t i = 0; i < lengthof(methods_of_hint[0]) && methods[i] != METHOD_ANY; i++)
	{
		if (method_is_possible(root, joinrel, pair, methods[i]))
			return methods[i];
		if (target->refusal == REFUSAL_NONE)
			target->refusal = current_hints->join_search->refusal;
	}
	return METHOD_ANY;
}

/* Gives the pair the method of its strongest possible hint, and returns the hints that honours. */
static Bitmapset *
choose_method(PlannerInfo *root, RelOptInfo *joinrel, JoinPair *pair)
{
	List *targets = current_hints->join_search->targets;
	Bitmapset *honoured = NULL;
	Target *winner = NULL;
	ListCell *cell;

	foreach(cell, targets)
	{
		Target *target = lfirst(cell);
		HintKind kind = target->bound->hint->kind;
		int index = foreach_current_index(cell);
		bool on_its_side = (kind != HINT_BROADCAST && kind != HINT_SHUFFLE_HASH) ||
						   is_target_rel(target, pair->inner_rel);

		if (!applies_to_pair(root, target, pair))
			continue;
		target->joined = true;
		target->has_condition |= pair->restrictlist != NIL;
		target->tried |= on_its_side;

		if (winner == NULL)
		{
			if (on_its_side)
				pair->method = first_possible_method(root, joinrel, pair, target);
			if (pair->method == METHOD_ANY)
				continue;
			winner = target;
			winner->won = true;
		}

		if (on_its_side &&
			(kind == HINT_SKEW ? is_salted(pair->method) : kind == winner->bound->hint->kind))
		{
			honoured = bms_add_member(honoured, index);
			if (kind == HINT_BROADCAST && is_salted(pair->method))
				honoured = bms_add_member(honoured, list_length(targets) + index);
		}
		else if (target->rival == NULL)
			target->rival = winner;
	}
	return honoured;
}

static JoinChoice *
choice_of(const RelOptInfo *rel)
{
	bool hinted = bms_overlap(parent_relids(rel), current_hints->join_search->hinted_relids);

	return hinted && IS_JOIN_REL(rel) && rel->fdwroutine == NULL ? rel->fdw_private : NULL;
}

static Bitmapset *
honoured_within(const RelOptInfo *rel)
{
	const JoinChoice *choice = choice_of(rel);
	const Path *path = rel->cheapest_total_path;

	if (choice)
		return choice->honoured;

	/* Core made this join without calling the hook: see can_reveal_constant_joins(). */
	if (path && IsA(path, GatherPath))
		path = ((const GatherPath *) path)->subpath;
	else if (path && IsA(path, GatherMergePath))
		path = ((const GatherMergePath *) path)->subpath;
	if (path && IsA(path, SortPath))
		path = ((const SortPath *) path)->subpath;
	if (IS_JOIN_REL(rel) && path &&
		(IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath)))
		return bms_union(honoured_within(((const JoinPath *) path)->outerjoinpath->parent),
						 honoured_within(((const JoinPath *) path)->innerjoinpath->parent));
	return NULL;
}

/* Positive if a is the better set: it has the first member that only one of them has. */
static int
compare_honoured(const Bitmapset *a, const Bitmapset *b)
{
	int first = bms_next_member(bms_join(bms_difference(a, b), bms_difference(b, a)), -1);

	return first < 0 ? 0 : bms_is_member(first, a) ? 1 : -1;
}

/* Returns false if the paths that core has just added can stand. */
static bool
force_hinted_paths(PlannerInfo *root, RelOptInfo *joinrel, JoinPair *pair)
{
	JoinChoice *choice = choice_of(joinrel);
	Bitmapset *honoured;
	int comparison = 1;

	if (choice == NULL)
	{
		joinrel->serverid = InvalidOid;
		joinrel->fdwroutine = NULL;
		joinrel->fdw_private = choice = palloc0(sizeof(JoinChoice));
	}

	honoured = bms_union(honoured_within(pair->outer_rel), honoured_within(pair->inner_rel));
	honoured = bms_join(honoured, choose_method(root, joinrel, pair));
	if (choice->pairs != NIL)
		comparison = compare_honoured(honoured, choice->honoured);

	if (comparison > 0)
		*choice = (JoinChoice){.honoured = honoured};
	if (comparison >= 0)
		choice->pairs = lappend(choice->pairs, pair);
	if (comparison == 0 && pair->method == METHOD_ANY)
		return false;
	choice->pairs = remake_paths(root, joinrel, choice->pairs);
	return true;
}

static void
hinted_join_pathlist(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
					 RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra)
{
	JoinSearch *search = current_hints ? current_hints->join_search : NULL;

	if (search && !search->making_paths &&
		bms_overlap(parent_relids(joinrel), search->hinted_relids))
	{
		JoinPair *pair = palloc(sizeof(JoinPair));

		*pair = (JoinPair){.outer_rel = outer_rel,
						   .inner_rel = inner_rel,
						   .jointype = jointype,
						   .sjinfo = copyObject(extra->sjinfo), /* it may be on the stack */
						   .restrictlist = extra->restrictlist};
		if (force_hinted_paths(root, joinrel, pair))
			return;
	}
	if (search && search->reveals_constant_joins &&
		extract_actual_clauses(extra->restrictlist, true) != NIL)
		note_join_refusal(REFUSAL_CONSTANT_QUAL);
	else if (previous_join_pathlist_hook)
		previous_join_pathlist_hook(root, joinrel, outer_rel, inner_rel, jointype, extra);
}

/*
 * Before 17, core hides a join that has a constant condition from hooks and foreign-data wrappers,
 * since it would lose the condition in their paths.  We can ask to see such joins only if we can go
 * on hiding them from everyone else.
 */
static bool
can_reveal_constant_joins(const PlannerInfo *root)
{
	if (!CORE_HIDES_CONSTANT_JOINS || !root->hasPseudoConstantQuals ||
		set_join_pathlist_hook != hinted_join_pathlist)
		return false;
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		if (root->simple_rel_array[relid] && root->simple_rel_array[relid]->fdwroutine)
			return false;
	}
	return true;
}

/* Of two like hints, the one on the smaller relation is the stronger, as in Spark. */
static int
compare_targets(const ListCell *a_cell, const ListCell *b_cell)
{
	const Target *a = lfirst(a_cell);
	const Target *b = lfirst(b_cell);
	double a_size = a->rel->rows * Max(a->rel->reltarget->width, 1);
	double b_size = b->rel->rows * Max(b->rel->reltarget->width, 1);

	if (a->bound->hint->kind != b->bound->hint->kind)
		return (int) a->bound->hint->kind - (int) b->bound->hint->kind;
	if (a_size != b_size)
		return a_size < b_size ? -1 : 1;
	return (int) a->rel->relid - (int) b->rel->relid;
}

/* Returns NULL if the block has no target.  Every search in one block gets the same targets. */
static JoinSearch *
begin_search(PlannerInfo *root)
{
	JoinSearch *search = palloc0(sizeof(JoinSearch));
	int relid = -1;

	while ((relid = bms_next_member(root->all_baserels, relid)) >= 0)
	{
		ListCell *cell;

		foreach(cell, relation_hints(root, relid))
		{
			BoundHint *bound = lfirst(cell);
			Target *target;

			if (!is_join_hint(bound->hint) && bound->hint->kind != HINT_SKEW)
				continue;
			target = palloc(sizeof(Target));
			*target = (Target){.bound = bound, .rel = find_base_rel(root, relid)};
			search->targets = lappend(search->targets, target);
			search->hinted_relids = bms_add_member(search->hinted_relids, relid);
		}
	}
	list_sort(search->targets, compare_targets);
	return search->targets != NIL ? search : NULL;
}

static const char *
describe_failure(const Target *target)
{
	const char *name = target->bound->relation;
	HintKind kind = target->bound->hint->kind;
	const BoundHint *rival = target->rival ? target->rival->bound : NULL;

	if (rival && rival->applied && rival->hint->kind == kind)
		return psprintf("the join of \"%s\" builds on its other side, \"%s\"", name,
						rival->relation);
	if (rival && rival->applied)
		return psprintf("%s overrides it for \"%s\"", rival->hint->text, name);
	if (target->won)
		return psprintf("it needs another join order for \"%s\" than the one that was chosen",
						name);
	if (!target->joined)
		return psprintf("the join with \"%s\" has a condition on no column, which hides it from "
						"extensions",
						name);
	if (!target->tried)
		return psprintf("this type of join cannot build on \"%s\"", name);
	if (kind == HINT_SHUFFLE_REPLICATE_NL)
		return psprintf("a nested loop cannot run the full join with \"%s\"", name);
	if (!target->has_condition)
		return psprintf("the join with \"%s\" has no condition, or its key is a constant", name);
	if (kind == HINT_MERGE)
		return psprintf("a merge join cannot run the conditions of the join with \"%s\"", name);
	if (kind != HINT_BROADCAST)
		return psprintf("SaltedJoin cannot %s \"%s\": %s", kind == HINT_SKEW ? "join" : "build on",
						name, describe_refusal(target->refusal));
	return psprintf("a hash join on \"%s\" cannot run the join's conditions", name);
}

static void
record_outcome(PlannerInfo *root, const JoinSearch *search, RelOptInfo *top_rel)
{
	bool may_be_hidden = CORE_HIDES_CONSTANT_JOINS && root->hasPseudoConstantQuals &&
						 !search->reveals_constant_joins && !IS_DUMMY_REL(top_rel);
	Bitmapset *honoured = honoured_within(top_rel);
	ListCell *cell;

	/* Rivals are stronger, so they come first. */
	foreach(cell, search->targets)
	{
		Target *target = lfirst(cell);

		if (bms_is_member(foreach_current_index(cell), honoured))
			target->bound->applied = true;
		else if (target->joined ||
				 (may_be_hidden && list_member_ptr(root->initial_rels, target->rel)))
			target->bound->cause = describe_failure(target);
	}
}

static RelOptInfo *
search_joins(PlannerInfo *root, int levels_needed, List *initial_rels)
{
	if (previous_join_search_hook)
		return previous_join_search_hook(root, levels_needed, initial_rels);
	if (enable_geqo && levels_needed >= geqo_threshold)
		return geqo(root, levels_needed, initial_rels);
	return standard_join_search(root, levels_needed, initial_rels);
}

static RelOptInfo *
hinted_join_search(PlannerInfo *root, int levels_needed, List *initial_rels)
{
	JoinSearch *search = current_hints ? begin_search(root) : NULL;
	RelOptInfo *top_rel;

	if (search == NULL)
		return search_joins(root, levels_needed, initial_rels);

	current_hints->join_search = search;
	search->reveals_constant_joins = can_reveal_constant_joins(root);
	if (search->reveals_constant_joins)
		root->hasPseudoConstantQuals = false;
	top_rel = search_joins(root, levels_needed, initial_rels);
	if (search->reveals_constant_joins)
		root->hasPseudoConstantQuals = true;
	record_outcome(root, search, top_rel);
	current_hints->join_search = NULL;
	return top_rel;
}

void
install_join_hints(void)
{
	previous_join_pathlist_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = hinted_join_pathlist;
	previous_join_search_hook = join_search_hook;
	join_search_hook = hinted_join_search;
}
