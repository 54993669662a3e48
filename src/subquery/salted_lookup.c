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
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"

#include "compat.h"
#include "runtime/plan_fields.h"
#include "runtime/settings_watch.h"
#include "scan/work_meter.h"
#include "subquery/indexing_node.h"
#include "subquery/key_hash.h"
#include "subquery/proxy.h"
#include "subquery/salted_lookup.h"

#define INDEXED_PAGE_COST (400 * cpu_tuple_cost)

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
	IndexingNode base;
	LookupPlan plan;
	ScanState *scan;
	List *row_key;
	List *sought_key;

	ScanMode mode;
	WorkMeter meter;
	Cost indexing_cost; /* expected */

	bool index_reads_settings;
	bool index_is_stale;
	SettingsWatch settings;

	uint64 scans;
	uint64 lookups;
} SaltedLookup;

void
store_lookup_plan(const LookupPlan *plan, CustomScan *scan)
{
	store_plan(scan, plan, NODE_FIELD(plan->columns), NODE_FIELD(plan->row_key),
			   NODE_FIELD(plan->sought_key));
}

static void
index_table(IndexingNode *base)
{
	SaltedLookup *node = (SaltedLookup *) base;
	EState *estate = node->base.css.ss.ps.state;
	ExprContext *context = node->base.css.ss.ps.ps_ExprContext;
	TupleTableSlot *row = node->scan->ss_ScanTupleSlot;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	TableScanDesc scan = table_beginscan_strat(node->scan->ss_currentRelation, estate->es_snapshot,
											   0, NULL, true, false);

	context->ecxt_scantuple = row;
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		uint32 hash;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		if (hash_key(node->row_key, context, &hash))
			key_index_add_place(node->base.index, hash,
								(uint64) ItemPointerGetBlockNumber(&row->tts_tid) << OFFSET_BITS |
									ItemPointerGetOffsetNumber(&row->tts_tid));
	}
	table_endscan(scan);
	MemoryContextSwitchTo(caller);
}

static void
begin_lookup(CustomScanState *state, EState *estate, int eflags)
{
	SaltedLookup *node = (SaltedLookup *) state;

	proxy_begin(state, eflags);
	node->plan = load_plan(LookupPlan, state->ss.ps.plan);
	node->scan = &castNode(SeqScanState, outerPlanState(node))->ss;
	work_meter_init(&node->meter, &node->scan->ps);
	node->row_key = compile_key(node->plan.row_key);
	node->sought_key = compile_key(node->plan.sought_key);
	node->index_reads_settings = contain_mutable_functions((Node *) node->plan.columns);
	node->base.fill = index_table;
	node->base.index_memory = get_hash_memory_limit();
}

static bool
should_build_index(SaltedLookup *node)
{
	Relation table = node->scan->ss_currentRelation;

	if (node->scans == 0)
		return false;
	if (node->scans == 1)
	{
		BlockNumber blocks = RelationGetNumberOfBlocks(table);
		bool has_places = table->rd_tableam == GetHeapamTableAmRoutine() && blocks < MAX_BLOCKS;

		node->indexing_cost = has_places ? blocks * INDEXED_PAGE_COST : INFINITY;
	}
	if (node->plan.forced_scans > 0 && !isinf(node->indexing_cost))
		return node->scans >= (uint64) node->plan.forced_scans;
	return node->base.spent >= node->indexing_cost;
}

static ScanMode
choose_mode(SaltedLookup *node)
{
	ExprContext *context = node->base.css.ss.ps.ps_ExprContext;
	uint32 hash;

	if (node->base.index == NULL && !obtain_index(&node->base, should_build_index(node)))
		return SCAN_SEQUENTIAL;
	if (node->index_reads_settings && settings_changed(&node->settings))
		node->index_is_stale = true;
	if (node->index_is_stale)
		return SCAN_SEQUENTIAL;

	ResetExprContext(context);
	if (key_index_is_empty(node->base.index) || !hash_key(node->sought_key, context, &hash))
		return SCAN_EMPTY;
	key_index_seek(node->base.index, hash);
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
			node->scans++;
			return scan_next_row(node, true);
		}
		node->lookups++;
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
end_lookup(CustomScanState *state)
{
	forget_index((IndexingNode *) state);
	ExecEndNode(outerPlanState(state));
}

static void
explain_lookup(CustomScanState *state, List *ancestors, ExplainState *es)
{
	SaltedLookup *node = (SaltedLookup *) state;

	proxy_explain_list(&state->ss.ps, "Lookup Key", node->plan.columns, ancestors, es);
	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Scans", NULL, node->scans, es);
	ExplainPropertyUInteger("Lookups", NULL, node->lookups, es);
	explain_index_size(&node->base, es);
}

static const CustomExecMethods exec_methods = {.CustomName = "SaltedLookup",
											   .BeginCustomScan = begin_lookup,
											   .ExecCustomScan = next_row,
											   .ReScanCustomScan = rescan_lookup,
											   .EndCustomScan = end_lookup,
											   .ExplainCustomScan = explain_lookup,
											   INDEXING_EXEC_METHODS};

static Node *
create_state(CustomScan *scan)
{
	return proxy_create_state(sizeof(SaltedLookup), &exec_methods);
}

const CustomScanMethods salted_lookup_scan_methods = {.CustomName = "SaltedLookup",
													  .CreateCustomScanState = create_state};
