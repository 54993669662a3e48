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
static Refusal latest_refusal;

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

Refusal
latest_join_refusal(void)
{
	return latest_refusal;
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
	Trial outer_trial = trial;
	JoinPaths kept = {joinrel->pathlist, joinrel->partial_pathlist};
	JoinPaths made;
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
		latest_refusal = trial.refusal;
		trial = outer_trial;
	}
	PG_END_TRY();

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

List *
remake_paths(PlannerInfo *root, RelOptInfo *joinrel, List *pairs)
{
	ListCell *cell;
	ListCell *path;

	/* All are made before any is freed, so that no two have the same address. */
	foreach_ptr(JoinPair, pair, pairs)
		pair->paths = make_paths(root, joinrel, pair, pair->method);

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
bool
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
