/*
 * statements.c
 *	  Times each statement's executions for the view skewsalt.statements.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "catalog/pg_authid.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"

#include "diagnostics/display.h"
#include "diagnostics/statement_table.h"
#include "diagnostics/statements.h"
#include "planner/context/nodes.h"
#include "planner/driver/driver.h"
#include "settings.h"

PG_FUNCTION_INFO_V1(skewsalt_statements);
PG_FUNCTION_INFO_V1(skewsalt_statements_reset);

static int64
id_of(const QueryDesc *query)
{
	return known_query_id((int64) query->plannedstmt->queryId, query->sourceText);
}

static bool
is_tracked(const QueryDesc *query)
{
	return statement_table_exists() && skewsalt_track_statements && !IsParallelWorker() &&
		   id_of(query) != 0 && !(query->estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY);
}

/* pg_stat_statements and auto_explain share this instrument, and expect all its options. */
void
watch_execution(QueryDesc *query)
{
	if (query->totaltime == NULL && is_tracked(query))
	{
		MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);

		query->totaltime = InstrAlloc(1, INSTRUMENT_ALL, false);
		MemoryContextSwitchTo(caller);
	}
}

static int64
own_method_changes(PlanState *node)
{
	const NodeEntry *entry = entry_of_plan(node->plan);

	return entry && entry->count_method_changes ? (int64) entry->count_method_changes(node) : 0;
}

/* Two nodes can share a subplan. */
static bool
list_nodes(PlanState *node, void *nodes)
{
	if (list_member_ptr(*(List **) nodes, node))
		return false;
	if (IsA(node, CustomScanState))
		*(List **) nodes = lappend(*(List **) nodes, node);
	return planstate_tree_walker(node, list_nodes, nodes);
}

static int64
count_method_changes(PlanState *top)
{
	List *nodes = NIL;
	int64 changes = 0;
	ListCell *cell;

	list_nodes(top, &nodes);
	foreach(cell, nodes)
		changes += own_method_changes(lfirst(cell));
	list_free(nodes);
	return changes;
}

void
record_execution(QueryDesc *query)
{
	PlannedStmt *plan = query->plannedstmt;
	StatementTotals totals = {0};
	Calls call;

	if (query->totaltime == NULL || !is_tracked(query))
		return;

	InstrEndLoop(query->totaltime);
	call = (Calls){1, query->totaltime->total * 1000};
	if (has_salted_node(plan))
	{
		totals.salted = call;
		totals.spills = query->totaltime->bufusage.temp_blks_written > 0;
		totals.method_changes = count_method_changes(query->planstate);
	}
	else
	{
		totals.core = call;
		if (is_control_plan(plan))
			totals.control = call;
	}
	add_statement_totals(&(StatementKey){GetUserId(), MyDatabaseId, id_of(query)}, &totals);
}

static void
require_table(void)
{
	if (!statement_table_exists())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("skewsalt.statements needs skewsalt in shared_preload_libraries"),
				errhint("Add it and restart the server. The rest of skewsalt works without that."));
}

static NullableDatum
mean_ms(Calls calls)
{
	return (NullableDatum){Float8GetDatum(calls.total_ms / (double) Max(calls.count, 1)),
						   .isnull = calls.count == 0};
}

static void
return_statement(ReturnSetInfo *result, const StatementRow *statement, bool shows_id)
{
	const StatementTotals *totals = &statement->totals;
	NullableDatum row[] = {
		{ObjectIdGetDatum(statement->key.userid)},
		{ObjectIdGetDatum(statement->key.dbid)},
		{Int64GetDatum(statement->key.queryid), .isnull = !shows_id},
		{Int64GetDatum(totals->salted.count)},
		mean_ms(totals->salted),
		{Int64GetDatum(totals->core.count)},
		mean_ms(totals->core),
		{Int64GetDatum(totals->control.count)},
		mean_ms(totals->control),
		{Int64GetDatum(totals->spills)},
		{Int64GetDatum(totals->method_changes)},
	};

	return_row(result, row, lengthof(row));
}

/*
 * As in pg_stat_statements, anyone sees the figures, but not which of another's queries they are.
 */
Datum
skewsalt_statements(PG_FUNCTION_ARGS)
{
	bool sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	StatementRow *rows;
	int count;

	require_table();
	InitMaterializedSRF(fcinfo, 0);
	rows = copy_statement_rows(&count);
	for (int i = 0; i < count; i++)
		return_statement((ReturnSetInfo *) fcinfo->resultinfo, &rows[i],
						 sees_all || rows[i].key.userid == GetUserId());
	return (Datum) 0;
}

Datum
skewsalt_statements_reset(PG_FUNCTION_ARGS)
{
	require_table();
	remove_statement_rows(&(StatementKey){PG_GETARG_OID(0), PG_GETARG_OID(1), PG_GETARG_INT64(2)});
	PG_RETURN_VOID();
}
