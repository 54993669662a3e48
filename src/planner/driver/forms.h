/*
 * forms.h
 *	  Compares the plans of a statement's forms.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_FORMS_H
#define SKEWSALT_PLANNER_DRIVER_FORMS_H

#include "nodes/plannodes.h"

/* Each of these takes finished plans of the current statement. */

/* Whether the best plan so far is slow enough to repay planning the statement again. */
extern bool is_worth_another_form(const PlannedStmt *best);

extern bool is_better_form(const PlannedStmt *other, const PlannedStmt *best);

/* Gives the plan the privilege checks and dependencies of the statement as it was written. */
extern void inherit_checks(PlannedStmt *plan, PlannedStmt *written);

/* Whether the plan would ask for the right to a table that the statement as written does not. */
extern bool adds_checks(const PlannedStmt *plan, const PlannedStmt *written);

#endif
