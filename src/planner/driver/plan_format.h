/*
 * plan_format.h
 *	  Keeps a worker from running a plan that another release of the library made.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_PLAN_FORMAT_H
#define SKEWSALT_PLANNER_DRIVER_PLAN_FORMAT_H

#include "nodes/plannodes.h"

extern void stamp_plan_format(PlannedStmt *plan);
extern void check_plan_format(PlannedStmt *plan);

#endif
