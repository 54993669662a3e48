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
#include "utils/memutils.h"

#include "compat.h"
#include "runtime/plan_fields.h"
#include "runtime/settings_watch.h"
#include "scan/work_meter.h"
#include "subquery/key_hash.h"
#include "subquery/key_index.h"
#include "subquery/proxy.h"
#include "subquery/salted_membership.h"
#include "subquery/spool.h"

/* The rows that have a NULL are indexed under this. */
#define NULL_HASH 0

#define INDEXED_ROW_COST (2 * cpu_tuple_cost)

#define RECENT_ROWS 1024
#define MAX_RECENT_ROW_BYTES 256

typedef enum CallState
{
	CALL_NEW,
	CALL_ALL_ROWS,
	CALL_ONE_ROW,
	CALL_MATCHES,
	CALL_NULL_ROWS,
	CALL_DONE,
} CallState;

typedef struct SaltedMembership
{
	CustomScanState css;
	MembershipPlan plan;
	Bitmapset *key_ids;
	List *row_key;
	List *sought_key;
	TupleTableSlot *slot;

	MemoryContext context;
	Spool *rows; /* NULL until the first call */
	uint64 nrows;
	bool has_all_rows;
	uint64 rows_given; /* by CALL_ALL_ROWS */
	KeyIndex *index;   /* NULL until it is built */
	bool has_null_rows;
	SettingsWatch settings;

	CallState call;
	bool has_key; /* this call came with its values */
	uint64 next_offset;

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
	node->context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt members", ALLOCSET_DEFAULT_SIZES);
}

static Datum *
has_rows_flag(const SaltedMembership *node)
{
	return &node->css.ss.ps.state->es_param_exec_vals[node->plan.has_rows_id].value;
}

/* Reads and stores one more of the subquery's rows. */
static TupleTableSlot *
read_input(SaltedMembership *node)
{
	TupleTableSlot *slot = node->has_all_rows ? NULL : ExecProcNode(outerPlanState(node));

	node->has_all_rows = TupIsNull(slot);
	if (node->has_all_rows)
		return NULL;
	spool_append_row(node->rows, slot);
	node->nrows++;
	return slot;
}

static TupleTableSlot *
stored_row(SaltedMembership *node, uint64 offset)
{
	MinimalTuple row = spool_read_row(node->rows, offset);

	node->next_offset = offset + MAXALIGN(row->t_len);
	return ExecStoreMinimalTuple(row, node->slot, false);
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
build_index(SaltedMembership *node)
{
	ExprContext *context = node->css.ss.ps.ps_ExprContext;
	MemoryContext caller;
	RecentRow *recent;

	while (read_input(node) != NULL)
		CHECK_FOR_INTERRUPTS();

	caller = MemoryContextSwitchTo(node->context);
	node->index = key_index_create(get_hash_memory_limit() / 2);
	recent = palloc0(RECENT_ROWS * sizeof(RecentRow));
	for (uint64 offset = 0; offset < spool_size(node->rows); offset = node->next_offset)
	{
		uint32 hash;
		bool is_copy;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		context->ecxt_scantuple = stored_row(node, offset);
		if (!hash_key(node->row_key, context, &hash))
		{
			/* With one column, each NULL is as good as any other. */
			if (node->has_null_rows && list_length(node->row_key) == 1)
				continue;
			node->has_null_rows = true;
			hash = NULL_HASH;
		}
		if (!is_recent_row(&recent[hash % RECENT_ROWS], hash,
						   ExecFetchSlotMinimalTuple(node->slot, &is_copy)))
			key_index_add(node->index, hash, offset / MAXIMUM_ALIGNOF);
	}
	key_index_seal(node->index);
	MemoryContextSwitchTo(caller);
}

static bool
should_build_index(const SaltedMembership *node)
{
	double expected = node->has_all_rows ? 0 : node->css.ss.ps.plan->plan_rows;

	return node->plan.forced || (double) node->rows_given * FETCHED_ROW_COST >=
									Max(expected, (double) node->nrows) * INDEXED_ROW_COST;
}

static CallState
begin_call(SaltedMembership *node)
{
	ExprContext *context = node->css.ss.ps.ps_ExprContext;
	uint32 hash;

	if (node->rows == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->context);

		node->rows = spool_create(get_hash_memory_limit() / 2);
		MemoryContextSwitchTo(caller);
	}
	else if (node->has_key && node->index == NULL && should_build_index(node))
		build_index(node);

	node->next_offset = 0;
	if (!node->has_key || node->index == NULL)
		return CALL_ALL_ROWS;

	/* A lone NULL gives NULL against any row.  With more columns, that depends on the others. */
	ResetExprContext(context);
	if (!hash_key(node->sought_key, context, &hash))
		return list_length(node->sought_key) == 1 ? CALL_ONE_ROW : CALL_ALL_ROWS;
	key_index_seek(node->index, hash);
	return CALL_MATCHES;
}

static TupleTableSlot *
next_of_all_rows(SaltedMembership *node)
{
	TupleTableSlot *slot;

	if (node->next_offset < spool_size(node->rows))
		slot = stored_row(node, node->next_offset);
	else
	{
		slot = read_input(node);
		node->next_offset = spool_size(node->rows);
	}
	if (slot)
	{
		node->rows_given++;
		*has_rows_flag(node) = BoolGetDatum(true);
	}
	return slot;
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	SaltedMembership *node = (SaltedMembership *) state;
	uint64 place;

	CHECK_FOR_INTERRUPTS();
	if (node->call == CALL_NEW)
	{
		node->call = begin_call(node);
		node->scans += node->call == CALL_ALL_ROWS;
		node->lookups += node->call != CALL_ALL_ROWS;
	}
	if (node->call == CALL_ALL_ROWS)
		return next_of_all_rows(node);
	if (node->call == CALL_ONE_ROW)
	{
		node->call = CALL_DONE;
		return next_of_all_rows(node);
	}

	while (node->call != CALL_DONE)
	{
		if (key_index_next(node->index, &place))
			return stored_row(node, place * MAXIMUM_ALIGNOF);
		node->call = node->call == CALL_MATCHES && node->has_null_rows ? CALL_NULL_ROWS : CALL_DONE;
		if (node->call == CALL_NULL_ROWS)
			key_index_seek(node->index, NULL_HASH);
	}
	return NULL;
}

static void
forget_rows(SaltedMembership *node)
{
	if (node->rows)
		spool_close(node->rows);
	if (node->index)
		key_index_close(node->index);
	MemoryContextReset(node->context);
	node->rows = NULL;
	node->index = NULL;
	node->nrows = node->rows_given = 0;
	node->has_all_rows = node->has_null_rows = false;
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
		*has_rows_flag(node) = BoolGetDatum(false);
	}
	if (is_stale)
		ExecReScan(outerPlanState(node));
	node->has_key =
		bms_overlap(state->ss.ps.chgParam, node->key_ids) && DatumGetBool(*has_rows_flag(node));
	node->call = CALL_NEW;
}

static void
end_membership(CustomScanState *state)
{
	forget_rows((SaltedMembership *) state);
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
	proxy_explain_disk((node->rows ? spool_file_size(node->rows) : 0) +
						   (node->index ? key_index_file_size(node->index) : 0),
					   es);
}

uint64
membership_method_changes(const PlanState *state)
{
	return ((const SaltedMembership *) state)->index != NULL;
}

static const CustomExecMethods exec_methods = {.CustomName = "SaltedMembership",
											   .BeginCustomScan = begin_membership,
											   .ExecCustomScan = next_row,
											   .ReScanCustomScan = rescan_membership,
											   .EndCustomScan = end_membership,
											   .ExplainCustomScan = explain_membership};

static Node *
create_state(CustomScan *scan)
{
	return proxy_create_state(sizeof(SaltedMembership), &exec_methods);
}

const CustomScanMethods salted_membership_scan_methods = {.CustomName = "SaltedMembership",
														  .CreateCustomScanState = create_state};
