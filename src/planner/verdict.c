/*
 * verdict.c
 *	  What the planner decided about one join or grouping, and why.
 */
#include "postgres.h"

#include "planner/verdict.h"

VerdictHook verdict_hook = NULL;
