/*
 * work_meter.c
 *	  Counts what a part of a plan spends, in the planner's units.
 *
 * Rows that a scan fetches and then filters out count too: they are where the time goes when an
 * index covers only a part of the key.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "executor/instrument.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "utils/rel.h"

#include "compat.h"
#include "scan/work_meter.h"

#define BUFFER_HIT_COST (22 * cpu_tuple_cost)
#define BUFFER_READ_COST seq_page_cost
#define LISTED_ENTRY_COST cpu_tuple_cost

/* Besides the hit.  Unlike an index's pages, those of a bitmap are in no cache of the processor. */
#define BITMAP_PAGE_COST (60 * cpu_tuple_cost)

typedef struct WatchedScan
{
	PlanState *node;
	Cost row_cost;
	double counted_rows;
	double counted_pages;
} WatchedScan;

typedef struct ScanSearch
{
	List *scans;
	bool under_custom_node;
} ScanSearch;

/* A dear function leaves no trace to count, so it is taken at its declared cost. */
static Cost
cost_of_row(const Plan *plan)
{
	List *exprs = list_concat_copy(plan->qual, plan->targetlist);
	QualCost cost = {0};

	if (!contain_subplans((Node *) exprs))
		cost_qual_eval(&cost, exprs, NULL);
	return Max(cost.per_tuple, FETCHED_ROW_COST);
}

/* Core counts a node's rows if it has an Instrumentation, which normally only EXPLAIN gives it. */
static void
watch_scan(ScanSearch *search, PlanState *node)
{
	WatchedScan *scan = palloc(sizeof(WatchedScan));

	if (node->instrument == NULL)
		node->instrument = InstrAlloc(1, INSTRUMENT_ROWS, false);
	*scan = (WatchedScan){node, cost_of_row(node->plan)};
	search->scans = lappend(search->scans, scan);
}

static bool
watch_scans(PlanState *node, void *argument)
{
	ScanSearch *search = argument;
	bool under_custom_node = search->under_custom_node;

	switch (nodeTag(node))
	{
		case T_SeqScanState:
		case T_IndexScanState:
		case T_IndexOnlyScanState:
		case T_BitmapHeapScanState:
			/* A custom node may read the table itself, and count late.  The buffers must do. */
			if (!under_custom_node)
				watch_scan(search, node);
			break;
		case T_MaterialState:
			watch_scan(search, node);
			return false;
		case T_GatherState:
		case T_GatherMergeState:
			return false;
		case T_CustomScanState:
			search->under_custom_node |=
				strcmp(((CustomScan *) node->plan)->methods->CustomName, "SaltedEarlyStop") != 0;
			break;
		case T_CteScanState:
		case T_ForeignScanState:
		case T_FunctionScanState:
		case T_NamedTuplestoreScanState:
		case T_ProjectSetState:
		case T_ResultState:
		case T_SortState:
		case T_TableFuncScanState:
		case T_ValuesScanState:
		case T_WorkTableScanState:
			/* These give rows without reading a buffer. */
			watch_scan(search, node);
			break;
		default:
			break;
	}
	planstate_tree_walker(node, watch_scans, search);
	search->under_custom_node = under_custom_node;
	return false;
}

void
work_meter_init(WorkMeter *meter, PlanState *subtree)
{
	ScanSearch search = {0};

	watch_scans(subtree, &search);
	*meter = (WorkMeter){.scans = search.scans};
}

static Cost
read_buffer_counters(void)
{
	const BufferUsage *buffers = &pgBufferUsage;

	return (double) (buffers->shared_blks_hit + buffers->local_blks_hit) * BUFFER_HIT_COST +
		   (double) (buffers->shared_blks_read + buffers->local_blks_read) * BUFFER_READ_COST;
}

void
work_meter_start(WorkMeter *meter)
{
	meter->reading = read_buffer_counters();
}

void
work_meter_stop(WorkMeter *meter)
{
	meter->buffers += read_buffer_counters() - meter->reading;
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

Cost
work_meter_take(WorkMeter *meter)
{
	Cost spent = meter->buffers;

	meter->buffers = 0;
	foreach_ptr(WatchedScan, scan, meter->scans)
	{
		const Instrumentation *counts = scan->node->instrument;
		double pages = IsA(scan->node, BitmapHeapScanState) ?
						   (double) bitmap_pages_read((BitmapHeapScanState *) scan->node) :
						   0;
		double rows;

		/* One that has yet to see its new parameters, such as a pruned partition's, has not run. */
		if (scan->node->chgParam != NULL)
			continue;

		/* One that fetched nothing may still have an earlier run's list. */
		rows = counts->ntuples + counts->tuplecount + counts->nfiltered1 + counts->nfiltered2 -
			   scan->counted_rows;
		if (rows > 0)
			spent += rows * scan->row_cost + entries_listed(scan->node) * LISTED_ENTRY_COST;
		spent += (pages - scan->counted_pages) * BITMAP_PAGE_COST;
		scan->counted_rows += rows;
		scan->counted_pages = pages;
	}
	return spent;
}
