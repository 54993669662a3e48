/*
 * form_costs.h
 *	  Prices a finished plan, with the nodes that were added after core had priced it.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_FORM_COSTS_H
#define SKEWSALT_PLANNER_DRIVER_FORM_COSTS_H

#include "nodes/plannodes.h"

/* For a plan of the current statement. */
extern Cost form_cost(const PlannedStmt *statement);

#endif
