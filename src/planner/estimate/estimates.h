/*
 * estimates.h
 *	  Corrects core's row estimates for hot keys.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_ESTIMATES_H
#define SKEWSALT_PLANNER_ESTIMATE_ESTIMATES_H

#include "nodes/pathnodes.h"

#include "planner/estimate/join_columns.h"
#include "stats/hot_keys.h"

/* The result of find_join_classes(), which is called once for each query block. */
extern List *block_join_classes(PlannerInfo *root);

/* Raises the rows and cost of a block's index paths if a nested loop would pass them hot keys. */
extern void correct_lookups(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);

extern void correct_join_rows(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
							  RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);

/* At most how many times more rows that has given the block than core expected; at least 1. */
extern double block_raised_by(PlannerInfo *root);

/* A HotKey for each visible value of a user column that is hot among a table's or a join's rows. */
extern List *hot_keys_of_rel(PlannerInfo *root, RelOptInfo *rel, Var *column);

/* A short block is spared the trace of hot keys, and the passes over its joins. */
extern void note_short_block(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);
extern bool block_is_short(PlannerInfo *root);

/* Whether the trace has found that filters remove all the column's hot keys from this join. */
extern bool join_lacks_hot_keys(PlannerInfo *root, Relids relids, const JoinColumn *column);

/* Use this for core's estimate_num_groups().  It never gives more. */
extern double estimate_groups(PlannerInfo *root, List *keys, double input_rows);

/* As estimate_key_skew().  The result is shared, and a block's declared_skew must not vary. */
extern KeySkew cached_key_skew(PlannerInfo *root, List *key_exprs, List *declared_skew);

/* short_blocks.c.  Each of the block's tables must have its paths. */
extern bool has_short_chain(PlannerInfo *root);

/* doubt.c.  The rows of a table, subquery or join if its parameters and joins pick the hot keys. */
extern double worst_case_rows(PlannerInfo *root, RelOptInfo *rel);

/* Whether that is well above the estimate, in a way that another plan could make up for. */
extern bool rows_are_doubtful(PlannerInfo *root, RelOptInfo *rel);

/* The same for the join of all the block's tables, once it is planned. */
extern bool block_is_doubtful(PlannerInfo *root);

/* The rows of a column's hottest key apart from NULL, after its rel's filters.  Or 0. */
extern double hottest_key_rows(PlannerInfo *root, Node *column);

#endif
