/*
 * statements.c
 *	  Times each statement's executions for the views skewsalt.statements and skewsalt.trial.
 */
#include "postgres.h"

#include <math.h>

#include "access/parallel.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"

#include "compat.h"
#include "diagnostics/display.h"
#include "diagnostics/statements.h"
#include "planner/context/nodes.h"
#include "planner/driver/second_plan.h"
#include "settings.h"

/* With fewer calls, a group may have missed the giant altogether. */
#define MIN_CALLS 30

/* A speed-up that is known to within this share is known well enough. */
#define TOLERANCE 0.1

PG_FUNCTION_INFO_V1(skewsalt_statements);
PG_FUNCTION_INFO_V1(skewsalt_statements_reset);
PG_FUNCTION_INFO_V1(skewsalt_trial);

static int64
id_of(const QueryDesc *query)
{
	return known_query_id((int64) query->plannedstmt->queryId, query->sourceText);
}

static bool
is_tracked(const QueryDesc *query)
{
	return skewsalt_enabled && skewsalt_track_statements && statement_table_exists() &&
		   !IsParallelWorker() && id_of(query) != 0 &&
		   !(query->estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY);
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

	list_nodes(top, &nodes);
	foreach_ptr(PlanState, node, nodes)
	{
		const NodeEntry *entry = entry_of_plan(node->plan);

		if (entry && entry->count_method_changes)
			changes += (int64) entry->count_method_changes(node);
	}
	list_free(nodes);
	return changes;
}

void
record_execution(QueryDesc *query)
{
	PlannedStmt *plan = query->plannedstmt;
	PlanNotes *notes;
	Execution call = {0};

	if (query->totaltime == NULL || !is_tracked(query))
		return;

	InstrEndLoop(query->totaltime);
	call.ms = query->totaltime->total * 1000;
	call.is_salted = has_salted_node(plan);
	if (call.is_salted)
	{
		call.has_spilled = query->totaltime->bufusage.temp_blks_written > 0;
		call.method_changes = count_method_changes(query->planstate);
	}
	if ((notes = notes_of(plan)) != NULL)
	{
		call.is_on_trial =
			notes->is_on_trial && !(query->estate->es_top_eflags & EXEC_FLAG_BACKWARD);
		call.is_salted |= notes->is_on_trial && notes->purpose != PLAN_CONTROL;
		call.ms += notes->unrecorded_ms;
		notes->unrecorded_ms = 0;
	}
	add_execution(&(StatementKey){GetUserId(), MyDatabaseId, id_of(query)}, &call);
}

static void
require_table(void)
{
	if (!statement_table_exists())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("skewsalt.statements needs skewsalt in shared_preload_libraries"),
				errhint("Add it and restart the server. The rest of skewsalt works without that."));
}

static double
mean_ms(Calls calls)
{
	return calls.total_ms / (double) Max(calls.count, 1);
}

static NullableDatum
mean_field(Calls calls)
{
	return (NullableDatum){Float8GetDatum(mean_ms(calls)), .isnull = calls.count == 0};
}

static void
return_statement(ReturnSetInfo *result, const StatementRow *statement, NullableDatum id)
{
	const StatementTotals *totals = &statement->totals;
	NullableDatum row[] = {
		{ObjectIdGetDatum(statement->key.userid)},
		{ObjectIdGetDatum(statement->key.dbid)},
		id,
		{Int64GetDatum(totals->salted.count)},
		mean_field(totals->salted),
		{Int64GetDatum(totals->core.count)},
		mean_field(totals->core),
		{Int64GetDatum(totals->control.all.count)},
		mean_field(totals->control.all),
		{Int64GetDatum(totals->spills)},
		{Int64GetDatum(totals->method_changes)},
	};

	return_row(result, row, lengthof(row));
}

static NullableDatum
speedup_field(double control_ms, double salted_ms)
{
	if (control_ms <= 0 || salted_ms <= 0)
		return (NullableDatum){.isnull = true};
	return (NullableDatum){rounded_numeric(control_ms / salted_ms, 2)};
}

/* About the time that this share of the calls stayed under. */
static double
percentile_ms(const TrialGroup *group, double share)
{
	double rest = share * (double) group->all.count;
	int band = 0;

	while (band < TIME_BANDS - 1 && (rest -= (double) group->bands[band].count) > 0)
		band++;
	return mean_ms(group->bands[band]);
}

/* The square of the mean's standard error, as a share of the mean. */
static double
relative_variance(const TrialGroup *group)
{
	double count = (double) group->all.count;

	return Max(group->squares / count / pow(mean_ms(group->all), 2) - 1, 0) / (count - 1);
}

/* Whether chance cannot explain the difference of the means, or could change it only a little. */
static bool
has_enough_calls(const TrialGroup *salted, const TrialGroup *control)
{
	return Min(salted->all.count, control->all.count) >= MIN_CALLS &&
		   2 * sqrt(relative_variance(salted) + relative_variance(control)) <
			   Max(TOLERANCE, fabs(log(mean_ms(control->all) / mean_ms(salted->all))));
}

static void
return_trial(ReturnSetInfo *result, const StatementRow *statement, NullableDatum id)
{
	const TrialGroup *salted = &statement->totals.on_trial;
	const TrialGroup *control = &statement->totals.control;
	double saved_ms = mean_ms(control->all) * (double) salted->all.count - salted->all.total_ms;
	NullableDatum row[] = {
		{ObjectIdGetDatum(statement->key.userid)},
		{ObjectIdGetDatum(statement->key.dbid)},
		id,
		{Int64GetDatum(salted->all.count)},
		{Int64GetDatum(control->all.count)},
		{BoolGetDatum(has_enough_calls(salted, control))},
		{rounded_numeric(saved_ms, 1), .isnull = control->all.count == 0},
		speedup_field(mean_ms(control->all), mean_ms(salted->all)),
		speedup_field(percentile_ms(control, 0.1), percentile_ms(salted, 0.1)),
		speedup_field(percentile_ms(control, 0.5), percentile_ms(salted, 0.5)),
		speedup_field(percentile_ms(control, 0.9), percentile_ms(salted, 0.9)),
	};

	return_row(result, row, lengthof(row));
}

/*
 * As in pg_stat_statements, anyone sees the figures, but not which of another's queries they are.
 */
static Datum
return_rows(FunctionCallInfo fcinfo, bool of_trial)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	bool sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	const StatementRow *rows;
	int count;

	require_table();
	InitMaterializedSRF(fcinfo, 0);
	rows = copy_statement_rows(&count);
	for (const StatementRow *row = rows; row < rows + count; row++)
	{
		NullableDatum id = {Int64GetDatum(row->key.queryid),
							.isnull = !sees_all && row->key.userid != GetUserId()};

		if (!of_trial)
			return_statement(result, row, id);
		else if (row->totals.on_trial.all.count + row->totals.control.all.count > 0)
			return_trial(result, row, id);
	}
	return (Datum) 0;
}

Datum
skewsalt_statements(PG_FUNCTION_ARGS)
{
	return return_rows(fcinfo, false);
}

Datum
skewsalt_trial(PG_FUNCTION_ARGS)
{
	return return_rows(fcinfo, true);
}

Datum
skewsalt_statements_reset(PG_FUNCTION_ARGS)
{
	require_table();
	remove_statement_rows(&(StatementKey){PG_GETARG_OID(0), PG_GETARG_OID(1), PG_GETARG_INT64(2)});
	PG_RETURN_VOID();
}
