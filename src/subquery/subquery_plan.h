/*
 * subquery_plan.h
 *	  The plans of SaltedSubquery, SaltedLookup and SaltedMembership.
 *
 * Each has a list of matches: equalities of which one side reads a row, and the other parameters.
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

/* How a subquery is answered from the rows of its groups, which the Vars here refer to. */
typedef struct GroupsPlan
{
	List *matches;
	Expr *doubt;   /* if it is true for any of a key's rows, core's plan must answer; may be NULL */
	Expr *having;  /* may be NULL */
	List *outputs; /* TargetEntry */
	int order;	   /* the bigint column by which a key's rows are ordered, or zero if it has one */
} GroupsPlan;

/* The outer plan is core's for the subquery.  The inner plan, if any, computes all its groups. */
typedef struct SubqueryPlan
{
	List *keys; /* Param */
	RowUse use;

	GroupsPlan groups;
	Cost all_groups_cost;
	Cost first_miss_cost;
	Expr *is_hot; /* true for a key whose one miss may cost as much as the groups; may be NULL */
	bool awaits_ctes; /* one can fail, so core's plan must first have read each to its end */
	bool forced;	  /* the number of misses decides, and not their cost */
} SubqueryPlan;

/* The outer plan is a Seq Scan, whose filter has the matches. */
typedef struct LookupPlan
{
	List *matches;
	bool forced;
} LookupPlan;

/* The outer plan is the subquery of an IN, NOT IN or <> ALL, whose caller passes its values. */
typedef struct MembershipPlan
{
	List *matches;
	bool forced;

	/*
	 * A parameter that the node sets once it has a row.  Until then the caller passes NULLs, since
	 * core does not evaluate the values for an empty subquery, and they could fail.
	 */
	int has_rows_id;
} MembershipPlan;

extern const CustomScanMethods salted_subquery_scan_methods;
extern const CustomScanMethods salted_lookup_scan_methods;
extern const CustomScanMethods salted_membership_scan_methods;

/* For the list of nodes: how many indexes one of the three has had. */
extern uint64 count_indexes(const PlanState *state);

#endif
