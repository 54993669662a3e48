/*
 * verdict.h
 *	  What the planner decided about one join or grouping, and why.
 */
#ifndef SKEWSALT_PLANNER_VERDICT_H
#define SKEWSALT_PLANNER_VERDICT_H

#include "nodes/pathnodes.h"

/* Why no salted path was offered. */
typedef enum Refusal
{
	REFUSAL_NONE,			  /* offered: cost decides */
	REFUSAL_DISABLED,		  /* skewsalt.enabled is off */
	REFUSAL_HINT,			  /* PathOptions.forbidden */
	REFUSAL_SMALL_INPUT,	  /* too few rows to repay the set-up */
	REFUSAL_RERUN,			  /* correlated or recursive, so core reuses its tables */
	REFUSAL_ROW_LOCKS,		  /* FOR UPDATE and the like, UPDATE, DELETE, MERGE */
	REFUSAL_VOLATILE,		  /* a volatile key, condition, argument or output */
	REFUSAL_RECORD_COLUMN,	  /* an input column of an anonymous record type */
	REFUSAL_UNHASHABLE_KEY,	  /* a grouping key, or every join condition, cannot be hashed */
	REFUSAL_LATERAL,		  /* a join input refers to another relation */
	REFUSAL_JOIN_TYPE,		  /* a semijoin that core runs by making one side unique */
	REFUSAL_CONSTANT_QUAL,	  /* a join condition that refers to no column */
	REFUSAL_GROUPING_SETS,	  /* GROUPING SETS, ROLLUP, CUBE or GROUPING() */
	REFUSAL_DISTINCT_ON,	  /* DISTINCT ON */
	REFUSAL_WINDOW_INPUT,	  /* DISTINCT over window functions */
	REFUSAL_UNSAFE_AGGREGATE, /* an aggregate marked PARALLEL UNSAFE */
	REFUSAL_DIRECT_SUBQUERY,  /* a subquery in an ordered-set aggregate's direct argument */
} Refusal;

/* Why the offered paths use no workers. */
typedef enum SerialCause
{
	SERIAL_NONE,		 /* a parallel path was offered */
	SERIAL_NO_WORKERS,	 /* PathOptions.max_workers is zero */
	SERIAL_UNSAFE,		 /* the statement or an expression is not parallel safe */
	SERIAL_SERIAL_INPUT, /* the input cannot be read in parallel */
} SerialCause;

typedef enum Operation
{
	OPERATION_AGGREGATE,
	OPERATION_DISTINCT,
	OPERATION_JOIN,
} Operation;

/* A join gets one verdict for each pair of inputs and each direction that core tries. */
typedef struct Verdict
{
	Operation operation;
	PlannerInfo *root;
	RelOptInfo *rel;	   /* the join rel or upper rel */
	RelOptInfo *outer_rel; /* the probe side, or the grouping's input */
	RelOptInfo *inner_rel; /* the build side, or NULL */
	List *outer_keys;	   /* key expressions, where there are any */
	List *inner_keys;
	Refusal refusal;
	SerialCause serial_cause;
} Verdict;

/* Sees every verdict while it is set, with skewsalt.enabled off too. */
typedef void (*VerdictHook)(const Verdict *verdict);

extern VerdictHook verdict_hook;

#endif
