/*
 * cursors.h
 *	  Tells what a cursor can do with a plan, besides reading it forwards.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_CURSORS_H
#define SKEWSALT_PLANNER_DRIVER_CURSORS_H

#include "nodes/plannodes.h"

/* Whether a cursor that says neither SCROLL nor NO SCROLL would be able to go back. */
extern bool scrolls_by_default(const PlannedStmt *plan, int cursor_options);

/* The OIDs of the tables in which WHERE CURRENT OF can find the cursor's row without a row lock. */
extern List *tables_with_current_row(const PlannedStmt *plan);

#endif
