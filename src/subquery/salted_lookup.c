/*
 * salted_lookup.c
 *	  Stands in for a Seq Scan that a correlated subquery repeats for want of an index.
 *
 * 1. The scan runs as core planned it, until it has spent as much as indexing the table would.
 * 2. The table is read once more, and the place of each visible row is indexed by its key's hash.
 * 3. From then on a scan fetches only the rows with the parameters' hash, in the table's order, and
 *	  puts them through the Seq Scan's own filter and projection.
 *
 * So the rest of the subquery sees the same rows as before, whatever it does with them.  A key that
 * has much of the table still goes to the Seq Scan, which is faster for it.
 */
#include "postgres.h"

#include <math.h>

#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/plancat.h"

#include "runtime/settings_watch.h"
#include "scan/batch_node.h"
#include "scan/starting_user.h"
#include "scan/work_meter.h"
#include "subquery/proxy.h"

#define INDEXED_PAGE_COST (250 * cpu_tuple_cost)

/* Fetching a row takes about this many times as long as scanning past it. */
#define FETCH_RATIO 4

/* A row's place is its block number, followed by these bits of its offset. */
#define OFFSET_BITS 11
#define MAX_BLOCKS (1U << (KEY_INDEX_PLACE_BITS - OFFSET_BITS))

typedef enum ScanMode
{
	SCAN_NEW,
	SCAN_SEQUENTIAL,
	SCAN_INDEXED,
	SCAN_EMPTY,
} ScanMode;

typedef struct SaltedLookup
{
	Proxy base;
	LookupPlan plan;
	ScanState *scan;
	Oid user; /* who started the plan */

	ScanMode mode;
	WorkMeter meter;
	Cost indexing_cost; /* expected */

	bool index_reads_settings;
	bool index_is_stale;
	SettingsWatch settings;
} SaltedLookup;

static void
set_places(Proxy *node, const Batch *batch, IndexEntries *entries)
{
	foreach_selected(row, &entries->rows)
	{
		ItemPointer tid =
			(ItemPointer) DatumGetPointer(batch->columns[batch->ncolumns - 1].values[row]);

		entries->places[row] = (uint64) ItemPointerGetBlockNumber(tid) << OFFSET_BITS |
							   ItemPointerGetOffsetNumber(tid);
	}
}

/* The index is made from a second scan, with no filter, of each row's key and ctid. */
static void
open_table(Proxy *node)
{
	MemoryContext caller = MemoryContextSwitchTo(node->css.ss.ps.state->es_query_cxt);
	Oid reader = switch_user(((SaltedLookup *) node)->user);
	SeqScan *scan = makeNode(SeqScan);
	List *columns = NIL;
	List *keys = NIL;

	scan->scan.scanrelid = ((Scan *) outerPlan(node->css.ss.ps.plan))->scanrelid;
	foreach_ptr(Expr, value, node->row_values)
	{
		columns = append_column(columns, value);
		keys = lappend(keys, makeVarFromTargetEntry(INDEX_VAR, llast(columns)));
	}
	scan->scan.plan.targetlist =
		append_column(columns, makeVar((int) scan->scan.scanrelid, SelfItemPointerAttributeNumber,
									   TIDOID, -1, InvalidOid, 0));
	proxy_open_input(node, &scan->scan.plan, keys, 0);
	switch_user(reader);
	MemoryContextSwitchTo(caller);
}

static void
begin_lookup(CustomScanState *state, EState *estate, int eflags)
{
	SaltedLookup *node = (SaltedLookup *) state;

	node->plan = load_plan(LookupPlan, state->ss.ps.plan);
	outerPlanState(node) = ExecInitNode(outerPlan(state->ss.ps.plan), estate, eflags);
	proxy_begin(&node->base, node->plan.matches);
	node->user = GetUserId();
	node->base.open_input = open_table;
	node->base.arrange = set_places;
	node->scan = &castNode(SeqScanState, outerPlanState(node))->ss;
	work_meter_init(&node->meter, &node->scan->ps);
	node->index_reads_settings = contain_mutable_functions((Node *) node->base.row_values);
}

static bool
should_build_index(SaltedLookup *node)
{
	Relation table = node->scan->ss_currentRelation;

	if (node->base.scans == 1)
	{
		BlockNumber blocks;
		double rows;

		estimate_rel_size(table, NULL, &blocks, &rows, &(double){0});
		if (table->rd_tableam != GetHeapamTableAmRoutine() || blocks >= MAX_BLOCKS ||
			!may_add_files(rows * sizeof(uint64)))
			node->indexing_cost = INFINITY;
		else if (!node->plan.forced)
			node->indexing_cost = blocks * INDEXED_PAGE_COST;
	}
	return node->base.scans > 0 && node->base.spent >= node->indexing_cost;
}

static ScanMode
choose_mode(SaltedLookup *node)
{
	if (node->base.index == NULL && !obtain_index(&node->base, should_build_index(node)))
		return SCAN_SEQUENTIAL;
	if (node->index_reads_settings && settings_changed(&node->settings))
		node->index_is_stale = true;
	if (node->index_is_stale)
		return SCAN_SEQUENTIAL;
	if (!seek_key(&node->base))
		return SCAN_EMPTY;
	return key_index_is_common(node->base.index, FETCH_RATIO) ? SCAN_SEQUENTIAL : SCAN_INDEXED;
}

static TupleTableSlot *
scan_next_row(SaltedLookup *node, bool is_first)
{
	PlanState *scan = &node->scan->ps;
	TupleTableSlot *slot;

	work_meter_start(&node->meter);
	slot = is_first ? proxy_first_row(scan) : ExecProcNode(scan);
	work_meter_stop(&node->meter);
	if (node->base.index == NULL)
		spend_without_index(&node->base, work_meter_take(&node->meter));
	return slot;
}

static TupleTableSlot *
fetch_next_row(SaltedLookup *node)
{
	PlanState *scan = &node->scan->ps;
	TupleTableSlot *row = node->scan->ss_ScanTupleSlot;
	uint64 place;

	scan->ps_ExprContext->ecxt_scantuple = row;
	while (key_index_next_place(node->base.index, &place))
	{
		ItemPointerData tid;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(scan->ps_ExprContext);
		ItemPointerSet(&tid, (BlockNumber) (place >> OFFSET_BITS),
					   (OffsetNumber) (place & ((1 << OFFSET_BITS) - 1)));
		if (table_tuple_fetch_row_version(node->scan->ss_currentRelation, &tid,
										  scan->state->es_snapshot, row) &&
			ExecQual(scan->qual, scan->ps_ExprContext))
			return scan->ps_ProjInfo ? ExecProject(scan->ps_ProjInfo) : row;
	}
	return NULL;
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	SaltedLookup *node = (SaltedLookup *) state;
	PlanState *scan = &node->scan->ps;

	if (node->mode == SCAN_NEW)
	{
		/* Subqueries in the key and the filter learn of changed parameters only by a rescan. */
		if (scan->subPlan != NIL || scan->initPlan != NIL)
			ExecReScan(scan);

		node->mode = choose_mode(node);
		if (node->mode == SCAN_SEQUENTIAL)
		{
			node->base.scans++;
			return scan_next_row(node, true);
		}
		node->base.lookups++;
	}
	if (node->mode == SCAN_SEQUENTIAL)
		return scan_next_row(node, false);
	return node->mode == SCAN_INDEXED ? fetch_next_row(node) : NULL;
}

/* The index depends on no parameter, so it lasts. */
static void
rescan_lookup(CustomScanState *state)
{
	((SaltedLookup *) state)->mode = SCAN_NEW;
}

static void
explain_lookup(CustomScanState *state, List *ancestors, ExplainState *es)
{
	Proxy *node = (Proxy *) state;

	proxy_explain_list(node, "Lookup Key", node->row_values, ancestors, es);
	explain_lookups(state, ancestors, es);
}

static Node *
create_state(CustomScan *scan)
{
	return create_indexing_state(scan, sizeof(SaltedLookup),
								 (CustomExecMethods){.BeginCustomScan = begin_lookup,
													 .ExecCustomScan = next_row,
													 .ReScanCustomScan = rescan_lookup,
													 .ExplainCustomScan = explain_lookup});
}

const CustomScanMethods salted_lookup_scan_methods = {"SaltedLookup", create_state};
