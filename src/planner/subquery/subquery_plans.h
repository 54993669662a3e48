/*
 * subquery_plans.h
 *	  Puts nodes in front of subqueries, and lets workers call them.
 */
#ifndef SKEWSALT_PLANNER_SUBQUERY_SUBQUERY_PLANS_H
#define SKEWSALT_PLANNER_SUBQUERY_SUBQUERY_PLANS_H

#include "nodes/pathnodes.h"

#include "subquery/subquery_plan.h"

/* A block that carried a copy of itself, or is known to be correlated. */
typedef struct Subquery
{
	PlannerInfo *root;
	SubPlan *subplan; /* NULL for one in FROM */
	bool filtered;	  /* core may have moved conditions of the outer query into it */
	bool wanted;
	SubqueryPlan plan;

	Query *copy;		/* or NULL */
	List *outer_params; /* each enclosing block's plan_params when it was planned, inner first */
	int groups_id;		/* among the statement's subplans, or 0 if its groups have no plan */
	bool is_serial;		/* that plan is, as workers may call the subquery and cannot have workers */
	bool has_own_subplans;
} Subquery;

/* Passes, in the order of their calls. */
extern void mark_lateral_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);
extern void survey_subqueries(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
							  void *extra);
extern void offer_subquery_to_workers(PlannerInfo *root, RelOptInfo *input_rel,
									  RelOptInfo *final_rel, void *extra);
extern void add_subquery_nodes(PlannedStmt *statement);
extern void add_membership_nodes(PlannedStmt *statement);
extern void finish_worker_calls(PlannedStmt *statement);
extern Query *call_subqueries_in_workers(const Query *query);

/* Uses the copy up.  Sets groups_id, unless the subquery cannot be answered from its groups. */
extern void plan_all_groups(Subquery *subquery, Cost statement_cost);

/* For a finished plan of a correlated subquery.  Returns its new top. */
extern Plan *add_lookup_nodes(PlannerGlobal *glob, Plan *plan, Bitmapset *key_ids);

#endif
