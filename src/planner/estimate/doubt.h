/*
 * doubt.h
 *	  How far a hot key could put a rel's rows above their estimate.
 *
 * Call these while paths are being made, with a table, a subquery or a join of the block.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_DOUBT_H
#define SKEWSALT_PLANNER_ESTIMATE_DOUBT_H

#include "nodes/pathnodes.h"

/* The rows if the parameters and joins that select them pick the hot keys.  At least rel->rows. */
extern double worst_case_rows(PlannerInfo *root, RelOptInfo *rel);

/* Whether that is well above the estimate, in a way that another plan could make up for. */
extern bool rows_are_doubtful(PlannerInfo *root, RelOptInfo *rel);

/* The same for the join of all the block's tables, once it is planned. */
extern bool block_is_doubtful(PlannerInfo *root);

/*
 * The rows of a column's hottest key apart from NULL, after its rel's filters.  0 if none is hot.
 */
extern double hottest_key_rows(PlannerInfo *root, Node *column);

#endif
