/*
 * skew_values.h
 *	  Reads the columns and values of a SKEW hint, and matches them to keys.
 */
#ifndef SKEWSALT_HINTS_SKEW_VALUES_H
#define SKEWSALT_HINTS_SKEW_VALUES_H

#include "nodes/pathnodes.h"

#include "hints/hint.h"

/* Returns a DeclaredSkew without relid for each column, or warns and returns NIL. */
extern List *read_declared_skew(Query *block, RangeTblEntry *rte, const Hint *hint);

/* Copies of those, for the relation as the planner numbers it. */
extern List *place_declared_skew(List *declared, int relid);

/* Whether one of the key expressions is a declared column of that relation. */
extern bool skew_covers_keys(PlannerInfo *root, List *declared, int relid, List *keys);

#endif
