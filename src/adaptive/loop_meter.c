/*
 * loop_meter.c
 *	  Measures what a nested loop spends on each outer row, in the planner's units.
 *
 * It counts buffers and rows instead of reading a clock, so that a query changes its method at the
 * same row however busy the machine is.  Rows that a scan fetches and then filters out count too:
 * they are where the time goes when the index covers only a part of the key.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "executor/instrument.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"

#include "adaptive/loop_meter.h"

/* Measured against a Seq Scan of cached pages, which is most of what the hash join costs. */
#define RESCAN_COST (10 * cpu_tuple_cost)
#define BUFFER_HIT_COST (22 * cpu_tuple_cost)
#define BUFFER_READ_COST seq_page_cost
#define FETCHED_ROW_COST (2 * cpu_tuple_cost)
#define LISTED_ENTRY_COST cpu_tuple_cost

/* A row that costs more than this many times the cheapest has met a hot key. */
#define PEAK_FACTOR 4

typedef struct WatchedScan
{
	PlanState *node;
	double counted_rows;
} WatchedScan;

/* Core counts a node's rows if it has an Instrumentation, which normally only EXPLAIN gives it. */
static WatchedScan *
watch_scan(PlanState *node)
{
	WatchedScan *scan = palloc0(sizeof(WatchedScan));

	if (node->instrument == NULL)
		node->instrument = InstrAlloc(1, INSTRUMENT_ROWS, false);
	scan->node = node;
	return scan;
}

/* The rows that the scan has fetched since the last call. */
static double
count_new_rows(WatchedScan *scan)
{
	const Instrumentation *counts = scan->node->instrument;
	double before = scan->counted_rows;

	scan->counted_rows =
		counts->ntuples + counts->tuplecount + counts->nfiltered1 + counts->nfiltered2;
	return scan->counted_rows - before;
}

static bool
watch_scans(PlanState *node, void *argument)
{
	LoopMeter *meter = argument;

	switch (nodeTag(node))
	{
		case T_SeqScanState:
		case T_IndexScanState:
		case T_IndexOnlyScanState:
		case T_BitmapHeapScanState:
		case T_MaterialState:
			meter->scans = lappend(meter->scans, watch_scan(node));
			return false;
		case T_GatherState:
		case T_GatherMergeState:
		case T_CustomScanState:
			/* Their children's rows are counted elsewhere, or late.  The buffers must do. */
			return false;
		default:
			return planstate_tree_walker(node, watch_scans, meter);
	}
}

void
loop_meter_init(LoopMeter *meter, PlanState *loop)
{
	*meter = (LoopMeter){0};
	watch_scans(innerPlanState(castNode(NestLoopState, loop)), meter);
}

void
loop_meter_reset(LoopMeter *meter)
{
	ListCell *cell;

	*meter = (LoopMeter){.scans = meter->scans};
	foreach(cell, meter->scans)
		count_new_rows(lfirst(cell));
}

static Cost
read_buffer_counters(void)
{
	const BufferUsage *buffers = &pgBufferUsage;

	return (double) (buffers->shared_blks_hit + buffers->local_blks_hit) * BUFFER_HIT_COST +
		   (double) (buffers->shared_blks_read + buffers->local_blks_read) * BUFFER_READ_COST;
}

/*
 * A btree lists all of a leaf page's matches, which are many for a hot key, to return the first.
 * A scan that ran to its end has no list.
 */
static int
entries_listed(PlanState *node)
{
	IndexScanDesc scan = NULL;
	BTScanPos list;

	if (IsA(node, IndexScanState))
		scan = ((IndexScanState *) node)->iss_ScanDesc;
	else if (IsA(node, IndexOnlyScanState))
		scan = ((IndexOnlyScanState *) node)->ioss_ScanDesc;
	if (scan == NULL || scan->indexRelation->rd_rel->relam != BTREE_AM_OID)
		return 0;

	list = &((BTScanOpaque) scan->opaque)->currPos;
	return BTScanPosIsValid(*list) ? list->lastItem - list->firstItem : 0;
}

void
loop_meter_resume(LoopMeter *meter)
{
	meter->reading = read_buffer_counters();
}

void
loop_meter_pause(LoopMeter *meter)
{
	meter->row_cost += read_buffer_counters() - meter->reading;
}

void
loop_meter_begin_row(LoopMeter *meter)
{
	meter->in_row = true;
	meter->row_cost = RESCAN_COST;
	loop_meter_resume(meter);
}

void
loop_meter_end_row(LoopMeter *meter)
{
	ListCell *cell;

	if (!meter->in_row)
		return;

	loop_meter_pause(meter);
	foreach(cell, meter->scans)
	{
		WatchedScan *scan = lfirst(cell);
		double rows;

		/* One that has yet to see its new parameters, such as a pruned partition's, has not run. */
		if (scan->node->chgParam != NULL)
			continue;

		/* One that fetched nothing may still have an earlier row's list. */
		rows = count_new_rows(scan);
		if (rows > 0)
			meter->row_cost +=
				rows * FETCHED_ROW_COST + entries_listed(scan->node) * LISTED_ENTRY_COST;
	}
	if (meter->nrows == 0 || meter->row_cost < meter->cheapest_row)
		meter->cheapest_row = meter->row_cost;
	meter->in_row = false;
	meter->nrows++;
	meter->spent += meter->row_cost;
	meter->spent_without_peaks =
		Min(meter->spent_without_peaks + Min(meter->row_cost, PEAK_FACTOR * meter->cheapest_row),
			PEAK_FACTOR * meter->cheapest_row * (double) meter->nrows);
}
