/*
 * second_plan.h
 *	  Gives a statement another plan as it starts, if its key turns out to be hot.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_SECOND_PLAN_H
#define SKEWSALT_PLANNER_DRIVER_SECOND_PLAN_H

#include "executor/execdesc.h"
#include "nodes/extensible.h"

#include "planner/driver/driver.h"

/* What a plan carries from the planner to its executions. */
typedef struct PlanNotes
{
	ExtensibleNode node;

	/* What it takes to plan the statement again. */
	Query *query;
	int cursor_options;
	bool is_generic;

	List *late_keys;	 /* LateKey */
	bool is_for_hot_key; /* and would be a loss for another */

	/* Of a second plan. */
	PlannedStmt *first;
	MemoryContext context; /* which ends with the execution */
} PlanNotes;

/* The first plan's notes, if the statement with this text is being planned as it starts. */
extern const PlanNotes *take_pending_replan(const char *source);

extern void register_plan_notes(void);
extern PlanNotes *notes_of(const PlannedStmt *plan); /* NULL for most plans */

/* Once the statement is planned. */
extern void prepare_second_plan(const Statement *statement);

/* Before the executor starts, and after it has ended.  Both may change execution->plannedstmt. */
extern void choose_plan(QueryDesc *execution, int eflags);
extern void release_second_plan(QueryDesc *execution, const PlanNotes *notes);

#endif
