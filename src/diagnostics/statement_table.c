/*
 * statement_table.c
 *	  The shared totals behind the view skewsalt.statements.
 *
 * Adding or removing an entry takes the table's lock exclusively.  Reading or changing an entry's
 * totals takes it shared, and then the entry's spinlock.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/float.h"

#include "compat.h"
#include "diagnostics/statements.h"
#include "settings.h"

#define TABLE_NAME "skewsalt statements"
#define FIRST_BAND_MS 0.01

/* A full table drops this share at once, so that few additions pay for a sort. */
#define EVICTED_SHARE 0.1

/* Each eviction multiplies the survivors' weights by this, so that old work makes way for new. */
#define WEIGHT_DECAY 0.9

typedef struct Entry
{
	StatementRow row;
	double weight; /* its total time, decayed */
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

bool
statement_table_exists(void)
{
	return table != NULL;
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
	return entry->row.totals.salted.count > 0 || entry->row.totals.control.all.count > 0;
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
			hash_search(table, &entry->row.key, HASH_REMOVE, NULL);
		else
			entry->weight *= WEIGHT_DECAY;
	}
	list_free(entries);
}

/* The caller holds the lock exclusively.  Another process may have just made the entry. */
static Entry *
make_entry(const StatementKey *key)
{
	Entry *entry = hash_search(table, key, HASH_FIND, NULL);

	if (entry)
		return entry;
	if (hash_get_num_entries(table) >= skewsalt_max_statements)
		evict_entries();
	entry = hash_search(table, key, HASH_ENTER, NULL);
	*entry = (Entry){.row.key = *key};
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

void
add_execution(const StatementKey *key, const Execution *execution)
{
	StatementTotals *totals;
	Entry *entry;

	LWLockAcquire(lock, LW_SHARED);
	entry = hash_search(table, key, HASH_FIND, NULL);
	if (entry == NULL)
	{
		LWLockRelease(lock);
		LWLockAcquire(lock, LW_EXCLUSIVE);
		entry = make_entry(key);
	}

	totals = &entry->row.totals;
	SpinLockAcquire(&entry->mutex);
	add_call(execution->is_salted ? &totals->salted : &totals->core, execution->ms);
	if (execution->is_on_trial)
		add_trial_call(execution->is_salted ? &totals->on_trial : &totals->control, execution->ms);
	totals->spills += execution->has_spilled;
	totals->method_changes += execution->method_changes;
	entry->weight += execution->ms;
	SpinLockRelease(&entry->mutex);
	LWLockRelease(lock);
}

StatementRow *
copy_statement_rows(int *count)
{
	StatementRow *rows;
	List *entries;

	LWLockAcquire(lock, LW_SHARED);
	entries = list_entries();
	*count = list_length(entries);
	rows = palloc_extended(*count * sizeof(StatementRow), MCXT_ALLOC_HUGE);
	foreach_ptr(Entry, entry, entries)
	{
		SpinLockAcquire(&entry->mutex);
		rows[foreach_current_index(entry)] = entry->row;
		SpinLockRelease(&entry->mutex);
	}
	LWLockRelease(lock);
	return rows;
}

static bool
key_matches(const StatementKey *key, const StatementKey *pattern)
{
	return (pattern->userid == 0 || pattern->userid == key->userid) &&
		   (pattern->dbid == 0 || pattern->dbid == key->dbid) &&
		   (pattern->queryid == 0 || pattern->queryid == key->queryid);
}

void
remove_statement_rows(const StatementKey *pattern)
{
	List *entries;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	entries = list_entries();
	foreach_ptr(Entry, entry, entries)
	{
		if (key_matches(&entry->row.key, pattern))
			hash_search(table, &entry->row.key, HASH_REMOVE, NULL);
	}
	LWLockRelease(lock);
}
