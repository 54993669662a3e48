/*
 * subquery_plan.h
 *	  The plan of a SaltedSubquery.
 */
#ifndef SKEWSALT_SUBQUERY_SUBQUERY_PLAN_H
#define SKEWSALT_SUBQUERY_SUBQUERY_PLAN_H

#include "runtime/plan_fields.h"

/* What the reader of a subquery does with its rows. */
typedef enum RowUse
{
	USE_EACH_ROW,  /* every row counts, once */
	USE_FIRST_ROW, /* there is no second row, or it is never asked for */
	USE_ANY_ROW,   /* ANY or ALL, which may stop early and do not mind a row coming twice */
} RowUse;

/* A key whose miss is expected to be dear. */
typedef struct HotMiss
{
	uint32 hash;
	Cost cost;
} HotMiss;

/*
 * How a scalar aggregate subquery is answered from its groups.  A group's row has its keys and then
 * its aggregates, and Vars refer to those.
 */
typedef struct GroupsPlan
{
	List *row_key;	  /* key parts over a group's keys */
	List *sought_key; /* key parts over the parameters */
	List *matches;	  /* the equalities between the two */
	List *empty_row;  /* Consts: the row for a key that has no group */
	List *having;
	List *outputs;	  /* TargetEntry */
	bool awaits_ctes; /* one can fail, so core's plan must first have read each to its end */

	/* Estimates. */
	Cost all_groups_cost;
	Cost first_miss_cost;
	int nhot;
	HotMiss *hot;

	int forced_misses; /* if not zero, the number of misses decides and not their cost */
} GroupsPlan;

/* The outer plan is core's for the subquery.  The inner plan, if any, computes all its groups. */
typedef struct SubqueryPlan
{
	List *keys; /* Param */
	RowUse use;
	double expected_keys; /* zero if unknown */
	GroupsPlan groups;
} SubqueryPlan;

extern const CustomScanMethods salted_subquery_scan_methods;

static inline void
store_subquery_plan(const SubqueryPlan *plan, CustomScan *scan)
{
	const GroupsPlan *groups = &plan->groups;

	store_plan(scan, plan, NODE_FIELD(plan->keys), NODE_FIELD(groups->row_key),
			   NODE_FIELD(groups->sought_key), NODE_FIELD(groups->matches),
			   NODE_FIELD(groups->empty_row), NODE_FIELD(groups->having),
			   NODE_FIELD(groups->outputs), ARRAY_FIELD(groups->hot, groups->nhot));
}

#endif
