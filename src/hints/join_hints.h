/*
 * join_hints.h
 *	  Forces the join methods that hints ask for.
 */
#ifndef SKEWSALT_HINTS_JOIN_HINTS_H
#define SKEWSALT_HINTS_JOIN_HINTS_H

#include "planner/options.h"

extern void install_join_hints(void);

/* Adjusts the options for the method that is being forced, if one is. */
extern void apply_join_hint_options(PathOptions *options);

#endif
