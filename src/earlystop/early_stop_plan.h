/*
 * early_stop_plan.h
 *	  The plans of SaltedEarlyStop and SaltedFeed.
 *
 * The custom_exprs of both are the LIMIT and the OFFSET of their query block.
 */
#ifndef SKEWSALT_EARLYSTOP_EARLY_STOP_PLAN_H
#define SKEWSALT_EARLYSTOP_EARLY_STOP_PLAN_H

#include "nodes/extensible.h"

#include "scan/work_meter.h"

/* An index and its table together take about twice as long over a row as the table alone. */
#define INDEXED_ROW_COST (2 * FETCHED_ROW_COST)

/* To sort, group or store a row takes as long again. */
#define CONSUMED_ROW_COST INDEXED_ROW_COST

/* Its two children give the same rows in the same order, apart from ties. */
typedef struct EarlyStopPlan
{
	int64 limit;		/* if not zero, the node stands in for a Limit of so many rows */
	bool may_want_more; /* than the LIMIT: the rows that tie, or those that cannot be locked */
	bool has_no_ties;	/* its rows are groups, and both ways order them by all their keys */
	bool refuses_ties;	/* another of them might make an expression fail */
	bool locks_rows;
	bool awaits_init_plans; /* they may fail, so the second way must not be the one to run them */
	bool first_sorts;		/* and so must be told how many rows are wanted */
	bool first_walks;
	bool second_is_cores; /* core would have chosen it, but for our estimates or our rewrite */

	/* What each way's rows should cost in all, and what the first may spend before it is late. */
	Cost sizes[2];
	Cost startup_cost;
	Cost row_cost;

	int forced_rows; /* if not zero, the ways take turns after so many, whatever they cost */
} EarlyStopPlan;

/* Its child scans a btree, which has one key's rows in the wanted order. */
typedef struct FeedPlan
{
	/* If the scan has a list of keys, the child is run for each of them by this parameter. */
	int param_id;
	Oid compare_keys; /* InvalidOid if it has no list */
} FeedPlan;

extern const CustomScanMethods salted_early_stop_scan_methods;
extern const CustomScanMethods salted_feed_scan_methods;

/* For the list of nodes. */
extern uint64 early_stop_changes(const PlanState *state);

#endif
