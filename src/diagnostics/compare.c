/*
 * compare.c
 *	  skewsalt.compare(): a query's time and rows, with skewsalt off and on.
 *
 * Rows are not kept.  Each is printed, as it would be for a client, and its hash is added to a sum,
 * which does not depend on their order.  All trials see the caller's snapshot.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "diagnostics/display.h"
#include "diagnostics/user_query.h"
#include "planner/driver/driver.h"

#define MAX_RUNS 100

typedef struct Digest
{
	DestReceiver receiver;
	FmgrInfo *output_functions;
	MemoryContext row_context;
	uint64 sum;
} Digest;

typedef struct Trial
{
	const UserQuery *statement;
	const Query *query;
	bool enabled;

	double milliseconds;
	uint64 digest;
	bool has_salted_node;
} Trial;

PG_FUNCTION_INFO_V1(skewsalt_compare);

static void
start_digest(DestReceiver *receiver, int operation, TupleDesc columns)
{
	Digest *digest = (Digest *) receiver;

	digest->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt row", ALLOCSET_DEFAULT_SIZES);
	digest->output_functions = palloc(columns->natts * sizeof(FmgrInfo));
	for (int i = 0; i < columns->natts; i++)
	{
		Oid function;
		bool is_varlena;

		getTypeOutputInfo(TupleDescAttr(columns, i)->atttypid, &function, &is_varlena);
		fmgr_info(function, &digest->output_functions[i]);
	}
}

static bool
digest_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	Digest *digest = (Digest *) receiver;
	MemoryContext caller = MemoryContextSwitchTo(digest->row_context);
	uint64 hash = 1;

	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		bool isnull = slot->tts_isnull[i];
		char *text =
			isnull ? "" : OutputFunctionCall(&digest->output_functions[i], slot->tts_values[i]);

		/* The terminator tells an empty string from NULL. */
		hash = hash_bytes_extended((unsigned char *) text, (int) strlen(text) + !isnull, hash);
	}
	digest->sum += hash;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(digest->row_context);
	return true;
}

/* Its memory goes with the executor's. */
static void
end_digest(DestReceiver *receiver)
{
}

static void
set_for_trial(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

/* The settings reach the queries of any function that this one calls. */
static void
time_trial(void *argument)
{
	Trial *trial = argument;
	Digest digest = {.receiver = {digest_row, start_digest, end_digest, end_digest, DestNone}};
	Query *query = copyObject(unconstify(Query *, trial->query));
	PlannedStmt *plan;
	instr_time started;
	instr_time elapsed;

	XactReadOnly = true;
	set_for_trial("skewsalt.enabled", trial->enabled ? "on" : "off");
	set_for_trial("skewsalt.excluded_queries", "");
	set_for_trial("skewsalt.control_rate", "0");

	INSTR_TIME_SET_CURRENT(started);
	plan = plan_user_query(trial->statement, query);
	end_user_query(run_user_query(trial->statement, plan, &digest.receiver, 0));
	INSTR_TIME_SET_CURRENT(elapsed);
	INSTR_TIME_SUBTRACT(elapsed, started);

	trial->milliseconds = INSTR_TIME_GET_MILLISEC(elapsed);
	trial->digest = digest.sum;
	trial->has_salted_node = has_salted_node(plan);
}

static Datum
comparison_row(FunctionCallInfo fcinfo, double core_ms, double salted_ms, bool same_rows)
{
	Datum values[] = {rounded_numeric(core_ms, 3), rounded_numeric(salted_ms, 3),
					  rounded_numeric(core_ms / salted_ms, 2), BoolGetDatum(same_rows)};
	bool nulls[lengthof(values)] = {0};
	TupleDesc columns;

	get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(columns, values, nulls));
}

/* The sides take turns and each keeps its best time, so that neither pays for a cold cache. */
Datum
skewsalt_compare(PG_FUNCTION_ARGS)
{
	UserQuery *statement = parse_user_query(fcinfo);
	Query *query = reading_query(statement, "compare");
	int runs = PG_GETARG_INT32(2);
	Trial salted = {statement, query, .enabled = true};
	Trial core = {statement, query, .enabled = false};
	double salted_ms = INFINITY;
	double core_ms = INFINITY;
	bool same_rows = true;

	if (runs < 1 || runs > MAX_RUNS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("runs must be between 1 and %d", MAX_RUNS));

	for (int i = 0; i < runs; i++)
	{
		call_without_trace(time_trial, &salted);
		call_without_trace(time_trial, &core);
		salted_ms = Min(salted_ms, salted.milliseconds);
		core_ms = Min(core_ms, core.milliseconds);
		same_rows &= salted.digest == core.digest;
	}
	if (!salted.has_salted_node)
		ereport(NOTICE, errmsg("the plan has no salted node"),
				errhint("skewsalt.advise() gives the reason."));
	return comparison_row(fcinfo, core_ms, salted_ms, same_rows);
}
