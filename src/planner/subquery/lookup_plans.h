/*
 * lookup_plans.h
 *	  Puts a SaltedLookup in front of each Seq Scan that picks rows by a subquery's parameters.
 */
#ifndef SKEWSALT_PLANNER_SUBQUERY_LOOKUP_PLANS_H
#define SKEWSALT_PLANNER_SUBQUERY_LOOKUP_PLANS_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* For a finished plan of a correlated subquery, whose keys are Params.  Returns its new top. */
extern Plan *add_lookup_nodes(PlannerGlobal *glob, Plan *plan, List *keys);

#endif
