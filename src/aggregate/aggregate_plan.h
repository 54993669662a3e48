/*
 * aggregate_plan.h
 *	  What the planner tells a SaltedAggregate node.
 *
 * The node's scan tuple is its child's columns, then one for each GROUPING() call, then one for
 * each aggregate.
 */
#ifndef SKEWSALT_AGGREGATE_AGGREGATE_PLAN_H
#define SKEWSALT_AGGREGATE_AGGREGATE_PLAN_H

#include "nodes/extensible.h"

/* The first ORDER BY key of a query that takes only its first rows. */
typedef struct TopBound
{
	int rows;	/* zero if there is no such bound */
	int column; /* of the scan tuple, from zero */
	Oid sort_operator;
	bool nulls_first;
} TopBound;

/* Which way through the node an aggregate takes. */
typedef enum Route
{
	ROUTE_COMBINE,	  /* partial states, combined by the group's owner */
	ROUTE_FIRST,	  /* the same, for an ordered array of which only the first element is read */
	ROUTE_DISTINCT,	  /* the same, over deduplicated arguments */
	ROUTE_MODE,		  /* the same, over deduplicated arguments and their counts */
	ROUTE_PERCENTILE, /* deduplicated and counted, then selected by rank */
	ROUTE_SORTED,	  /* the group's owner runs core's aggregation over all its rows */
} Route;

typedef struct AggregatePlan
{
	List *keys;
	List *key_operators;
	List *aggregates; /* Aggref */
	List *routes;	  /* the Route of each */
	List *weights;	  /* NIL, or for each the rows that an input row stands for; NULL for one */

	/* With grouping sets: each set's positions in keys, and each call's value in each set. */
	List *sets;
	List *grouping_calls; /* GroupingFunc; only the planner has them */
	List *grouping_values;

	bool has_group_by;	/* there may be no keys even so, if all are constant */
	bool keeps_result;	/* from one scan to the next */
	bool takes_filters; /* which rule out keeping its result */
	int participants;
	int groups; /* estimated */
	TopBound top;
	List *skew; /* from pack_skew() */
} AggregatePlan;

extern const CustomScanMethods salted_aggregate_scan_methods;

extern List *keys_of_set(const AggregatePlan *plan, List *set);
extern List *aggregate_scan_tlist(const AggregatePlan *plan, const Plan *child);

/*
 * The scan must have its child.  Loading gives expressions that refer to the scan tuple, and makes
 * each aggregate's aggno its column there.
 */
extern void store_aggregate_plan(const AggregatePlan *plan, CustomScan *scan);
extern AggregatePlan load_aggregate_plan(const CustomScan *scan);

/* routes.c.  Core shows an aggregate an ordered input's order: whole, or in each participant. */
extern Route aggregate_route(const Aggref *aggregate, bool has_ordered_input, bool partial);
extern bool can_combine_strings(const Aggref *aggregate);

/* What it makes of a row that stands for several.  If neither holds, it multiplies. */
extern bool ignores_weight(const Aggref *aggregate, Route route);
extern bool repeats_weighted_rows(const Aggref *aggregate, Route route);

#endif
