/*
 * driver.h
 *	  Owns core's planner hooks, and leads the nodes and clients through a statement's planning.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_DRIVER_H
#define SKEWSALT_PLANNER_DRIVER_DRIVER_H

#include "planner/context/statement.h"

extern void install_planner_driver(void);
extern void add_planner_client(const PlannerClient *client);

/* If so, a join that a client intercepts is seen by no other extension. */
extern bool driver_hears_joins_first(void);

/* Core's own plan for the current statement, made when first asked for.  NULL if unavailable. */
extern Form *core_form(void);

#endif
