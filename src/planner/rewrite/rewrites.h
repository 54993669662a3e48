/*
 * rewrites.h
 *	  The other forms of a statement, and what their rewrites share.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_REWRITES_H
#define SKEWSALT_PLANNER_REWRITE_REWRITES_H

#include "nodes/parsenodes.h"
#include "utils/selfuncs.h"

#include "planner/analysis/query_search.h"
#include "subquery/subquery_plan.h"

/* About what a SaltedSubquery needs for a group. */
#define GROUP_BYTES 64

/* Each returns a rewritten copy, or NULL if no part of the query suits it. */
extern Query *join_not_in(const Query *query);
extern Query *join_scalar_aggregates(const Query *query);
extern Query *group_set_operations(const Query *query);
extern Query *join_after_grouping(const Query *query);

/* A quick test, which every block that suits join_after_grouping() passes. */
extern bool groups_join_by_many_keys(const Query *block);

/* Whether the entry is the UNION ALL that a rewritten set operation groups. */
extern bool is_set_operation_input(const RangeTblEntry *entry);

/* set_estimates.c */
extern bool describe_set_column(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
								VariableStatData *variable);
extern void correct_set_copies(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
							   void *extra);

/* Whether the conditions of an outer block may reach this one. */
extern bool is_under_conditions(const NestedBlock *block);

/* False only if no condition or source can fail in such an outer block. */
extern bool outer_blocks_may_fail(const NestedBlock *block);

/* The same, for the block's own conditions and sources too. */
extern bool merged_blocks_may_fail(const NestedBlock *block);

/* Has each subquery that decorrelate() may be asked about carry a copy of itself. */
extern void attach_subquery_copies(Query *statement);

/* Takes that copy from a block that is being planned.  Returns NULL if it has none. */
extern Query *detach_subquery_copy(Query *block);

/*
 * Uses the copy up, and returns the query for its groups, or NULL if they would not answer as it
 * does.  The plan reads their columns, the keys first, as INDEX_VAR.  It may still hold Vars of
 * outer queries.  For a key that has no group, it is to be given a row of NULLs.
 */
extern Query *decorrelate(Query *copy, GroupsPlan *plan);

#endif
