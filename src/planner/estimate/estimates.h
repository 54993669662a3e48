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

extern void correct_join_rows(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
							  RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);

/* At most how many times more rows that has given the block than core expected; at least 1. */
extern double block_raised_by(PlannerInfo *root);

/* The share of a join's rows that the hottest traced value of the column has, if it is hot. */
extern double hottest_joined_share(PlannerInfo *root, RelOptInfo *join, const Var *column);

/* A short block is spared the trace of hot keys, and the passes over its joins. */
extern void note_short_block(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);

/* Whether a join column has any, unless the block is short or its filters remove them. */
extern bool block_joins_on_hot_keys(PlannerInfo *root);

/* Use this for core's estimate_num_groups().  It never gives more. */
extern double estimate_groups(PlannerInfo *root, List *keys, double input_rows);

/* As estimate_key_skew().  The result is shared, and a block's declared_skew must not vary. */
extern KeySkew cached_key_skew(PlannerInfo *root, List *key_exprs, List *declared_skew);

/* short_blocks.c.  Each of the block's tables must have its paths. */
extern bool has_short_chain(PlannerInfo *root);

#endif
