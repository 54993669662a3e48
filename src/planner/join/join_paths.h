/*
 * join_paths.h
 *	  Offers SaltedJoin paths.
 */
#ifndef SKEWSALT_PLANNER_JOIN_JOIN_PATHS_H
#define SKEWSALT_PLANNER_JOIN_JOIN_PATHS_H

#include "join/join_plan.h"
#include "planner/cost/offer.h"
#include "stats/hot_keys.h"

/* A join, apart from the way in which its inputs are read. */
typedef struct JoinSpec
{
	RelOptInfo *rel;
	RelOptInfo *rels[NSIDES];
	PathTarget *target;
	List *columns; /* the rel's target, before anyone projects it */
	JoinType type;
	JoinDistribution distribution;
	List *key_clauses; /* as in JoinPlan */
	List *key_infos;   /* the RestrictInfos that those came from */
	List *conditions;  /* RestrictInfo */
	List *bounds;	   /* as in JoinPlan, once it is estimated */
	Expr *search_cond; /* likewise */
	List *filters;	   /* RestrictInfo */

	KeySkew skew[NSIDES];
	double input_rows[NSIDES];
	double pairs;		 /* whose keys are equal */
	double unseen_share; /* of the pairs and rows, that core's joins do not pay for */
	bool build_is_unique;
	double rows;

	/* For one that takes the place of a nested loop.  The others are as in JoinPlan. */
	bool replaces_loop;
	Oid required_index;
	Portioning portioning;

	Var *target_tid; /* as in JoinPlan */

	bool reruns;			  /* is it priced for a block that runs many times? */
	bool is_constant[NSIDES]; /* if so, has the side the same rows each time? */
} JoinSpec;

typedef struct SaltedJoinPath
{
	CustomPath path;
	JoinSpec spec;
	bool is_partial[NSIDES];
	Merits merits;
	bool is_defended; /* see defend_join() */
	struct SaltedJoinPath *partial_twin;
} SaltedJoinPath;

/* The cheapest ways to read one input.  All but the first may be NULL. */
typedef struct InputPaths
{
	Path *complete;
	Path *parallel_safe;
	Path *partial;
} InputPaths;

extern const CustomPathMethods salted_join_path_methods;

extern void add_join_paths(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
						   RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);

/*
 * To make a path that is not added to the rel: describe the join, check that it is not refused,
 * estimate it, and create the path.
 */
extern JoinSpec describe_join(RelOptInfo *joinrel, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
							  JoinType jointype, List *restrictlist);
extern Refusal refuse_join(PlannerInfo *root, const JoinSpec *spec);
extern void estimate_join(PlannerInfo *root, JoinSpec *spec, List *declared_skew);

/* The arrays go by Side.  With no workers, each process that runs the path does so alone. */
extern SaltedJoinPath *create_join_path(PlannerInfo *root, const JoinSpec *spec,
										Path *const *inputs, const bool *is_partial, int workers);

/* The list's form of a Var or PlaceHolderVar, whichever outer joins may null it; or NULL. */
extern Node *find_same_column(const List *columns, const Node *wanted);

/* A copy of the expression with each column in that form. */
extern Node *over_columns(Node *node, List *columns);

extern bool has_salted_join(Path *path);
extern InputPaths input_paths_of(RelOptInfo *rel);
extern SaltedJoinPath *create_serial_join_path(PlannerInfo *root, const JoinSpec *spec,
											   const InputPaths *inputs);

/* Returns NULL if no worker can help.  An input with no partial path gets a single reader. */
extern SaltedJoinPath *create_partial_join_path(PlannerInfo *root, const JoinSpec *spec,
												const InputPaths *inputs, int max_workers);

/* join_conditions.c */

/* A copy of the clause with the build side on its left, or NULL if it cannot be a key. */
extern OpExpr *as_key_clause(const RestrictInfo *info, RelOptInfo *const *rels);

/* Sets the spec's bounds or its search_cond, if a condition allows.  It needs the pairs. */
extern void choose_search(PlannerInfo *root, JoinSpec *spec);

/*
 * Replaces each part of the spec's search that reads one side alone by a PlaceHolderVar, which it
 * adds to that side's list in hoisted[].  Does the same in the conditions, where that saves work.
 */
extern List *hoist_operands(PlannerInfo *root, JoinSpec *spec, List *conditions, List **hoisted);

/* join_costs.c */

extern double count_tried_pairs(const JoinSpec *spec);

/* For an execution after the first. */
extern Cost rescan_cost(const JoinSpec *spec);

/* Sets the rows too. */
extern Cost least_join_cost(const JoinSpec *spec, Path *const *inputs);
extern void cost_salted_join(PlannerInfo *root, SaltedJoinPath *path);

/* join_vetoes.c.  Why core is faster than its cost says, or RULE_COST. */
extern Rule find_join_veto(const JoinSpec *spec);

/* Whether a loop over that side would read only the partitions within each outer row's bounds. */
extern bool bounds_prune(const JoinSpec *spec, Side inner);

static inline Cost
input_cost(const JoinSpec *spec, Side side)
{
	return spec->rels[side]->cheapest_total_path->total_cost;
}

static inline bool
hashes_alternatives(const JoinSpec *spec)
{
	return spec->search_cond != NULL && IsA(spec->search_cond, BoolExpr);
}

#endif
