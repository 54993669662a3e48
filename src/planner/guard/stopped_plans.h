/*
 * stopped_plans.h
 *	  Searches a finished plan of core's for work that it may leave undone, and that could fail.
 */
#ifndef SKEWSALT_PLANNER_GUARD_STOPPED_PLANS_H
#define SKEWSALT_PLANNER_GUARD_STOPPED_PLANS_H

#include "nodes/plannodes.h"

/* False only if no early stop keeps a row from an expression that can fail or is volatile. */
extern bool stop_may_hide_error(const PlannedStmt *statement, bool caller_may_stop);

#endif
