/*
 * offer.h
 *	  The one way in which a salted path enters a rel.
 */
#ifndef SKEWSALT_PLANNER_COST_OFFER_H
#define SKEWSALT_PLANNER_COST_OFFER_H

#include "nodes/extensible.h"

#include "planner/context/verdict.h"

/* What speaks for a path besides its cost.  See margins.h. */
typedef struct Merits
{
	Cost work;		/* the part of the cost that is the node's own */
	Cost insurance; /* against joins that multiply more than is estimated; see reduction_search.c */
	Cost early_stop; /* for a plan of core's that may end far sooner than is estimated */
	bool has_stale_input;
	bool has_unbounded_input;
	bool avoids_hot_product;
	bool takes_ties;
} Merits;

/* What the paths for one operation share. */
typedef struct Offer
{
	Verdict *verdict; /* names the rel, and gets the outcome */
	const CustomPathMethods *methods;
	bool required; /* as in PathOptions */
	Rule veto;	   /* why core is faster than its cost says, or RULE_COST */
} Offer;

/* Like add_path(), this may free the path.  One with workers is partial.  merits may be NULL. */
extern void offer_path(const Offer *offer, Path *path, const Merits *merits);

/* Drops the rivals that a rule puts behind a path, and returns that rule or RULE_COST. */
extern Rule drop_rivals(const Offer *offer, const Path *path, const Merits *merits);

#endif
