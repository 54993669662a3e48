/*
 * join_targets.h
 *	  The relations that join hints name, and why a hint on one of them came to nothing.
 */
#ifndef SKEWSALT_HINTS_JOIN_TARGETS_H
#define SKEWSALT_HINTS_JOIN_TARGETS_H

#include "hints/statement_hints.h"
#include "planner/context/refusals.h"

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

static inline bool
is_target_rel(const Target *target, const RelOptInfo *rel)
{
	return bms_equal(target->rel->relids, parent_relids(rel));
}

/* The block's targets, strongest first.  The order is the same for each of its join searches. */
extern List *list_join_targets(PlannerInfo *root);

/* The cause for the warning, when the join search is over and the hint was not followed. */
extern const char *describe_failure(const Target *target);

#endif
