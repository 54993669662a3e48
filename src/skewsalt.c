/*
 * skewsalt.c
 *	  Loads the extension: its settings, nodes and planner hooks.
 */
#include "postgres.h"

#include "fmgr.h"

#include "diagnostics/activation.h"
#include "diagnostics/planning_log.h"
#include "hints/client.h"
#include "planner/driver.h"
#include "settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	define_settings();
	install_drop_hook();
	install_planner_driver();
	add_planner_client(&hints_client);
	add_planner_client(&planning_log_client);
}
