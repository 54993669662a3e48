/*
 * write_joins.h
 *	  What is particular to the joins of an UPDATE, a DELETE or a MERGE.
 */
#ifndef SKEWSALT_PLANNER_JOIN_WRITE_JOINS_H
#define SKEWSALT_PLANNER_JOIN_WRITE_JOINS_H

#include "planner/join/join_paths.h"

/* Makes an estimated inner join a semi join, if a target row's first pair does all that the others
 * would. */
extern void join_targets_once(PlannerInfo *root, JoinSpec *spec);

/* Whether the join would give a row's identity in a form that name_row_identities() misses. */
extern bool has_copied_identity(const JoinSpec *spec);

/* Leaves out the whole rows that a write carries for rechecks, whose fields nothing reads. */
extern List *without_marked_rows(const PlannerInfo *root, List *columns);

extern void name_row_identities(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
								void *extra);

#endif
