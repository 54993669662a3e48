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

	/* Hears of each interval that ends where it cannot pause.  Returns true to stop it for good. */
	bool (*should_stop)(Way *way);
	void *owner;
	Cost interval;
	Cost size; /* that all its rows should cost, apart from their buffers */

	Cost spent; /* as of the latest interval */
	Cost spent_on_rows;
	Cost until_check;
	Cost allowance; /* it pauses as soon as it can once it has spent this */
	bool counts_buffers;
	WorkMeter meter;
	bool is_stopped;
	bool is_paused; /* it is stopped, but can resume */
	List *places;	/* Place: the nodes that a pause affects */

	int64 rows;		  /* that it has found, as counted by the owner */
	int64 rows_seen;  /* by the latest projection */
	Cost last_row_at; /* what it had spent when they last grew */

	Cost least_cost;	/* expected of its sequential scans, and of what cannot be stopped */
	bool can_stop;		/* somewhere */
	bool has_lookup;	/* a SaltedLookup, which is fast once it has run enough */
	bool repeats_order; /* after a restart, ties included */

	/* Of the node that is being set up. */
	Cost consumer_cost; /* to sort, group or store each of its rows */
	bool can_pause;
};

/*
 * The caller has set the first five fields.  One that would pause the way also sets can_pause, and
 * if it fills a Sort of the way itself, names that.
 */
extern void way_init(Way *way, PlanState *filled_sort);

/* What it has yet to spend, going by its size and by how fast it finds the wanted rows. */
extern Cost way_work_left(Way *way, double wanted);

/* Starts again, keeping nothing: what a stopped plan has stored is incomplete. */
extern void way_restart(Way *way);
extern void way_resume(Way *way);
extern void way_forget_work(Way *way);

/* NULL at the end, and if it has been stopped. */
static inline TupleTableSlot *
way_next_row(Way *way)
{
	TupleTableSlot *slot;

	if (way->counts_buffers)
		work_meter_start(&way->meter);
	slot = ExecProcNode(way->top);
	if (way->counts_buffers)
		work_meter_stop(&way->meter);
	return way->is_stopped || TupIsNull(slot) ? NULL : slot;
}

#define NO_BOUND (-1)

/* Those two expressions, zeroed at first.  A constant is never compiled. */
typedef struct RowBound
{
	ExprState *terms[2];
	Oid user; /* who started the plan */
} RowBound;

/* How many rows the LIMIT and OFFSET now ask for.  The Limit above has refused a negative term. */
extern int64 current_bound(RowBound *bound, CustomScanState *node);

#endif
