/*
 * recheck.h
 *	  What a SaltedJoin does when another transaction has changed a row that the statement is to.
 */
#ifndef SKEWSALT_JOIN_RECHECK_H
#define SKEWSALT_JOIN_RECHECK_H

#include "batch/batch.h"
#include "join/join_plan.h"

/* The target rows whose recheck failed, in a join that gave only one pair for each. */
typedef struct Retries
{
	TupleTableSlot *last_pair;
	int tid_column;
	Bitmapset *tid_hashes; /* a row that is retried needlessly is only passed over */
} Retries;

/* If core is starting the node for rechecks, turns it into a join of core's and returns true. */
extern bool begin_recheck(CustomScanState *state, EState *estate, int eflags);

/* Returns NULL unless the plan has a target_tid. */
extern Retries *retries_create(CustomScanState *state, const JoinPlan *plan);
extern void select_retried_rows(const Retries *retries, const Batch *probe_rows, Selection *rows);

#endif
