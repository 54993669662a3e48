/*
 * set_pushdown.h
 *	  Tells how far core would push an outer block's conditions into a set operation.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_SET_PUSHDOWN_H
#define SKEWSALT_PLANNER_REWRITE_SET_PUSHDOWN_H

#include "nodes/parsenodes.h"

typedef enum SetPushdown
{
	PUSHDOWN_ALL,  /* the same conditions that would reach the leaves of a grouping */
	PUSHDOWN_SOME, /* it depends on the condition */
	PUSHDOWN_NONE,
} SetPushdown;

/* For a block with set operations. */
extern SetPushdown set_pushdown(const Query *block);

/* Whether the block has a condition that might be pushed into a set operation. */
extern bool has_set_condition(Query *block);
extern bool has_volatile_set_condition(Query *block);

/* Such a leaf keeps conditions out of the other leaves too, but only until it is rewritten. */
extern bool has_set_operation_as_leaf(Query *block);

/* Core pushes no condition on a whole row into a set operation, but would into its rewrite. */
extern bool reads_whole_subquery_row(const Query *statement);

#endif
