/*
 * statements.c
 *	  Times each statement's executions for the views skewsalt.statements and skewsalt.trial.
 *
 * Adding or removing an entry of the shared table takes its lock exclusively.  Reading or changing
 * an entry's totals takes it shared, and then the entry's spinlock.
 */
#include "postgres.h"

#include <math.h>

#include "access/parallel.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/acl.h"
#include "utils/float.h"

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

#define TABLE_NAME "skewsalt statements"
#define TIME_BANDS 24
#define FIRST_BAND_MS 0.01

/* A full table drops this share at once, so that few additions pay for a sort. */
#define EVICTED_SHARE 0.1

/* Each eviction multiplies the survivors' weights by this, so that old work makes way for new. */
#define WEIGHT_DECAY 0.9

typedef struct Calls
{
	int64 count;
	double total_ms;
} Calls;

/* One side of a trial.  Each band holds calls that take up to twice as long as the one before. */
typedef struct TrialGroup
{
	Calls all;
	double squares;
	Calls bands[TIME_BANDS];
} TrialGroup;

/* Hashed as bytes, so it must have no padding. */
typedef struct StatementKey
{
	Oid userid;
	Oid dbid;
	int64 queryid;
} StatementKey;

typedef struct Entry
{
	StatementKey key;
	Calls salted;
	Calls core;
	int64 spills;
	int64 method_changes;
	TrialGroup on_trial; /* those of the salted calls that could have been controls */
	TrialGroup control;	 /* those of core's calls that skewsalt.control_rate took from us */
	double weight;		 /* its total time, decayed */
	slock_t mutex;
} Entry;

static HTAB *table = NULL;
static LWLock *lock;

static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

static void
request_memory(void)
{
	if (previous_request_hook)
		previous_request_hook();
	RequestAddinShmemSpace(hash_estimate_size(skewsalt_max_statements, sizeof(Entry)));
	RequestNamedLWLockTranche(TABLE_NAME, 1);
}

static void
attach_memory(void)
{
	HASHCTL options = {.keysize = sizeof(StatementKey), .entrysize = sizeof(Entry)};

	if (previous_startup_hook)
		previous_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	lock = &GetNamedLWLockTranche(TABLE_NAME)->lock;
	table = ShmemInitHash(TABLE_NAME, skewsalt_max_statements, skewsalt_max_statements, &options,
						  HASH_ELEM | HASH_BLOBS);
	LWLockRelease(AddinShmemInitLock);
}

void
request_statement_table(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

/* The caller holds the lock. */
static List *
list_entries(void)
{
	HASH_SEQ_STATUS scan;
	List *entries = NIL;
	Entry *entry;

	hash_seq_init(&scan, table);
	while ((entry = hash_seq_search(&scan)))
		entries = lappend(entries, entry);
	return entries;
}

static bool
concerns_us(const Entry *entry)
{
	return entry->salted.count > 0 || entry->control.all.count > 0;
}

/* Statements that never had a salted node go first, and then those that took the least time. */
static int
compare_worth(const ListCell *a, const ListCell *b)
{
	const Entry *first = lfirst(a);
	const Entry *second = lfirst(b);

	if (concerns_us(first) != concerns_us(second))
		return concerns_us(first) ? 1 : -1;
	return float8_cmp_internal(first->weight, second->weight);
}

static void
evict_entries(void)
{
	List *entries = list_entries();

	list_sort(entries, compare_worth);
	foreach_ptr(Entry, entry, entries)
	{
		if (foreach_current_index(entry) < EVICTED_SHARE * list_length(entries))
			hash_search(table, &entry->key, HASH_REMOVE, NULL);
		else
			entry->weight *= WEIGHT_DECAY;
	}
	list_free(entries);
}

/* Returns with the lock held. */
static Entry *
find_or_make_entry(StatementKey key)
{
	Entry *entry;

	LWLockAcquire(lock, LW_SHARED);
	if ((entry = hash_search(table, &key, HASH_FIND, NULL)) != NULL)
		return entry;
	LWLockRelease(lock);

	/* Another process may make it meanwhile. */
	LWLockAcquire(lock, LW_EXCLUSIVE);
	if ((entry = hash_search(table, &key, HASH_FIND, NULL)) != NULL)
		return entry;
	if (hash_get_num_entries(table) >= skewsalt_max_statements)
		evict_entries();
	entry = hash_search(table, &key, HASH_ENTER, NULL);
	*entry = (Entry){key};
	SpinLockInit(&entry->mutex);
	return entry;
}

static void
add_call(Calls *calls, double ms)
{
	calls->count++;
	calls->total_ms += ms;
}

static void
add_trial_call(TrialGroup *group, double ms)
{
	int band = ms < FIRST_BAND_MS ? 0 : ilogb(ms / FIRST_BAND_MS) + 1;

	add_call(&group->all, ms);
	add_call(&group->bands[Min(band, TIME_BANDS - 1)], ms);
	group->squares += ms * ms;
}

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
	return skewsalt_enabled && skewsalt_track_statements && table != NULL && !IsParallelWorker() &&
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
	PlanNotes *notes;
	bool is_salted;
	bool is_on_trial = false; /* and so a control, unless it is salted */
	int64 method_changes;
	bool has_spilled;
	double ms;
	Entry *entry;

	if (query->totaltime == NULL || !is_tracked(query))
		return;

	InstrEndLoop(query->totaltime);
	ms = query->totaltime->total * 1000;
	is_salted = has_salted_node(query->plannedstmt);
	has_spilled = is_salted && query->totaltime->bufusage.temp_blks_written > 0;
	method_changes = is_salted ? count_method_changes(query->planstate) : 0;
	if ((notes = notes_of(query->plannedstmt)) != NULL)
	{
		is_on_trial = notes->is_on_trial && !(query->estate->es_top_eflags & EXEC_FLAG_BACKWARD);
		is_salted |= notes->is_on_trial && notes->purpose != PLAN_CONTROL;
		ms += notes->unrecorded_ms;
		notes->unrecorded_ms = 0;
	}

	entry = find_or_make_entry((StatementKey){GetUserId(), MyDatabaseId, id_of(query)});
	SpinLockAcquire(&entry->mutex);
	add_call(is_salted ? &entry->salted : &entry->core, ms);
	if (is_on_trial)
		add_trial_call(is_salted ? &entry->on_trial : &entry->control, ms);
	entry->spills += has_spilled;
	entry->method_changes += method_changes;
	entry->weight += ms;
	SpinLockRelease(&entry->mutex);
	LWLockRelease(lock);
}

static void
lock_table(LWLockMode mode)
{
	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("skewsalt.statements needs skewsalt in shared_preload_libraries"),
				errhint("Add it and restart the server. The rest of skewsalt works without that."));
	LWLockAcquire(lock, mode);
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
return_statement(ReturnSetInfo *result, const Entry *entry, NullableDatum id)
{

	NullableDatum row[] = {
		{ObjectIdGetDatum(entry->key.userid)},
		{ObjectIdGetDatum(entry->key.dbid)},
		id,
		{Int64GetDatum(entry->salted.count)},
		mean_field(entry->salted),
		{Int64GetDatum(entry->core.count)},
		mean_field(entry->core),
		{Int64GetDatum(entry->control.all.count)},
		mean_field(entry->control.all),
		{Int64GetDatum(entry->spills)},
		{Int64GetDatum(entry->method_changes)},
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
return_trial(ReturnSetInfo *result, const Entry *entry, NullableDatum id)
{
	const TrialGroup *salted = &entry->on_trial;
	const TrialGroup *control = &entry->control;
	double saved_ms = mean_ms(control->all) * (double) salted->all.count - salted->all.total_ms;
	NullableDatum row[] = {
		{ObjectIdGetDatum(entry->key.userid)},
		{ObjectIdGetDatum(entry->key.dbid)},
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

/* As in pg_stat_statements, anyone sees the figures, but not the ids of another's queries. */
static Datum
return_rows(FunctionCallInfo fcinfo, bool of_trial)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	bool sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);

	InitMaterializedSRF(fcinfo, 0);
	lock_table(LW_SHARED);
	foreach_ptr(Entry, entry, list_entries())
	{
		NullableDatum id = {Int64GetDatum(entry->key.queryid),
							.isnull = !sees_all && entry->key.userid != GetUserId()};
		Entry copy;

		SpinLockAcquire(&entry->mutex);
		copy = *entry;
		SpinLockRelease(&entry->mutex);
		if (!of_trial)
			return_statement(result, &copy, id);
		else if (copy.on_trial.all.count + copy.control.all.count > 0)
			return_trial(result, &copy, id);
	}
	LWLockRelease(lock);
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

/* An argument of zero matches any value. */
Datum
skewsalt_statements_reset(PG_FUNCTION_ARGS)
{
	lock_table(LW_EXCLUSIVE);
	foreach_ptr(Entry, entry, list_entries())
	{
		if ((PG_GETARG_OID(0) == 0 || PG_GETARG_OID(0) == entry->key.userid) &&
			(PG_GETARG_OID(1) == 0 || PG_GETARG_OID(1) == entry->key.dbid) &&
			(PG_GETARG_INT64(2) == 0 || PG_GETARG_INT64(2) == entry->key.queryid))
			hash_search(table, &entry->key, HASH_REMOVE, NULL);
	}
	LWLockRelease(lock);
	PG_RETURN_VOID();
}
