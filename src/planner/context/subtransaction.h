/*
 * subtransaction.h
 *	  Calls a function whose errors need not end the statement.
 */
#ifndef SKEWSALT_PLANNER_CONTEXT_SUBTRANSACTION_H
#define SKEWSALT_PLANNER_CONTEXT_SUBTRANSACTION_H

/*
 * Returns the error that the function raised, or NULL.  What it did is rolled back unless it
 * succeeds and keeps is set.  It runs in the caller's memory context.  Not for parallel mode.
 */
extern ErrorData *call_in_subtransaction(void (*function)(void *), void *argument, bool keeps);

#endif
