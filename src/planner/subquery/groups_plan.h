/*
 * groups_plan.h
 *	  Plans the computing of all the groups of a correlated scalar aggregate.
 */
#ifndef SKEWSALT_PLANNER_SUBQUERY_GROUPS_PLAN_H
#define SKEWSALT_PLANNER_SUBQUERY_GROUPS_PLAN_H

#include "nodes/pathnodes.h"

#include "subquery/subquery_plan.h"

/* A subquery that has been planned, and carried a copy of itself. */
typedef struct GroupsCandidate
{
	PlannerInfo *root;
	Query *copy;
	List *outer_params; /* the plan_params of each enclosing block at that time, innermost first */

	int plan_id;	/* of the groups among the statement's subplans, or 0 if they have none */
	bool is_serial; /* as workers may call the subquery, and cannot have workers */
	bool has_own_subplans;
	GroupsPlan plan;
} GroupsCandidate;

/* To be called when the block's paths are complete.  Returns NULL if it carried no copy. */
extern GroupsCandidate *make_groups_candidate(PlannerInfo *root);

/* Sets plan_id and plan, unless the subquery cannot be answered from its groups. */
extern void plan_all_groups(GroupsCandidate *candidate, Cost statement_cost);

#endif
