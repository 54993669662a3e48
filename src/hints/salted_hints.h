/*
 * salted_hints.h
 *	  Passes hints to the planning of salted nodes, and learns what came of them.
 */
#ifndef SKEWSALT_HINTS_SALTED_HINTS_H
#define SKEWSALT_HINTS_SALTED_HINTS_H

#include "planner/verdict.h"

extern void install_salted_hints(void);

/* The cause for a warning, when a hint required the path that was refused. */
extern const char *describe_refusal(Refusal refusal);

#endif
