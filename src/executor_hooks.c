/*
 * executor_hooks.c
 *	  Owns core's executor hooks.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"

#include "compat.h"
#include "diagnostics/statements.h"
#include "executor_hooks.h"
#include "planner/driver/second_plan.h"
#include "runtime/settings_watch.h"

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
install_executor_hooks(void)
{
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_execution;
	next_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_execution;
	next_end = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorEnd_hook = end_execution;
}
