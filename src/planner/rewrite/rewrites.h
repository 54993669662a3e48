/*
 * rewrites.h
 *	  The other forms of a statement, and what their rewrites share.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_REWRITES_H
#define SKEWSALT_PLANNER_REWRITE_REWRITES_H

#include "nodes/parsenodes.h"
#include "utils/selfuncs.h"

#include "planner/analysis/query_search.h"

/* Each returns a rewritten copy, or NULL if no part of the query suits it. */
extern Query *join_not_in(const Query *query);
extern Query *join_scalar_aggregates(const Query *query);
extern Query *group_set_operations(const Query *query);

/* Whether the entry is the UNION ALL that a rewritten set operation groups. */
extern bool is_set_operation_input(const RangeTblEntry *entry);

/* set_estimates.c */
extern bool describe_set_column(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
								VariableStatData *variable);
extern void correct_set_copies(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
							   void *extra);

/* False only if no condition or source can fail in an outer block whose conditions reach this. */
extern bool outer_blocks_may_fail(const NestedBlock *block);

/* The same, for the block's own conditions and sources too. */
extern bool merged_blocks_may_fail(const NestedBlock *block);

#endif
