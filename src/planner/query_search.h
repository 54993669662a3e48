/*
 * query_search.h
 *	  Applies a rewrite to those of a statement's query blocks that it suits.
 */
#ifndef SKEWSALT_PLANNER_QUERY_SEARCH_H
#define SKEWSALT_PLANNER_QUERY_SEARCH_H

#include "nodes/parsenodes.h"

/*
 * Returns NULL if no block suits.  Otherwise returns a copy in which those that do are rewritten in
 * place, inner ones first.  Recursive CTEs are left alone, since core requires their exact form.
 * So is a statement that locks, updates or deletes rows.
 */
extern Query *rewrite_blocks(const Query *query, bool (*suits)(Query *block),
							 void (*rewrite)(Query *block));

/* Whether the query or a block within it suits. */
extern bool any_block(const Query *query, bool (*suits)(Query *block));

extern bool has_row_marks(Query *block);
extern bool reads_cte(Query *block);
extern bool reads_ordered_source(const Query *query);

/* A join may change the order of the block's rows, and how often its conditions are evaluated. */
extern bool may_add_join(Query *block);

#endif
