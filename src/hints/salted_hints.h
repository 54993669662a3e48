/*
 * salted_hints.h
 *	  Passes hints to the planning of salted nodes, and learns what came of them.
 */
#ifndef SKEWSALT_HINTS_SALTED_HINTS_H
#define SKEWSALT_HINTS_SALTED_HINTS_H

#include "planner/context/options.h"
#include "planner/context/verdict.h"

/* Callbacks of hints_client. */
extern void apply_hint_options(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
							   PathOptions *options);
extern void note_hinted_verdict(const Verdict *verdict);

#endif
