/*
 * join_methods.c
 *	  Makes a join's paths by one method alone.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "hints/join_methods.h"
#include "hints/statement_hints.h"
#include "planner/cost/paths.h"
#include "planner/join/join_paths.h"

/* The call of make_paths() that is under way. */
typedef struct Trial
{
	const StatementHints *hints; /* whose it is, as an estimate may plan another statement */
	JoinMethod method;
	Refusal refusal;
} Trial;

static Trial trial;

bool
is_remaking_join_paths(void)
{
	return trial.hints == current_hints;
}

void
apply_forced_method(PathOptions *options)
{
	if (!is_remaking_join_paths() || trial.method == METHOD_ANY)
		return;

	if (is_salted(trial.method))
		options->required = true;
	else
		forbid_by_hint(options);

	if (trial.method == METHOD_SALTED_BROADCAST)
		options->distribution = DISTRIBUTION_BROADCAST;
	else if (trial.method == METHOD_SALTED_SHUFFLE)
		options->distribution = DISTRIBUTION_SHUFFLE;
}

void
note_join_refusal(Refusal refusal)
{
	if (is_remaking_join_paths())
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

List *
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

/* A join rel needs a path that takes no parameters but its lateral references. */
bool
method_is_possible(PlannerInfo *root, RelOptInfo *joinrel, const JoinPair *pair, JoinMethod method,
				   Refusal *refusal)
{
	JoinPaths made = make_paths(root, joinrel, pair, method);

	foreach_ptr(Path, path, made.complete)
	{
		if (bms_is_subset(PATH_REQ_OUTER(path), joinrel->lateral_relids))
			return true;
	}
	if (*refusal == REFUSAL_NONE)
		*refusal = made.refusal;
	return false;
}
