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
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "hints/statement_hints.h"
#include "planner/analysis/path_tree.h"
#include "planner/cost/paths.h"
#include "planner/driver/driver.h"
#include "planner/join/join_paths.h"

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

typedef struct JoinPaths
{
	List *complete;
	List *partial;
	Refusal refusal; /* of SaltedJoin */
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

static bool
is_salted(JoinMethod method)
{
	return method >= METHOD_SALTED && method <= METHOD_SALTED_SHUFFLE;
}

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
} JoinSearch;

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

/* The call of make_paths() that is under way, in which core calls the join hook again. */
typedef struct Trial
{
	const StatementHints *hints; /* whose it is, as an estimate may plan another statement */
	JoinMethod method;
	Refusal refusal;
} Trial;

static Trial trial;

void
apply_forced_method(PathOptions *options)
{
	JoinMethod method = trial.hints == current_hints ? trial.method : METHOD_ANY;

	if (is_salted(method))
		options->required = true;
	else if (method != METHOD_ANY && options->forbidden == REFUSAL_NONE)
		options->forbidden = REFUSAL_HINT;

	if (method == METHOD_SALTED_BROADCAST)
		options->distribution = DISTRIBUTION_BROADCAST;
	else if (method == METHOD_SALTED_SHUFFLE)
		options->distribution = DISTRIBUTION_SHUFFLE;
}

void
note_join_refusal(Refusal refusal)
{
	if (trial.hints == current_hints)
		trial.refusal = refusal;
}

static List *
keep_paths_of_method(List *paths, JoinMethod method)
{
	static const NodeTag tags[] = {[METHOD_HASH] = T_HashPath,
								   [METHOD_MERGE] = T_MergePath,
								   [METHOD_NESTED_LOOP] = T_NestPath};
	List *kept = NIL;

	foreach_ptr(Path, path, paths)
	{
		if (is_salted(method) ? is_path_of(path, &salted_join_path_methods) :
								method == METHOD_ANY || nodeTag(path) == tags[method])
			kept = lappend(kept, path);
	}
	return kept;
}

/* Returns the paths that one pair gives by one method, and leaves the join rel as it was. */
static JoinPaths
make_paths(PlannerInfo *root, RelOptInfo *joinrel, const JoinPair *pair, JoinMethod method)
{
	Trial outer_trial = trial;
	JoinPaths kept = {joinrel->pathlist, joinrel->partial_pathlist};
	JoinPaths made;
	volatile Refusal refusal;
	bool hashjoin = enable_hashjoin;
	bool mergejoin = enable_mergejoin;
	bool nestloop = enable_nestloop;
	bool sort = enable_sort;

	CHECK_FOR_INTERRUPTS();
	joinrel->pathlist = joinrel->partial_pathlist = NIL;
	trial = (Trial){.hints = current_hints, .method = method};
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
		refusal = trial.refusal;
		trial = outer_trial;
	}
	PG_END_TRY();

	/* Disabling a method does not always stop core from making its paths. */
	made.refusal = refusal;
	made.complete = keep_paths_of_method(joinrel->pathlist, method);
	made.partial = keep_paths_of_method(joinrel->partial_pathlist, method);
	joinrel->pathlist = kept.complete;
	joinrel->partial_pathlist = kept.partial;
	return made;
}

/*
 * Replaces the rel's paths with those that the pairs give, each by its method.  Returns the pairs
 * that still have a path, since remaking the others each time would make the search quadratic.
 */
static List *
remake_paths(PlannerInfo *root, RelOptInfo *joinrel, List *pairs)
{
	List *survivors;
	List *kept = NIL;

	/* All are made before any is freed, so that no two have the same address. */
	foreach_ptr(JoinPair, pair, pairs)
		pair->paths = make_paths(root, joinrel, pair, pair->method);

	joinrel->pathlist = joinrel->partial_pathlist = NIL;
	foreach_ptr(JoinPair, pair, pairs)
	{
		foreach_ptr(Path, path, pair->paths.complete)
			add_path(joinrel, path);
		foreach_ptr(Path, path, pair->paths.partial)
			add_partial_path(joinrel, path);
	}

	survivors = list_concat_copy(joinrel->pathlist, joinrel->partial_pathlist);
	foreach_ptr(JoinPair, pair, pairs)
	{
		List *made = list_concat(pair->paths.complete, pair->paths.partial);

		if (list_length(list_difference_ptr(made, survivors)) < list_length(made))
			kept = lappend(kept, pair);
	}
	return kept;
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

	foreach_ptr(const RestrictInfo, info, pair->restrictlist)
	{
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
		JoinPaths made = make_paths(root, joinrel, pair, methods[i]);

		/* A join rel needs a path that takes no parameters but its lateral references. */
		foreach_ptr(Path, path, made.complete)
		{
			if (bms_is_subset(PATH_REQ_OUTER(path), joinrel->lateral_relids))
				return methods[i];
		}
		if (target->refusal == REFUSAL_NONE)
			target->refusal = made.refusal;
	}
	return METHOD_ANY;
}

/* Gives the pair the method of its strongest possible hint, and returns the hints thus honoured. */
static Bitmapset *
choose_method(PlannerInfo *root, RelOptInfo *joinrel, JoinPair *pair)
{
	List *targets = current_hints->join_search->targets;
	Bitmapset *honoured = NULL;
	Target *winner = NULL;

	foreach_ptr(Target, target, targets)
	{
		HintKind kind = target->bound->hint->kind;
		int index = foreach_current_index(target);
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
	Path *path = rel->cheapest_total_path;

	if (choice)
		return choice->honoured;

	/* Core made this join without calling the hook: see can_reveal_constant_joins(). */
	while (path && (IsA(path, GatherPath) || IsA(path, GatherMergePath) || IsA(path, SortPath)))
		path = linitial(input_paths(path));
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

/* Returns true if it has replaced the rel's paths, and false if those that core made can stand. */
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

bool
intercept_hinted_join(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
					  RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra)
{
	JoinSearch *search = current_hints->join_search;

	if (search == NULL)
		return false;
	if (trial.hints != current_hints && bms_overlap(parent_relids(joinrel), search->hinted_relids))
	{
		JoinPair *pair =
			palloc_copy((JoinPair){.outer_rel = outer_rel,
								   .inner_rel = inner_rel,
								   .jointype = jointype,
								   .sjinfo = copyObject(extra->sjinfo), /* it may be on the stack */
								   .restrictlist = extra->restrictlist});

		if (force_hinted_paths(root, joinrel, pair))
			return true;
	}
	if (!search->reveals_constant_joins || extract_actual_clauses(extra->restrictlist, true) == NIL)
		return false;
	note_join_refusal(REFUSAL_CONSTANT_QUAL);
	return true;
}

/*
 * Before 17, core hides a join that has a constant condition from hooks and foreign-data wrappers,
 * since it would lose the condition in their paths.  We can ask to see such joins only if we can go
 * on hiding them from everyone else.
 */
static bool
can_reveal_constant_joins(const PlannerInfo *root)
{
	if (!CORE_HIDES_CONSTANT_JOINS || !root->hasPseudoConstantQuals || !driver_hears_joins_first())
		return false;
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		if (root->simple_rel_array[relid] && root->simple_rel_array[relid]->fdwroutine)
			return false;
	}
	return true;
}

/* The cause for the warning, when the join search is over and the hint was not followed. */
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
						name, refusal_text(target->refusal)->cause);
	return psprintf("a hash join on \"%s\" cannot run the join's conditions", name);
}

static void
record_outcome(PlannerInfo *root, const JoinSearch *search, RelOptInfo *top_rel)
{
	bool may_be_hidden = CORE_HIDES_CONSTANT_JOINS && root->hasPseudoConstantQuals &&
						 !search->reveals_constant_joins && !IS_DUMMY_REL(top_rel);
	Bitmapset *honoured = honoured_within(top_rel);

	/* Rivals are stronger, so they come first. */
	foreach_ptr(Target, target, search->targets)
	{
		if (bms_is_member(foreach_current_index(target), honoured))
			target->bound->applied = true;
		else if (target->joined ||
				 (may_be_hidden && list_member_ptr(root->initial_rels, target->rel)))
			target->bound->cause = describe_failure(target);
	}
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

void
begin_hinted_join_search(PlannerInfo *root)
{
	JoinSearch search = {0};

	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
	{
		foreach_ptr(BoundHint, bound, relation_hints(root, relid))
		{
			if (!is_join_hint(bound->hint) && bound->hint->kind != HINT_SKEW)
				continue;
			search.targets =
				lappend(search.targets, palloc_copy((Target){bound, find_base_rel(root, relid)}));
			search.hinted_relids = bms_add_member(search.hinted_relids, relid);
		}
	}
	if (search.targets == NIL)
		return;

	list_sort(search.targets, compare_targets);
	search.reveals_constant_joins = can_reveal_constant_joins(root);
	if (search.reveals_constant_joins)
		root->hasPseudoConstantQuals = false;
	current_hints->join_search = palloc_copy(search);
}

void
end_hinted_join_search(PlannerInfo *root, RelOptInfo *top_rel)
{
	const JoinSearch *search = current_hints->join_search;

	if (search == NULL)
		return;
	if (search->reveals_constant_joins)
		root->hasPseudoConstantQuals = true;
	record_outcome(root, search, top_rel);
	current_hints->join_search = NULL;
}
