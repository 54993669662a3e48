/*
 * loop_meter.h
 *	  Sums up what a nested loop spends on its outer rows.
 */
#ifndef SKEWSALT_ADAPTIVE_LOOP_METER_H
#define SKEWSALT_ADAPTIVE_LOOP_METER_H

#include "scan/work_meter.h"

typedef struct LoopMeter
{
	WorkMeter work; /* of the inner side; stop it while other nodes run in the middle of a row */
	bool in_row;

	uint64 nrows; /* outer rows that are done */
	Cost spent;
	Cost spent_without_peaks; /* as if no row had cost much more than the cheapest */
	Cost cheapest_row;
} LoopMeter;

extern void loop_meter_reset(LoopMeter *meter);

/* These bracket the work for one outer row.  Ending a row that was not begun does nothing. */
extern void loop_meter_begin_row(LoopMeter *meter);
extern void loop_meter_end_row(LoopMeter *meter);

#endif
