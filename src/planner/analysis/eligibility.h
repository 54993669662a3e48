/*
 * eligibility.h
 *	  The reasons for a refusal that several passes share.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_ELIGIBILITY_H
#define SKEWSALT_PLANNER_ANALYSIS_ELIGIBILITY_H

#include "nodes/parsenodes.h"
#include "nodes/pathnodes.h"

#include "planner/context/options.h"
#include "planner/context/verdict.h"

/* The checks that cost next to nothing.  rows counts the inputs and the output. */
extern Refusal refuse_at_a_glance(PlannerInfo *root, const PathOptions *options, double rows);

/* Use this for core's contain_volatile_functions(), which does not look inside SubPlans. */
extern bool contains_volatile(PlannerInfo *root, void *exprs);
extern bool block_is_volatile(PlannerInfo *root);

/* columns are those of the node's inputs, and exprs all that it evaluates. */
extern Refusal refuse_expressions(PlannerInfo *root, List *columns, List *exprs);

/* If so, no salted node may run in parallel. */
extern bool limit_may_change(const PlannerInfo *root);

extern SerialCause find_serial_cause(const PlannerInfo *root, const RelOptInfo *rel,
									 const PathOptions *options, bool can_share_input);

/* setting_changes.c.  What a statement's rows depend on, apart from its tables. */
typedef struct Dependence
{
	bool on_changing_settings;
	bool on_identity; /* the role, or a setting that may name a tenant */
	bool on_parameters;
	List *on_children_of; /* targets whose triggers could change a setting that it reads */
	List *blocks;		  /* each Query, to spare a short statement other searches for them */
} Dependence;

extern Dependence find_dependence(const Query *query, int cursor_options);
extern bool children_may_change_settings(const List *parents, PlannedStmt *plan);

/* ties.c.  Whether other rows among a LIMIT's ties could make a column, or a reader of it, fail. */
extern bool ties_may_fail(PlannerInfo *root, const List *columns, const List *computed);

/* The operator that puts the aggregate's result first, if it is a builtin kind of min or max. */
extern Oid extreme_operator(Oid aggregate);

#endif
