/*
 * salted_membership.c
 *	  Stands in for the subquery of an IN, NOT IN or <> ALL that core does not hash.
 *
 * Core compares each outer row with the subquery's rows, one by one.  It still does, but this node
 * gives it only those that can affect the result:
 *
 * 1. At first each call gets all the rows, from core's plan, which has stored them.
 * 2. When the calls have spent as much as indexing would, the rows are indexed by their hashes.
 * 3. From then on a call gets the rows with its values' hash, and then the rows that have a NULL.
 *
 * Any other row differs from the caller's in a column where neither is NULL.  So core's own test
 * reaches the same true, false or NULL as it would over all the rows.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/clauses.h"

#include "expr/expr.h"
#include "runtime/settings_watch.h"
#include "scan/work_meter.h"
#include "subquery/proxy.h"

/* The rows that have a NULL are indexed under this. */
#define NULL_HASH 0

/* Participants compare notes after this many rows. */
#define ROWS_PER_REPORT 4096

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
	Proxy base;
	MembershipPlan plan;
	Bitmapset *key_ids;
	Datum *has_rows;	/* see MembershipPlan.has_rows_id */
	bool has_null_rows; /* in the index, or others with their hash */
	SettingsWatch settings;
	double nrows; /* of the subquery, as far as is known */

	CallState call;
	bool has_key; /* this call came with its values */
	uint64 rows_given;
	uint64 rows_charged;
} SaltedMembership;

/* With its whole hash for a place, a row's repeats come in succession, and are dropped. */
static void
add_null_rows(Proxy *node, const Batch *batch, IndexEntries *entries)
{
	for (int row = 0, next = 0; row < batch->nrows; row++)
	{
		entries->places[row] = entries->hashes[row];
		if (next < entries->rows.count && entries->rows.rows[next] == row)
			next++;
		else
			entries->hashes[row] = NULL_HASH;
	}
	select_all(&entries->rows, batch->nrows);
}

/* A worker is not told that its subplans will be rewound. */
static void
begin_membership(CustomScanState *state, EState *estate, int eflags)
{
	SaltedMembership *node = (SaltedMembership *) state;
	Proxy *base = &node->base;

	node->plan = load_plan(MembershipPlan, state->ss.ps.plan);
	proxy_begin(base, node->plan.matches);
	outerPlanState(node) = proxy_open_input(base, outerPlan(state->ss.ps.plan), base->row_values,
											eflags | EXEC_FLAG_REWIND);
	base->arrange = add_null_rows;
	base->kept_columns = bms_prev_member(referenced_columns((Node *) base->row_values), -1) + 1;
	node->key_ids = pull_paramids((Expr *) node->plan.matches);
	node->has_rows = &estate->es_param_exec_vals[node->plan.has_rows_id].value;
	node->nrows = state->ss.ps.plan->plan_rows;
}

/* To index a row costs about as much as to give it. */
static bool
has_index(SaltedMembership *node)
{
	Proxy *base = &node->base;

	if (base->index)
		return true;
	spend_without_index(base, (double) (node->rows_given - node->rows_charged) * FETCHED_ROW_COST);
	node->rows_charged = node->rows_given;
	node->nrows = Max(node->nrows, (double) node->rows_given);
	if (!obtain_index(base, node->plan.forced || base->spent >= node->nrows * FETCHED_ROW_COST))
		return false;
	key_index_seek(base->index, NULL_HASH);
	node->has_null_rows = key_index_next_row(base->index, base->slot) != NULL;
	return true;
}

static CallState
begin_call(SaltedMembership *node)
{
	Proxy *base = &node->base;

	if (node->has_key ? !has_index(node) : base->index == NULL)
	{
		base->scans++;
		node->rows_given = node->rows_charged = 0;
		ExecReScan(outerPlanState(node));
		return CALL_UNINDEXED;
	}
	if (node->has_key && seek_key(base))
	{
		base->lookups++;
		return node->has_null_rows ? CALL_MATCHES : CALL_LAST_SEARCH;
	}

	/* A lone NULL gives NULL against any row.  With more columns, that depends on the others. */
	key_index_seek_all(base->index);
	if (node->has_key && list_length(base->sought_key) == 1)
	{
		base->lookups++;
		return CALL_ONE_ROW;
	}
	base->scans++;
	return CALL_LAST_SEARCH;
}

/*
 * Participants must not each read the whole subquery in their first call.  So they may change to
 * the index within one, and start it again: its result does not mind a row that comes twice.
 */
static TupleTableSlot *
next_row_of_call(SaltedMembership *node)
{
	Proxy *base = &node->base;
	TupleTableSlot *slot;

	if (node->call == CALL_UNINDEXED)
	{
		if (++node->rows_given % ROWS_PER_REPORT != 0 || base->shared == NULL || !has_index(node))
		{
			slot = ExecProcNode(outerPlanState(node));
			if (TupIsNull(slot))
				node->nrows = (double) node->rows_given - 1;
			return slot;
		}
		node->call = begin_call(node);
	}
	if (node->call == CALL_DONE)
		return NULL;

	slot = key_index_next_row(base->index, base->slot);
	if (slot == NULL && node->call == CALL_MATCHES)
	{
		node->call = CALL_LAST_SEARCH;
		key_index_seek(base->index, NULL_HASH);
		return key_index_next_row(base->index, base->slot);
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
	if (!TupIsNull(slot))
		*node->has_rows = BoolGetDatum(true);
	return slot;
}

/*
 * A caller in some part of the plan that we did not reach passes no values, and gets all the rows.
 * A scan of stored rows filters them on each call, which a Materialize or a Sort does not.
 */
static void
rescan_membership(CustomScanState *state)
{
	SaltedMembership *node = (SaltedMembership *) state;
	PlanState *rows = outerPlanState(node);

	if (rows->chgParam != NULL ||
		(!IsA(rows, MaterialState) && !IsA(rows, SortState) && settings_changed(&node->settings)))
	{
		forget_index(&node->base);
		*node->has_rows = BoolGetDatum(false);
	}
	node->has_key =
		bms_overlap(state->ss.ps.chgParam, node->key_ids) && DatumGetBool(*node->has_rows);
	node->call = CALL_NEW;
}

static Node *
create_state(CustomScan *scan)
{
	return create_indexing_state(scan, sizeof(SaltedMembership),
								 (CustomExecMethods){.BeginCustomScan = begin_membership,
													 .ExecCustomScan = next_row,
													 .ReScanCustomScan = rescan_membership,
													 .ExplainCustomScan = explain_lookups});
}

const CustomScanMethods salted_membership_scan_methods = {"SaltedMembership", create_state};
