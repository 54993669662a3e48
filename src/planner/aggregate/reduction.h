/*
 * reduction.h
 *	  Plans the joins under a grouping again, so that their rows do not multiply.
 *
 * docs/internals/reduction.md explains the method and its terms.
 */
#ifndef SKEWSALT_PLANNER_AGGREGATE_REDUCTION_H
#define SKEWSALT_PLANNER_AGGREGATE_REDUCTION_H

#include "planner/aggregate/aggregate_paths.h"
#include "planner/context/options.h"
#include "planner/join/join_paths.h"

/* The aggregates that read the same tables, and so take the same weight. */
typedef struct Reader
{
	int number; /* its place in the list */
	Relids tables;
	List *columns; /* but for the key_columns */
	bool is_weighted;
} Reader;

/* What a grouping needs of the joined rows. */
typedef struct Needs
{
	PlannerInfo *root;
	List *coarse_keys;	 /* those of the grouping that have far fewer values than their columns */
	List *key_columns;	 /* of the other keys */
	List *value_columns; /* of which some aggregate needs more than whether they are NULL */
	List *readers;
	List *weighers; /* for each aggregate, the Reader whose weight it takes, or NULL */
	bool repeats_rows;
} Needs;

/* Two inputs that core has found can be joined. */
typedef struct JoinPair
{
	RelOptInfo *rel;
	PathTarget *target; /* the rel's, which core replaces if it is the topmost */
	RelOptInfo *inputs[NSIDES];
	JoinType type;
	List *clauses;
	bool is_unique[NSIDES]; /* no row of the other side meets two of its rows */
	PathOptions options;
	bool tries_all_rows; /* it has no key */
} JoinPair;

typedef struct RowCount
{
	double delegates; /* the rows whose count is not zero */
	double followers;
} RowCount;

/*
 * A way to make a rel's rows.  It joins two branches if it has a pair, and reduces one if it has
 * only that.  One with no input is the rel's own cheapest path.
 */
typedef struct Branch
{
	RelOptInfo *rel;
	struct Branch *inputs[NSIDES];
	JoinPair *pair;
	double
		probed_share; /* of a join: what is left of its probe side's cost once that has the keys */
	int copied_side;  /* of a join: the one whose delegates are copied for followers, or -1 */
	List *keys;		  /* of a reduction */
	bool keeps_rows;

	RowCount expected;
	RowCount feared; /* if the joins meet hotter keys than the statistics tell of */
	Cost cost;
	Cost feared_work; /* of making that many rows, here and below */
} Branch;

typedef struct ReducedInput
{
	InputPaths paths; /* none if no reduction is of use */
	Refusal refusal;  /* then, what was in the way of one, if anything */
	List *weights;	  /* as in AggregatePlan */
	Cost insurance;	  /* what it is worth to be spared the rows that are only feared */
} ReducedInput;

static inline double
all_rows(RowCount count)
{
	return count.delegates + count.followers;
}

static inline bool
is_reduction(const Branch *branch)
{
	return branch->inputs[0] != NULL && branch->pair == NULL;
}

/* reduction_needs.c */
extern Needs find_needs(PlannerInfo *root, const GroupingSpec *spec);

/* Whether the rel has all of the reader's columns. */
extern bool serves_reader(const RelOptInfo *rel, const Reader *reader);
extern bool has_columns(const RelOptInfo *rel, List *columns);

/* Those that some join above the rel reads. */
extern List *joining_columns(PlannerInfo *root, const RelOptInfo *rel);

/* The columns and coarse keys that decide a row's partners and groups. */
extern List *deciding_columns(const Needs *needs, const RelOptInfo *rel);

/* What else the aggregates can tell the rel's rows apart by. */
extern List *aggregated_values(const Needs *needs, const RelOptInfo *rel, List *deciding);

/* reduction_search.c */
extern void note_join_pair(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
						   RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);

/* The join that multiplies rows most in the rel's cheapest path, or NULL if none does. */
extern RelOptInfo *find_multiplying_join(RelOptInfo *top_rel);

/* False if at most one of the block's tables is joined by no unique column. */
extern bool rows_may_multiply(PlannerInfo *root);

/* Sets the insurance, or returns NULL and sets the refusal. */
extern Branch *find_best_branch(const Needs *needs, RelOptInfo *top_rel, ReducedInput *outcome);
extern JoinSpec describe_pair(const JoinPair *pair);
extern Cost reduction_work(const Branch *reduction, double rows);

/* reduction_paths.c */
extern ReducedInput reduce_joins(PlannerInfo *root, const GroupingSpec *spec, RelOptInfo *joinrel,
								 int max_workers);

#endif
