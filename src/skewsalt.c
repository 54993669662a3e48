/*
 * skewsalt.c
 *	  Loads the extension: its settings, nodes and hooks.
 */
#include "postgres.h"

#include "fmgr.h"

#include "diagnostics/activation.h"
#include "diagnostics/advise.h"
#include "diagnostics/statement_table.h"
#include "executor_hooks.h"
#include "hints/client.h"
#include "planner/context/nodes.h"
#include "planner/driver/second_plan.h"
#include "settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	define_settings();
	install_drop_hook();
	request_statement_table();
	install_executor_hooks();
	register_nodes();
	register_plan_notes();
	install_planner_hooks();
	add_planner_client(&hints_client);
	add_planner_client(&verdict_log_client);
}
