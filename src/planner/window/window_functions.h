/*
 * window_functions.h
 *	  Decides which window functions a SaltedWindow computes itself, and how.
 */
#ifndef SKEWSALT_PLANNER_WINDOW_WINDOW_FUNCTIONS_H
#define SKEWSALT_PLANNER_WINDOW_WINDOW_FUNCTIONS_H

#include "nodes/parsenodes.h"

#include "window/window_plan.h"

typedef struct FunctionInputs
{
	List *available;	/* the expressions that the node's child computes */
	List *columns;		/* those that the node computes and stores; it grows */
	bool may_skip_rows; /* a run condition or a LIMIT lets core skip rows */
} FunctionInputs;

/* Returns false if the function is left to core. */
extern bool plan_window_function(const WindowFunc *function, const WindowClause *window,
								 FunctionInputs *inputs, FunctionPlan *plan);

#endif
