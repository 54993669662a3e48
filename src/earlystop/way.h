/*
 * way.h
 *	  A plan of core's that can be stopped between any two rows that it reads.
 */
#ifndef SKEWSALT_EARLYSTOP_WAY_H
#define SKEWSALT_EARLYSTOP_WAY_H

#include "executor/executor.h"

#include "scan/work_meter.h"

typedef struct Way Way;

struct Way
{
	PlanState *top;

	/* Hears of each interval of work, from deep within the plan.  Returns true to stop it. */
	bool (*should_stop)(Way *way);
	void *owner;
	Cost interval;

	Cost spent; /* as of the latest interval */
	Cost until_check;
	bool counts_buffers;
	WorkMeter meter;
	bool is_stopped;
	List *places; /* Place: where its loops and Appends were when it was stopped */

	Cost consumer_cost; /* while it is set up: what a Sort or a grouping spends on each row */
	Cost least_cost;	/* expected of its sequential scans, and of what cannot be stopped */
	bool can_stop;		/* somewhere */
	bool can_resume;	/* otherwise a stop is final, and it must be restarted */
	bool repeats_order; /* after a restart, ties included */
};

/*
 * The caller has set the first four fields.  One that would resume the way also sets can_resume,
 * and if it fills a Sort of the way itself, names that.
 */
extern void way_init(Way *way, PlanState *filled_sort);

/* Starts again, keeping nothing: what a stopped plan has stored is incomplete. */
extern void way_restart(Way *way);
extern void way_resume(Way *way);

/* The next row of one of its nodes.  NULL at the end, and if it has been stopped. */
static inline TupleTableSlot *
way_next_row(Way *way, PlanState *node)
{
	TupleTableSlot *slot;

	if (way->counts_buffers)
		work_meter_start(&way->meter);
	slot = ExecProcNode(node);
	if (way->counts_buffers)
		work_meter_stop(&way->meter);
	return way->is_stopped || TupIsNull(slot) ? NULL : slot;
}

#define NO_BOUND (-1)

/* Those two expressions, zeroed at first.  A constant is never compiled. */
typedef struct RowBound
{
	ExprState *terms[2];
} RowBound;

/* How many rows the node's LIMIT and OFFSET now ask for.  The Limit above has refused a negative
 * term. */
extern int64 current_bound(RowBound *bound, CustomScanState *node);

#endif
