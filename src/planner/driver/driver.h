/*
 * driver.h
 *	  Leads a statement through planning.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_DRIVER_H
#define SKEWSALT_PLANNER_DRIVER_DRIVER_H

#include "planner/context/statement.h"

/* hooks.c */
extern void install_planner_hooks(void);

/* If so, a join that a client intercepts is seen by no other extension. */
extern bool driver_hears_joins_first(void);

/* driver.c.  A request is a Statement whose planning has not begun. */
extern void add_planner_client(const PlannerClient *client);
extern bool has_salted_node(PlannedStmt *plan);
extern PlannedStmt *drive_planner(Query *query, const char *source, int cursor_options,
								  ParamListInfo params);
extern PlannedStmt *plan_statement(Query *query, const Statement *request);
extern PlannedStmt *plan_as_core(Query *query, const Statement *request);

/* cursors.c */
extern PlannedStmt *plan_cursor(Query *query, const Statement *request);

/* forms.c.  Leaves statement->form at the one to keep. */
extern void plan_forms(Statement *statement, Query *query);

/* If some block does, plan_forms() needs statement->unplanned. */
extern bool has_part_to_rewrite(Query *block);

/* Whether the plan runs long enough to repay a planning that follows known joins. */
extern bool is_worth_planning_again(const Form *form);

/* join_orders.c.  An InputPair for each join in the paths that a join search has ended with. */
extern List *surviving_joins(PlannerInfo *root, const RelOptInfo *top_rel,
							 const List *initial_rels);

/* Stands for the search, or returns NULL if the statement's known joins do not cover it. */
extern RelOptInfo *follow_known_joins(PlannerInfo *root, List *initial_rels);

/* verify.c.  With assertions, raises an error that names the last step if the plan is malformed. */
extern void verify_plan(PlannedStmt *plan, const char *last_step, bool is_finished);

/* plan_format.c */
extern void stamp_plan_format(PlannedStmt *plan);
extern void check_plan_format(PlannedStmt *plan);

/* exclusion.c */
extern bool is_excluded(const Query *query, const char *source);

/* The id by which users know a query that was planned with this text; 0 if it has none. */
extern int64 known_query_id(int64 own_id, const char *source);

/* control.c */
extern bool control_suspended; /* by a diagnostic function, which must see the salted plan */
extern bool control_is_on(void);

/* The same for two plans that differ only in their estimates. */
extern uint64 shape_of_plan(PlannedStmt *plan);

#endif
