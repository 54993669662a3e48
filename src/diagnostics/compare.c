/*
 * compare.c
 *	  skewsalt.compare(): a query's time and rows, with skewsalt off and on.
 *
 * Rows are not kept.  Each is printed, as it would be for a client, and its hash is added to a sum,
 * which does not depend on their order.  All trials see the caller's snapshot.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "diagnostics/display.h"
#include "diagnostics/user_query.h"
#include "planner/driver/second_plan.h"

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
	const char *enabled;

	double best_ms;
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

/* The settings reach the queries of any function that this one calls. */
static void
time_trial(void *argument)
{
	Trial *trial = argument;
	Digest digest = {.receiver = {digest_row, start_digest, end_digest, end_digest, DestNone}};
	QueryDesc *running;
	instr_time began;
	double milliseconds;

	set_locally("skewsalt.enabled", trial->enabled);
	set_locally("skewsalt.excluded_queries", "");
	running = run_user_query(trial->statement, trial->query, &digest.receiver, 0, &began);
	trial->has_salted_node = has_salted_node(running->plannedstmt);
	end_user_query(running);
	milliseconds = ms_since(began);
	trial->best_ms = Min(trial->best_ms, milliseconds);
	trial->digest = digest.sum;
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
	Trial salted = {statement, query, "on", INFINITY};
	Trial core = {statement, query, "off", INFINITY};
	bool same_rows = true;

	if (runs < 1 || runs > MAX_RUNS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("runs must be between 1 and %d", MAX_RUNS));

	for (int i = 0; i < runs; i++)
	{
		call_without_trace(time_trial, &salted);
		call_without_trace(time_trial, &core);
		same_rows &= salted.digest == core.digest;
	}
	if (!salted.has_salted_node)
		ereport(NOTICE, errmsg("the plan has no salted node"),
				errhint("skewsalt.advise() gives the reason."));
	return comparison_row(fcinfo, core.best_ms, salted.best_ms, same_rows);
}
