/*
 * settings.c
 *	  The skewsalt.* parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "settings.h"

bool skewsalt_enabled = true;
bool skewsalt_force = false;
bool skewsalt_adaptive = true;
double skewsalt_hot_threshold = 0.01;
int skewsalt_salt_buckets = 0;
double skewsalt_split_factor = 5.0;
int skewsalt_split_min_size = 1024;
int skewsalt_max_shared_memory = 32 * 1024;
int skewsalt_debug_loop_rows = -1;

bool skewsalt_enable_aggregate = true;
bool skewsalt_enable_join = true;
bool skewsalt_enable_window = true;
bool skewsalt_enable_subquery = true;
bool skewsalt_enable_scan = true;
bool skewsalt_enable_estimates = true;

static void
define_switch(const char *name, const char *description, bool *variable)
{
	DefineCustomBoolVariable(name, description, NULL, variable, true, PGC_USERSET, GUC_EXPLAIN,
							 NULL, NULL, NULL);
}

void
define_settings(void)
{
	define_switch("skewsalt.enabled", "Lets the planner use salted nodes and hints.",
				  &skewsalt_enabled);
	define_switch("skewsalt.enable_aggregate", "Lets the planner use salted aggregation.",
				  &skewsalt_enable_aggregate);
	define_switch("skewsalt.enable_join", "Lets the planner use salted and adaptive joins.",
				  &skewsalt_enable_join);
	define_switch("skewsalt.enable_window", "Lets the planner use salted windows.",
				  &skewsalt_enable_window);
	define_switch("skewsalt.enable_subquery", "Lets the planner use faster forms of subqueries.",
				  &skewsalt_enable_subquery);
	define_switch("skewsalt.enable_scan", "Lets the planner use scans in batches of their own.",
				  &skewsalt_enable_scan);
	define_switch("skewsalt.enable_estimates",
				  "Lets the planner use estimates corrected for hot keys.",
				  &skewsalt_enable_estimates);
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
		"skewsalt.debug_loop_rows",
		"Makes every nested loop that can change to a hash join after so many outer rows.",
		"For tests. -1 leaves it to the costs.", &skewsalt_debug_loop_rows, -1, -1, INT_MAX,
		PGC_USERSET, GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	MarkGUCPrefixReserved("skewsalt");
}
