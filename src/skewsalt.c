/*
 * skewsalt.c
 *	  Loads the extension: its settings, nodes and planner hooks.
 */
#include "postgres.h"

#include "fmgr.h"

#include "diagnostics/activation.h"
#include "diagnostics/planning_log.h"
#include "hints/hooks.h"
#include "planner/hooks.h"
#include "settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	define_settings();
	install_drop_hook();
	install_path_hooks();
	install_planning_log_hook();
	install_hint_hooks();
}
