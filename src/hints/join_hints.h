/*
 * join_hints.h
 *	  Forces the join methods that hints ask for.
 */
#ifndef SKEWSALT_HINTS_JOIN_HINTS_H
#define SKEWSALT_HINTS_JOIN_HINTS_H

#include "nodes/pathnodes.h"

/* Callbacks of hints_client. */
extern void begin_hinted_join_search(PlannerInfo *root);
extern bool intercept_hinted_join(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
								  RelOptInfo *inner_rel, JoinType jointype,
								  JoinPathExtraData *extra);
extern void end_hinted_join_search(PlannerInfo *root, RelOptInfo *top_rel);

#endif
