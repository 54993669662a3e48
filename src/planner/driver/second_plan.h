/*
 * second_plan.h
 *	  Gives a statement another plan as it starts, for a hot key or as a control.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_SECOND_PLAN_H
#define SKEWSALT_PLANNER_DRIVER_SECOND_PLAN_H

#include "executor/executor.h"
#include "nodes/extensible.h"

#include "planner/driver/driver.h"

typedef enum PlanPurpose
{
	PLAN_FIRST,
	PLAN_FOR_KEYS, /* the values that one execution has */
	PLAN_CONTROL,  /* core's, see control.c */
} PlanPurpose;

/* What a plan carries from the planner to its executions. */
typedef struct PlanNotes
{
	ExtensibleNode node;
	PlanPurpose purpose;
	bool is_on_trial;	  /* it is a control, or it differs from core's while controls are drawn */
	double unrecorded_ms; /* of planning and starting, for the next execution to be charged with */

	/* What it takes to plan the statement again. */
	Query *query;
	int cursor_options;
	bool is_generic;

	List *late_keys;	  /* LateKey */
	bool is_for_hot_key;  /* and would be a loss for another */
	PlannedStmt *control; /* once one was drawn */

	/* Of a second plan. */
	PlannedStmt *first;
	MemoryContext context; /* which ends with the execution; NULL if the plan is kept */
} PlanNotes;

extern void register_plan_notes(void);
extern PlanNotes *notes_of(const PlannedStmt *plan); /* NULL for most plans */

/* Once the statement is planned. */
extern void prepare_second_plan(const Statement *statement, bool is_on_trial, double planning_ms);

extern PlannedStmt *plan_again(const QueryDesc *execution, const PlanNotes *first,
							   PlanPurpose purpose);

/*
 * Tells the planner's hook why it is called, and sets is_generic if that is not for a first plan.
 */
extern PlanPurpose take_purpose(const char *source, bool *is_generic);

/*
 * These stand for the executor's start, and follow its end.  Both may set execution->plannedstmt.
 */
extern void start_chosen_plan(QueryDesc *execution, int eflags, ExecutorStart_hook_type start);
extern void release_second_plan(QueryDesc *execution, const PlanNotes *notes);

extern double ms_since(instr_time start);

/* control.c.  Returns core's plan, or NULL if the execution is no control. */
extern PlannedStmt *draw_control(const QueryDesc *execution, PlanNotes *notes);

#endif
