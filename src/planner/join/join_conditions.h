/*
 * join_conditions.h
 *	  Finds what a join can do with its conditions, other than check them on every pair.
 */
#ifndef SKEWSALT_PLANNER_JOIN_JOIN_CONDITIONS_H
#define SKEWSALT_PLANNER_JOIN_JOIN_CONDITIONS_H

#include "planner/join/join_paths.h"

/* A copy of the clause with the build side on its left, or NULL if it cannot be a key. */
extern OpExpr *as_key_clause(const RestrictInfo *info, RelOptInfo *const *rels);

/* Sets the spec's bounds or its search_cond, if a condition allows.  It needs the pairs. */
extern void choose_search(PlannerInfo *root, JoinSpec *spec);

/*
 * Replaces each part of the spec's search that reads one side alone by a PlaceHolderVar, which it
 * adds to that side's list in hoisted[].  Does the same in the conditions, where that saves work.
 */
extern List *hoist_operands(PlannerInfo *root, JoinSpec *spec, List *conditions, List **hoisted);

#endif
