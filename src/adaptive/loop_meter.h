/*
 * loop_meter.h
 *	  Measures what a nested loop spends on each outer row, in the planner's units.
 */
#ifndef SKEWSALT_ADAPTIVE_LOOP_METER_H
#define SKEWSALT_ADAPTIVE_LOOP_METER_H

#include "nodes/execnodes.h"

typedef struct LoopMeter
{
	List *scans; /* WatchedScan */

	uint64 nrows; /* outer rows that are done */
	Cost spent;
	Cost spent_without_peaks; /* as if no row had cost much more than the cheapest */
	Cost cheapest_row;

	bool in_row;
	Cost reading;  /* of the counters, when the meter was last started */
	Cost row_cost; /* of the current row so far */
} LoopMeter;

/* Call this once, before the loop first runs. */
extern void loop_meter_init(LoopMeter *meter, PlanState *loop);
extern void loop_meter_reset(LoopMeter *meter);

/* These bracket the work for one outer row.  Ending a row that was not begun does nothing. */
extern void loop_meter_begin_row(LoopMeter *meter);
extern void loop_meter_end_row(LoopMeter *meter);

/* These bracket the work of other nodes, while the loop is in the middle of a row. */
extern void loop_meter_pause(LoopMeter *meter);
extern void loop_meter_resume(LoopMeter *meter);

#endif
