/*
 * settings.c
 *	  The skewsalt.* parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "access/parallel.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/plancache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "settings.h"

bool skewsalt_enabled = true;
bool skewsalt_force = false;
bool skewsalt_adaptive = true;
double skewsalt_hot_threshold = 0.01;
int skewsalt_salt_buckets = 0;
double skewsalt_split_factor = 5.0;
int skewsalt_split_min_size = 1024;
int skewsalt_max_shared_memory = 32 * 1024;
int skewsalt_debug_turn_rows = 0;
int skewsalt_min_scan_rows = 100000;
int skewsalt_debug_loop_rows = -1;
bool skewsalt_debug_reduce = false;

bool skewsalt_enable_aggregate = true;
bool skewsalt_enable_join = true;
bool skewsalt_enable_reduce = true;
bool skewsalt_enable_window = true;
bool skewsalt_enable_sort = true;
bool skewsalt_enable_subquery = true;
bool skewsalt_enable_scan = true;
bool skewsalt_enable_keyed_scan = true;
bool skewsalt_enable_early_stop = true;
bool skewsalt_enable_estimates = true;

const QueryIds *skewsalt_excluded_queries = NULL;
double skewsalt_control_rate = 0;
bool skewsalt_track_statements = true;
int skewsalt_max_statements = 5000;

static char *excluded_queries_text = NULL;

/* Core keeps a prepared statement's plan whatever settings change.  Ours must reach it. */
static void
replan_if(bool changed)
{
	if (changed)
		ResetPlanCache();
}

/* An assign hook is not told which setting it serves, so each switch needs its own. */
#define SWITCH_HOOK(name)                                                                          \
	static void assign_##name(bool value, void *extra)                                             \
	{                                                                                              \
		replan_if(value != skewsalt_##name);                                                       \
	}

SWITCH_HOOK(enabled)
SWITCH_HOOK(enable_aggregate)
SWITCH_HOOK(enable_join)
SWITCH_HOOK(enable_reduce)
SWITCH_HOOK(enable_window)
SWITCH_HOOK(enable_sort)
SWITCH_HOOK(enable_subquery)
SWITCH_HOOK(enable_scan)
SWITCH_HOOK(enable_keyed_scan)
SWITCH_HOOK(enable_early_stop)
SWITCH_HOOK(enable_estimates)

#define DEFINE_SWITCH(name, description)                                                           \
	DefineCustomBoolVariable("skewsalt." #name, description, NULL, &skewsalt_##name, true,         \
							 PGC_USERSET, GUC_EXPLAIN, NULL, assign_##name, NULL)

static void
assign_control_rate(double value, void *extra)
{
	replan_if(value != skewsalt_control_rate);
}

static bool
parse_query_id(const char *text, int64 *id)
{
	char *end;

	errno = 0;
	*id = strtoi64(text, &end, 10);
	return errno == 0 && *end == '\0' && *id != 0;
}

static bool
check_excluded_queries(char **value, void **extra, GucSource source)
{
	List *items;
	QueryIds *parsed;
	Size size;

	if (!SplitGUCList(pstrdup(*value), ',', &items))
	{
		GUC_check_errdetail("Query ids must be separated by commas.");
		return false;
	}
	if (items == NIL)
		return true;

	size = offsetof(QueryIds, ids) + list_length(items) * sizeof(int64);
	parsed = palloc(size);
	parsed->count = list_length(items);
	foreach_ptr(char, item, items)
	{
		if (!parse_query_id(item, &parsed->ids[foreach_current_index(item)]))
		{
			GUC_check_errdetail("\"%s\" is not a query id.", item);
			GUC_check_errhint("Use the queryid of pg_stat_statements or skewsalt.statements.");
			return false;
		}
	}

	if (compute_query_id == COMPUTE_QUERY_ID_OFF && source >= PGC_S_INTERACTIVE &&
		!IsParallelWorker())
		ereport(WARNING, errmsg("no query is excluded while compute_query_id is off"));

	*extra = alloc_guc_extra(size);
	if (*extra != NULL)
		memcpy(*extra, parsed, size);
	return *extra != NULL;
}

/* Replanning parses a statement again, and so gives an id to one that was prepared without. */
static void
assign_excluded_queries(const char *value, void *extra)
{
	replan_if(excluded_queries_text != NULL && strcmp(value, excluded_queries_text) != 0);
	skewsalt_excluded_queries = extra;
	if (extra != NULL)
		EnableQueryId();
}

/* These take queries back from skewsalt. */
static void
define_switches(void)
{
	DEFINE_SWITCH(enabled, "Lets the planner use salted nodes and hints.");
	DEFINE_SWITCH(enable_aggregate, "Lets the planner use salted aggregation.");
	DEFINE_SWITCH(enable_join, "Lets the planner use salted joins.");
	DEFINE_SWITCH(enable_reduce, "Lets the planner reduce the inputs of joins under a grouping.");
	DEFINE_SWITCH(enable_window, "Lets the planner use salted windows.");
	DEFINE_SWITCH(enable_sort, "Lets the planner use salted sorts.");
	DEFINE_SWITCH(enable_subquery, "Lets the planner use faster forms of subqueries.");
	DEFINE_SWITCH(enable_early_stop, "Lets the planner use other ways to a query's first rows.");
	DEFINE_SWITCH(enable_scan, "Lets the planner use scans in batches of their own.");
	DEFINE_SWITCH(enable_keyed_scan, "Lets a salted join look its keys up in an index.");
	DEFINE_SWITCH(enable_estimates, "Lets the planner use estimates corrected for hot keys.");
	DefineCustomStringVariable("skewsalt.excluded_queries",
							   "Lists the ids of the queries that are planned without skewsalt.",
							   NULL, &excluded_queries_text, "", PGC_USERSET,
							   GUC_LIST_INPUT | GUC_EXPLAIN, check_excluded_queries,
							   assign_excluded_queries, NULL);
	DefineCustomRealVariable(
		"skewsalt.control_rate",
		"Sets the share of executions that get core's plan in place of a salted one.",
		"skewsalt.statements compares their time with that of the rest.", &skewsalt_control_rate, 0,
		0, 1, PGC_USERSET, GUC_EXPLAIN, NULL, assign_control_rate, NULL);
}

static void
define_tracking(void)
{
	DefineCustomBoolVariable("skewsalt.track_statements",
							 "Counts executions in skewsalt.statements.", NULL,
							 &skewsalt_track_statements, true, PGC_SUSET, 0, NULL, NULL, NULL);
	if (!process_shared_preload_libraries_in_progress)
		return;
	DefineCustomIntVariable(
		"skewsalt.max_statements", "Sets the most rows that skewsalt.statements keeps.", NULL,
		&skewsalt_max_statements, 5000, 100, 1000000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	EnableQueryId();
}

void
define_settings(void)
{
	define_switches();
	define_tracking();
	DefineCustomBoolVariable("skewsalt.force", "Uses salted nodes wherever they are legal.",
							 "Ignores cost, size and skew. Meant for tests.", &skewsalt_force,
							 false, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable("skewsalt.adaptive",
							 "Finds hot keys and splits oversized partitions at run time.", NULL,
							 &skewsalt_adaptive, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomRealVariable(
		"skewsalt.hot_threshold", "Sets the share of rows that makes a key hot.", NULL,
		&skewsalt_hot_threshold, 0.01, 0.001, 1.0, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"skewsalt.salt_buckets", "Sets the number of salt values for a hot key.",
		"0 picks it for each key from its skew, and 1 salts nothing.", &skewsalt_salt_buckets, 0, 0,
		MAX_SALT_BUCKETS, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomRealVariable("skewsalt.split_factor",
							 "Sets how many times the median a partition must be to be split.",
							 NULL, &skewsalt_split_factor, 5.0, 1.0, 1000000.0, PGC_USERSET,
							 GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("skewsalt.split_min_size",
							"Sets the size below which an oversized partition is left whole.", NULL,
							&skewsalt_split_min_size, 1024, 0, MAX_KILOBYTES, PGC_USERSET,
							GUC_EXPLAIN | GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"skewsalt.max_shared_memory",
		"Sets the most shared memory that a statement's salted nodes keep rows in.",
		"The rest goes to temporary files.", &skewsalt_max_shared_memory, 32 * 1024, 0,
		MAX_KILOBYTES, PGC_USERSET, GUC_EXPLAIN | GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"skewsalt.debug_turn_rows",
		"Gives every early stop that can have one a second way, with a turn after so many rows.",
		"For tests. 0 leaves it to the costs.", &skewsalt_debug_turn_rows, 0, 0, INT_MAX,
		PGC_USERSET, GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable("skewsalt.min_scan_rows",
							"Sets the fewest rows that a scan must filter to get a SaltedScan.",
							NULL, &skewsalt_min_scan_rows, 100000, 0, INT_MAX, PGC_USERSET,
							GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"skewsalt.debug_loop_rows",
		"Replaces every nested loop that can be, and uses an index for up to so many outer rows.",
		"For tests. -1 leaves it to the costs.", &skewsalt_debug_loop_rows, -1, -1, INT_MAX,
		PGC_USERSET, GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomBoolVariable("skewsalt.debug_reduce",
							 "Reduces every input that it can of the joins under a grouping.",
							 "For tests.", &skewsalt_debug_reduce, false, PGC_USERSET,
							 GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	MarkGUCPrefixReserved("skewsalt");
}
