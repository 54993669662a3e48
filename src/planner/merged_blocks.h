/*
 * merged_blocks.h
 *	  Tells whether a block's conditions guard something that can fail.
 */
#ifndef SKEWSALT_PLANNER_MERGED_BLOCKS_H
#define SKEWSALT_PLANNER_MERGED_BLOCKS_H

#include "planner/query_search.h"

/* False only if no condition or source, here or in a block that core may merge with it, can fail.
 */
extern bool merged_blocks_may_fail(const NestedBlock *block);

#endif
