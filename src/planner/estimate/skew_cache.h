/*
 * skew_cache.h
 *	  Remembers the skew of join keys, which a join search asks about for every pair of inputs.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_SKEW_CACHE_H
#define SKEWSALT_PLANNER_ESTIMATE_SKEW_CACHE_H

#include "stats/hot_keys.h"

/* As estimate_key_skew().  The result is shared, and a block's declared_skew must not vary. */
extern KeySkew cached_key_skew(PlannerInfo *root, List *key_exprs, List *declared_skew);

#endif
