/*
 * planned_skew.h
 *	  Carries a key's skew in a plan, and shows it in EXPLAIN.
 */
#ifndef SKEWSALT_STATS_PLANNED_SKEW_H
#define SKEWSALT_STATS_PLANNED_SKEW_H

#include "runtime/counters.h"
#include "stats/hot_keys.h"

/*
 * A plan holds the hot keys and their sources.  Every process unpacks the same keys, since it
 * routes rows by them.  Rights can change at any moment, so "visible" may decide only what is
 * shown.
 */
extern List *pack_skew(PlannerInfo *root, const KeySkew *skew);
extern KeySkew unpack_skew(List *packed);

/* A key's Consts as text of less than KEY_LABEL_SIZE bytes. */
extern char *key_label(List *values);

/*
 * Prints the expected keys under this label, and under ANALYZE those that the node's input number
 * `input` turned out to have.
 */
extern void explain_hot_keys(const char *label, const KeySkew *expected, NodeCounters *counters,
							 int input, ExplainState *es);

#endif
