/*
 * skewsalt.c
 *	  Loads the extension: its settings, nodes and hooks.  Those of the executor are here.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "fmgr.h"

#include "compat.h"
#include "diagnostics/activation.h"
#include "diagnostics/advise.h"
#include "diagnostics/statements.h"
#include "hints/statement_hints.h"
#include "planner/context/nodes.h"
#include "planner/driver/second_plan.h"
#include "runtime/settings_watch.h"
#include "settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
static ExecutorEnd_hook_type next_end;

static void
start_execution(QueryDesc *query, int eflags)
{
	if (IsParallelWorker())
		check_plan_format(query->plannedstmt);
	start_chosen_plan(query, eflags, next_start);
	watch_execution(query);
}

static void
run_execution(QueryDesc *query, ScanDirection direction, uint64 count EXECUTE_ONCE_PARAMETER)
{
	if (query->already_executed)
		note_resumed_query();
	next_run(query, direction, count EXECUTE_ONCE_ARGUMENT);
}

static void
end_execution(QueryDesc *query)
{
	const PlanNotes *notes = notes_of(query->plannedstmt);

	record_execution(query);
	next_end(query);
	release_second_plan(query, notes);
}

void
_PG_init(void)
{
	define_settings();
	install_drop_hook();
	request_statement_table();
	register_nodes();
	register_plan_notes();
	install_planner_hooks();
	add_planner_client(&hints_client);
	add_planner_client(&verdict_log_client);

	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_execution;
	next_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_execution;
	next_end = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorEnd_hook = end_execution;
}
