/*
 * aggregate_plan.h
 *	  What the planner tells a SaltedAggregate node.
 *
 * The node's scan tuple is its child's columns, then one column for each aggregate.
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

typedef struct AggregatePlan
{
	List *keys;
	List *key_operators;
	List *aggregates; /* Aggref */
	Expr *weight;	  /* the number of rows that an input row stands for; NULL for one */

	bool has_group_by; /* there may be no keys even so, if all are constant */
	bool keeps_order;  /* aggregates must see a group's rows in the input's order */
	int participants;
	int groups; /* estimated */
	TopBound top;
	List *skew; /* from pack_skew() */
} AggregatePlan;

extern const CustomScanMethods salted_aggregate_scan_methods;

extern List *aggregate_scan_tlist(const AggregatePlan *plan, const Plan *child);

/* The scan must have its child.  Loading gives expressions that refer to the scan tuple. */
extern void store_aggregate_plan(const AggregatePlan *plan, CustomScan *scan);
extern AggregatePlan load_aggregate_plan(const CustomScan *scan);

#endif
