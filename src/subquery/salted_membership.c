/*
 * salted_membership.c
 *	  Stands in for the subquery of an IN, NOT IN or <> ALL that core does not hash.
 *
 * Core compares each outer row with the subquery's rows, one by one.  It still does, but this node
 * gives it only those that can affect the result:
 *
 * 1. At first each call gets all the rows, which are stored as they are read, as in a Materialize.
 * 2. When the calls have spent as much as indexing would, the rows are indexed by their hashes.
 * 3. From then on a call gets the rows with its values' hash, and then the rows that have a NULL.
 *
 * Any other row differs from the caller's in a column where neither is NULL.  So core's own test
 * reaches the same true, false or NULL as it would over all the rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/tuplestore.h"

#include "compat.h"
#include "runtime/plan_fields.h"
#include "runtime/settings_watch.h"
#include "scan/work_meter.h"
#include "subquery/indexing_node.h"
#include "subquery/key_hash.h"
#include "subquery/proxy.h"
#include "subquery/salted_membership.h"

/* The rows that have a NULL are indexed under this. */
#define NULL_HASH 0

#define INDEXED_ROW_COST (2 * cpu_tuple_cost)

/* Participants compare notes after this many rows. */
#define ROWS_PER_REPORT 4096

#define RECENT_ROWS 1024
#define MAX_RECENT_ROW_BYTES 256

typedef enum CallState
{
	CALL_NEW,
	CALL_UNINDEXED,
	CALL_ONE_ROW,
	CALL_MATCHES,
	CALL_LAST_SEARCH,
	CALL_DONE,
} CallState;

typedef struct SaltedMembership
{
	IndexingNode base;
	MembershipPlan plan;
	Bitmapset *key_ids;
	List *row_key;
	List *sought_key;
	TupleTableSlot *slot;

	/* Until there is an index. */
	Tuplestorestate *rows; /* NULL until the first call */
	bool has_all_rows;
	uint64 rows_given; /* and not yet counted as spent */

	bool has_null_rows; /* in the index, or others with their hash */
	SettingsWatch settings;

	CallState call;
	bool has_key; /* this call came with its values */

	uint64 scans;
	uint64 lookups;
} SaltedMembership;

typedef struct RecentRow
{
	uint32 hash;
	MinimalTuple row; /* copied only when the hash comes a second time */
} RecentRow;

void
store_membership_plan(const MembershipPlan *plan, CustomScan *scan)
{
	store_plan(scan, plan, NODE_FIELD(plan->row_key), NODE_FIELD(plan->sought_key),
			   NODE_FIELD(plan->key_ids));
}

static Datum *
has_rows_flag(const SaltedMembership *node)
{
	return &node->base.css.ss.ps.state->es_param_exec_vals[node->plan.has_rows_id].value;
}

/* The stored rows come first, and then the rest of the subquery's. */
static TupleTableSlot *
next_unindexed_row(SaltedMembership *node, bool stores)
{
	TupleTableSlot *slot;

	if (!tuplestore_ateof(node->rows) &&
		tuplestore_gettupleslot(node->rows, true, false, node->slot))
		return node->slot;
	slot = node->has_all_rows ? NULL : ExecProcNode(outerPlanState(node));
	node->has_all_rows = TupIsNull(slot);
	if (node->has_all_rows)
		return NULL;
	if (stores)
		tuplestore_puttupleslot(node->rows, slot);
	return slot;
}

static void
rewind_rows(SaltedMembership *node)
{
	if (node->rows == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->base.css.ss.ps.state->es_query_cxt);

		node->rows = tuplestore_begin_heap(
			false, false, (int) Min(get_hash_memory_limit() / 2048, (Size) work_mem));
		MemoryContextSwitchTo(caller);
		node->has_all_rows = false;
		ExecReScan(outerPlanState(node));
	}
	tuplestore_rescan(node->rows);
}

static void
forget_rows(SaltedMembership *node)
{
	if (node->rows)
		tuplestore_end(node->rows);
	node->rows = NULL;
}

/* Catches most repeats of a hot row, which would otherwise fill the index and slow searches. */
static bool
is_recent_row(RecentRow *recent, uint32 hash, MinimalTuple row)
{
	if (recent->row && recent->hash == hash && recent->row->t_len == row->t_len &&
		memcmp(recent->row, row, row->t_len) == 0)
		return true;
	if (recent->row)
		pfree(recent->row);
	recent->row = recent->hash == hash && row->t_len <= MAX_RECENT_ROW_BYTES ?
					  memcpy(palloc(row->t_len), row, row->t_len) :
					  NULL;
	recent->hash = hash;
	return false;
}

static void
index_rows(IndexingNode *base)
{
	SaltedMembership *node = (SaltedMembership *) base;
	ExprContext *context = base->css.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(base->index_context);
	RecentRow *recent = palloc0(RECENT_ROWS * sizeof(RecentRow));
	bool has_null_rows = false;

	MemoryContextSwitchTo(caller);
	rewind_rows(node);
	while ((context->ecxt_scantuple = next_unindexed_row(node, false)) != NULL)
	{
		MinimalTuple row;
		uint32 hash;
		bool is_repeat;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		if (!hash_key(node->row_key, context, &hash))
		{
			/* With one column, each NULL is as good as any other. */
			if (has_null_rows && list_length(node->row_key) == 1)
				continue;
			has_null_rows = true;
			hash = NULL_HASH;
		}
		row = row_of_slot(context->ecxt_scantuple, context);
		MemoryContextSwitchTo(base->index_context);
		is_repeat = is_recent_row(&recent[hash % RECENT_ROWS], hash, row);
		MemoryContextSwitchTo(caller);
		if (!is_repeat)
			key_index_add_row(base->index, hash, row);
	}
	forget_rows(node);
}

static void
begin_membership(CustomScanState *state, EState *estate, int eflags)
{
	SaltedMembership *node = (SaltedMembership *) state;
	ListCell *cell;

	proxy_begin(state, eflags & ~EXEC_FLAG_REWIND);
	node->plan = load_plan(MembershipPlan, state->ss.ps.plan);
	foreach(cell, node->plan.key_ids)
		node->key_ids = bms_add_member(node->key_ids, lfirst_int(cell));
	node->row_key = compile_key(node->plan.row_key);
	node->sought_key = compile_key(node->plan.sought_key);
	node->slot = proxy_slot_for(outerPlanState(node));
	node->base.fill = index_rows;
	node->base.index_memory = get_hash_memory_limit();
	node->base.indexes_rows = true;
}

static bool
should_build_index(SaltedMembership *node)
{
	Cost spent = spend_without_index(&node->base, (double) node->rows_given * FETCHED_ROW_COST);
	double expected = node->has_all_rows ? 0 : node->base.css.ss.ps.plan->plan_rows;
	double stored = node->rows ? (double) tuplestore_tuple_count(node->rows) : 0;

	node->rows_given = 0;
	return node->plan.forced || spent >= Max(expected, stored) * INDEXED_ROW_COST;
}

static bool
has_index(SaltedMembership *node)
{
	if (node->base.index == NULL && obtain_index(&node->base, should_build_index(node)))
	{
		forget_rows(node);
		key_index_seek(node->base.index, NULL_HASH);
		node->has_null_rows = key_index_next_row(node->base.index, node->slot) != NULL;
	}
	return node->base.index != NULL;
}

static CallState
begin_call(SaltedMembership *node)
{
	ExprContext *context = node->base.css.ss.ps.ps_ExprContext;
	uint32 hash;

	if (node->base.index == NULL && !(node->has_key && has_index(node)))
	{
		node->scans++;
		rewind_rows(node);
		return CALL_UNINDEXED;
	}

	ResetExprContext(context);
	if (node->has_key && hash_key(node->sought_key, context, &hash))
	{
		node->lookups++;
		key_index_seek(node->base.index, hash);
		return node->has_null_rows ? CALL_MATCHES : CALL_LAST_SEARCH;
	}

	/* A lone NULL gives NULL against any row.  With more columns, that depends on the others. */
	key_index_seek_all(node->base.index);
	if (node->has_key && list_length(node->sought_key) == 1)
	{
		node->lookups++;
		return CALL_ONE_ROW;
	}
	node->scans++;
	return CALL_LAST_SEARCH;
}

/*
 * Participants must not each read the whole subquery in their first call.  So they may change to
 * the index within one, and start it again: its result does not mind a row that comes twice.
 */
static TupleTableSlot *
next_row_of_call(SaltedMembership *node)
{
	TupleTableSlot *slot;

	if (node->call == CALL_UNINDEXED)
	{
		if (++node->rows_given < ROWS_PER_REPORT || node->base.shared == NULL || !has_index(node))
			return next_unindexed_row(node, true);
		node->call = begin_call(node);
	}
	if (node->call == CALL_DONE)
		return NULL;

	slot = key_index_next_row(node->base.index, node->slot);
	if (slot == NULL && node->call == CALL_MATCHES)
	{
		node->call = CALL_LAST_SEARCH;
		key_index_seek(node->base.index, NULL_HASH);
		return key_index_next_row(node->base.index, node->slot);
	}
	if (node->call == CALL_ONE_ROW)
		node->call = CALL_DONE;
	return slot;
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	SaltedMembership *node = (SaltedMembership *) state;
	TupleTableSlot *slot;

	CHECK_FOR_INTERRUPTS();
	if (node->call == CALL_NEW)
		node->call = begin_call(node);
	slot = next_row_of_call(node);
	if (slot)
		*has_rows_flag(node) = BoolGetDatum(true);
	return slot;
}

/*
 * A caller in some part of the plan that we did not reach passes no values, and gets all the rows.
 */
static void
rescan_membership(CustomScanState *state)
{
	SaltedMembership *node = (SaltedMembership *) state;
	bool is_stale = node->plan.filters_rows && settings_changed(&node->settings);

	if (is_stale || outerPlanState(node)->chgParam != NULL)
	{
		forget_rows(node);
		forget_index(&node->base);
		node->rows_given = 0;
		*has_rows_flag(node) = BoolGetDatum(false);
	}
	node->has_key =
		bms_overlap(state->ss.ps.chgParam, node->key_ids) && DatumGetBool(*has_rows_flag(node));
	node->call = CALL_NEW;
}

static void
end_membership(CustomScanState *state)
{
	forget_rows((SaltedMembership *) state);
	forget_index((IndexingNode *) state);
	ExecEndNode(outerPlanState(state));
}

static void
explain_membership(CustomScanState *state, List *ancestors, ExplainState *es)
{
	SaltedMembership *node = (SaltedMembership *) state;

	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Scans", NULL, node->scans, es);
	ExplainPropertyUInteger("Lookups", NULL, node->lookups, es);
	explain_index_size(&node->base, es);
}

static const CustomExecMethods exec_methods = {.CustomName = "SaltedMembership",
											   .BeginCustomScan = begin_membership,
											   .ExecCustomScan = next_row,
											   .ReScanCustomScan = rescan_membership,
											   .EndCustomScan = end_membership,
											   .ExplainCustomScan = explain_membership,
											   INDEXING_EXEC_METHODS};

static Node *
create_state(CustomScan *scan)
{
	return proxy_create_state(sizeof(SaltedMembership), &exec_methods);
}

const CustomScanMethods salted_membership_scan_methods = {.CustomName = "SaltedMembership",
														  .CreateCustomScanState = create_state};
