/*
 * query_search.h
 *	  Applies a rewrite to those of a statement's query blocks that it suits.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_QUERY_SEARCH_H
#define SKEWSALT_PLANNER_ANALYSIS_QUERY_SEARCH_H

#include "nodes/pathnodes.h"

/* Each join that a rewrite adds to a block multiplies the orders that core must consider. */
#define MAX_ADDED_JOINS 4

/* A query block, and the way to it from the outermost one. */
typedef struct NestedBlock
{
	Query *query;
	const struct NestedBlock *outer; /* NULL for the outermost */
	const Node *link;				 /* the outer block's RangeTblEntry, CTE or SubLink for it */
} NestedBlock;

/*
 * Returns a copy in which the blocks that suit are rewritten in place, inner ones first, or NULL if
 * that changes nothing.  Recursive CTEs are left alone, since core requires their exact form.
 */
extern Query *rewrite_blocks(const Query *query, bool (*suits)(const NestedBlock *block),
							 void (*rewrite)(const NestedBlock *block));

/* Whether the query or a block within it suits. */
extern bool any_block(const Query *query, bool (*suits)(Query *block));

extern int count_blocks(const Query *query);

/* The subplan of the CTE that one of the block's entries reads, or zero if it has none yet. */
extern int cte_plan_id(const PlannerInfo *root, const RangeTblEntry *entry);

extern bool reads_cte(Query *block);
extern bool reads_ordered_source(const Query *query);

/* A join may change the order of the block's rows, and how often its conditions are evaluated. */
extern bool may_add_join(Query *block);

#endif
