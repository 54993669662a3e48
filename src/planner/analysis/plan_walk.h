/*
 * plan_walk.h
 *	  Visits the nodes of a finished plan.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_PLAN_WALK_H
#define SKEWSALT_PLANNER_ANALYSIS_PLAN_WALK_H

#include "nodes/plannodes.h"

/* Returns the node, or one to put in its place. */
typedef Plan *(*PlanVisitor)(Plan *plan, void *context);

/* A node is visited after its inputs.  Subplans are not among them. */
extern Plan *walk_plan(Plan *plan, PlanVisitor visit, void *context);

/* Walks the main plan and every subplan. */
extern void walk_statement(PlannedStmt *statement, PlanVisitor visit, void *context);

/* Returns the only child of a node that passes rows on, ready to take its place. */
extern Plan *remove_top_node(Plan *top);

/* What a node evaluates for its rows, apart from its keys, and the SubPlans in that. */
extern List *plan_expressions(const Plan *plan);
extern List *called_subplans(const Plan *plan);
extern bool collect_subplans(Node *node, List **subplans);

#endif
