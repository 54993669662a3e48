/*
 * work_meter.h
 *	  Counts what a part of a plan spends, in the planner's units.
 *
 * This is the currency of every decision to change method.  It counts buffers and rows instead of
 * reading a clock, so that a query changes at the same row however busy the machine is.
 */
#ifndef SKEWSALT_SCAN_WORK_METER_H
#define SKEWSALT_SCAN_WORK_METER_H

#include "nodes/execnodes.h"
#include "optimizer/optimizer.h"

/* Measured against a Seq Scan of cached pages.  The caller adds the first for each rescan. */
#define RESCAN_COST (10 * cpu_tuple_cost)
#define FETCHED_ROW_COST (2 * cpu_tuple_cost)

typedef struct WorkMeter
{
	List *scans;  /* WatchedScan */
	Cost buffers; /* not yet taken */
	Cost reading; /* of the buffer counters, at the last start */
} WorkMeter;

/* Call this before the subtree first runs.  What workers under a Gather spend is not all seen. */
extern void work_meter_init(WorkMeter *meter, PlanState *subtree);

/* These bracket each stretch in which the subtree runs, and are cheap enough for every row. */
extern void work_meter_start(WorkMeter *meter);
extern void work_meter_stop(WorkMeter *meter);

/* What the subtree has spent since this was last asked.  Ask before its parameters change. */
extern Cost work_meter_take(WorkMeter *meter);

#endif
