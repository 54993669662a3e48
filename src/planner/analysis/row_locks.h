/*
 * row_locks.h
 *	  Tells what a statement that locks or changes rows leaves us free to do.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_ROW_LOCKS_H
#define SKEWSALT_PLANNER_ANALYSIS_ROW_LOCKS_H

#include "nodes/pathnodes.h"

typedef enum Technique
{
	USE_JOIN, /* a SaltedJoin */
	USE_OTHER_FORM,
	USE_KEPT_RESULTS, /* of a correlated subquery */
	USE_SALTED_SCAN,
	USE_BOUND, /* anything that makes only as many of a block's rows as its LIMIT asks for */
} Technique;

/* For Statement.row_locks. */
extern int find_row_locks(const List *blocks, bool has_inner_tables);

/* For a block of the current statement that core is planning. */
extern void note_row_locks(const PlannerInfo *root);

/* root is the block in which the technique would be used, or NULL for the whole statement. */
extern bool row_locks_allow(Technique technique, const PlannerInfo *root);

#endif
