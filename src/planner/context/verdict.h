/*
 * verdict.h
 *	  What the planner decided about one operation, and why.
 */
#ifndef SKEWSALT_PLANNER_CONTEXT_VERDICT_H
#define SKEWSALT_PLANNER_CONTEXT_VERDICT_H

#include "nodes/pathnodes.h"

#include "planner/context/refusals.h"

/* Why the offered paths use no workers. */
typedef enum SerialCause
{
	SERIAL_NONE,		 /* a parallel path was offered */
	SERIAL_NO_WORKERS,	 /* PathOptions.max_workers is zero */
	SERIAL_UNSAFE,		 /* the statement or an expression is not parallel safe */
	SERIAL_RERUN,		 /* workers would redo in each execution what one process keeps */
	SERIAL_SERIAL_INPUT, /* the input cannot be read in parallel */
} SerialCause;

typedef enum Operation
{
	OPERATION_NONE,
	OPERATION_AGGREGATE,
	OPERATION_DISTINCT,
	OPERATION_JOIN,
	OPERATION_WINDOW,
	OPERATION_SORT,
	OPERATION_EARLY_STOP,
	OPERATION_SET,
	OPERATION_SUBQUERY,
	OPERATION_SCAN,
	OPERATION_CTE,
} Operation;

/* What decided between our paths and core's; see offer_path(). */
typedef enum Rule
{
	RULE_COST,

	/* For ours: see Merits. */
	RULE_HOT_PRODUCT,
	RULE_STALE_INPUT,
	RULE_UNBOUNDED_INPUT,
	RULE_EARLY_STOP, /* this one is for core's */
	RULE_TIE,
	RULE_REQUIRED, /* by skewsalt.force or a hint */

	/* Vetoes. */
	RULE_PRUNED_LOOP,
	RULE_SHORT_LOOP,
	RULE_RERUNS,
	RULE_STREAMING,
} Rule;

/* A join gets one verdict for each pair of inputs and each direction that core tries. */
typedef struct Verdict
{
	Operation operation;
	PlannerInfo *root;
	RelOptInfo *rel;	   /* the join rel or upper rel */
	RelOptInfo *outer_rel; /* the probe side, or the only input */
	RelOptInfo *inner_rel; /* the build side, or NULL */
	List *outer_keys;	   /* key expressions, where there are any */
	List *inner_keys;
	Refusal refusal;
	SerialCause serial_cause;
	Cost cost;		 /* of our cheapest complete path, or 0 if none was priced */
	Cost rival_cost; /* of core's, at that time */
	Rule rule;

	/* Of a grouping: the join that multiplies its rows most, and what forbids reducing that. */
	RelOptInfo *multiplying_join;
	Refusal unreduced;
} Verdict;

/* Tells the hints and advise(), if they follow the statement. */
extern void report_verdict(const Verdict *verdict);

#endif
