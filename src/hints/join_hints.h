/*
 * join_hints.h
 *	  Forces the join methods that hints ask for.
 */
#ifndef SKEWSALT_HINTS_JOIN_HINTS_H
#define SKEWSALT_HINTS_JOIN_HINTS_H

#include "planner/options.h"
#include "planner/verdict.h"

extern void install_join_hints(void);

/* Adjusts the options for the method that is being forced, if one is. */
extern void apply_join_hint_options(PathOptions *options);

/* Takes note of why SaltedJoin declined the join that is being planned. */
extern void note_join_refusal(Refusal refusal);

#endif
