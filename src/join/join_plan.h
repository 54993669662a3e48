/*
 * join_plan.h
 *	  What the planner tells a SaltedJoin node.
 *
 * The node's scan tuple is the probe side's columns, the build side's, then the computed ones.
 */
#ifndef SKEWSALT_JOIN_PLAN_H
#define SKEWSALT_JOIN_PLAN_H

#include "nodes/extensible.h"

#include "runtime/plan_fields.h"

/* Each build slice reads the probe rows again.  Past this many, another pass costs less. */
#define MAX_BUILD_SLICES 4

/* Core's outer and inner side, in the order of the node's children. */
typedef enum Side
{
	PROBE,
	BUILD,
} Side;

#define NSIDES 2
#define foreach_side(side) for (Side side = PROBE; (side) < NSIDES; (side)++)
#define other_side(side) ((side) == PROBE ? BUILD : PROBE)

/* What a join type does with the rows of one side. */
typedef struct SideRules
{
	bool preserved;	   /* a row with no match is emitted */
	bool matches_once; /* only a row's first match counts */
} SideRules;

typedef struct JoinRules
{
	const char *name; /* NULL for a type that we do not run */
	bool emits_matches;
	SideRules sides[NSIDES];
} JoinRules;

/* Storing a probe row and reading it back takes about as long as loading this many build rows. */
#define STORING_WORK 2

typedef enum JoinDistribution
{
	DISTRIBUTION_AUTO,		/* chosen at run time from the build side's size */
	DISTRIBUTION_BROADCAST, /* every participant probes all that fits of the build side */
	DISTRIBUTION_SHUFFLE,	/* both sides are partitioned */
} JoinDistribution;

typedef struct JoinSizes
{
	double build_rows;
	double build_load; /* how many times over those would fill one hash table */
	double probe_rows; /* for each participant that reads them */
	bool is_shared;	   /* several participants run the join */
	bool has_one_prober;
} JoinSizes;

/*
 * Under a broadcast, every participant loads the whole build side and stores no probe row.  That
 * pays unless loading is more work than storing, or only one participant would get probe rows.
 * The planner decides so by its estimates, and the executor once it has counted the build rows.
 */
static inline bool
should_broadcast(JoinDistribution asked, JoinSizes sizes)
{
	if (asked != DISTRIBUTION_AUTO)
		return asked == DISTRIBUTION_BROADCAST;
	if (sizes.build_load > 1)
		return false;
	return !sizes.is_shared ||
		   (!sizes.has_one_prober && sizes.build_rows <= STORING_WORK * sizes.probe_rows);
}

/* A join that takes its build side in portions reads its probe side once for each. */
typedef enum Portioning
{
	PORTIONS_NONE,
	PORTIONS_FULL,	  /* each as large as memory allows */
	PORTIONS_GROWING, /* from one row, for a parent that may stop early */
} Portioning;

typedef struct JoinPlan
{
	JoinType type;
	List *key_clauses; /* OpExpr: the build side's key, a strict equality, the probe side's key */
	List *conditions;  /* the rest of what makes two rows match */
	List *bounds;	   /* copies of the conditions that are searched by; see search.h */
	Expr *search_cond; /* in their place, what a condition implies; see fingerprints.c */
	List *filters;	   /* on the joined rows, null-extended ones included */
	List *computed;	   /* from the rows that pass the filters */

	bool is_keyless; /* the join has no equality, so its one key is a constant */
	JoinDistribution distribution;
	int participants;
	bool build_is_unique;	 /* used only to size the table */
	bool keeps_build;		 /* for later scans, so it takes no key filter */
	bool is_partial[NSIDES]; /* if not, only one participant reads that child */
	List *skew[NSIDES];		 /* from pack_skew() */

	bool looks_first; /* for a probe row, before it builds */
	bool replaces_loop;
	bool offers_keys;	/* to the scans of its probe side: see key_source.h */
	bool hides_rows;	/* as in KeySource */
	Oid required_index; /* as in KeySource */
	Portioning portioning;

	/* For a semi join that stands for an inner join: see recheck.c. */
	Var *target_tid;
	int retries_param;
} JoinPlan;

extern const CustomScanMethods salted_join_scan_methods;

extern JoinRules join_rules(JoinType type);
extern List *join_keys(List *key_clauses, Side side);

/* How many values of each build row a search keeps. */
extern int search_width(List *bounds, Expr *search_cond);

extern uint64 join_method_changes(const PlanState *node);
extern bool join_has_keyed_scan(const PlanState *node);
extern void store_join_plan(const JoinPlan *plan, CustomScan *scan);

static inline bool
stops_at_first_match(const JoinRules *rules)
{
	return rules->sides[PROBE].matches_once || rules->sides[BUILD].matches_once;
}

static inline bool
is_outer_join(const JoinRules *rules)
{
	return rules->sides[PROBE].preserved || rules->sides[BUILD].preserved;
}

/* Whether the join must remember which of this side's rows have matched. */
static inline bool
tracks_matches(const JoinRules *rules, Side side)
{
	return rules->sides[side].preserved || rules->sides[side].matches_once;
}

#endif
