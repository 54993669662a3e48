/*
 * membership_plans.h
 *	  Puts a SaltedMembership in front of each IN, NOT IN or <> ALL that core does not hash.
 */
#ifndef SKEWSALT_PLANNER_SUBQUERY_MEMBERSHIP_PLANS_H
#define SKEWSALT_PLANNER_SUBQUERY_MEMBERSHIP_PLANS_H

#include "nodes/plannodes.h"

/* A callback of the registry. */
extern void add_membership_nodes(PlannedStmt *statement);

#endif
