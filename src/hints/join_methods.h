/*
 * join_methods.h
 *	  Makes a join's paths by one method alone.
 */
#ifndef SKEWSALT_HINTS_JOIN_METHODS_H
#define SKEWSALT_HINTS_JOIN_METHODS_H

#include "planner/context/options.h"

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

static inline bool
is_salted(JoinMethod method)
{
	return method >= METHOD_SALTED && method <= METHOD_SALTED_SHUFFLE;
}

/* A setting that is off is the more useful reason to give, so it stays. */
static inline void
forbid_by_hint(PathOptions *options)
{
	if (options->forbidden == REFUSAL_NONE)
		options->forbidden = REFUSAL_HINT;
}

/* If it is not, and there is no *refusal yet, sets that to the reason of SaltedJoin. */
extern bool method_is_possible(PlannerInfo *root, RelOptInfo *joinrel, const JoinPair *pair,
							   JoinMethod method, Refusal *refusal);

/*
 * Replaces the rel's paths with those that the pairs give, each by its method.  Returns the pairs
 * that still have a path, since remaking the others each time would make the search quadratic.
 */
extern List *remake_paths(PlannerInfo *root, RelOptInfo *joinrel, List *pairs);

/* Those two have core make the paths, and so call the join hook again.  These serve that call. */
extern bool is_remaking_join_paths(void);
extern void apply_forced_method(PathOptions *options);
extern void note_join_refusal(Refusal refusal);

#endif
