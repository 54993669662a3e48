/*
 * control.h
 *	  The control group: executions that skewsalt.control_rate leaves to core's plan.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_CONTROL_H
#define SKEWSALT_PLANNER_DRIVER_CONTROL_H

#include "nodes/plannodes.h"

/* Set while a diagnostic function plans, since it must see the salted plan. */
extern bool control_suspended;

extern bool control_is_on(void);

/* Whether the statement about to be planned is a control, should its plan have a salted node. */
extern bool draw_control(void);

/* Notes that a draw chose the plan, which is therefore good for one execution. */
extern void mark_drawn_plan(PlannedStmt *plan, bool is_control);

extern bool is_control_plan(const PlannedStmt *plan);

/* If a draw chose the plan, has the plan cache make a new one for the next execution. */
extern void expire_drawn_plan(const PlannedStmt *plan);

#endif
