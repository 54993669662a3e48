/*
 * merged_blocks.h
 *	  Tells whether a block's conditions guard something that can fail.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_MERGED_BLOCKS_H
#define SKEWSALT_PLANNER_REWRITE_MERGED_BLOCKS_H

#include "planner/analysis/query_search.h"

/* False only if no condition or source can fail in an outer block whose conditions reach this. */
extern bool outer_blocks_may_fail(const NestedBlock *block);

/* The same, for the block's own conditions and sources too. */
extern bool merged_blocks_may_fail(const NestedBlock *block);

#endif
