/*
 * skew_values.h
 *	  Reads the columns and values of a SKEW hint.
 */
#ifndef SKEWSALT_HINTS_SKEW_VALUES_H
#define SKEWSALT_HINTS_SKEW_VALUES_H

#include "nodes/parsenodes.h"

#include "hints/hint.h"

/* Returns a DeclaredSkew without relid for each column, or warns and returns NIL. */
extern List *read_declared_skew(Query *block, RangeTblEntry *rte, const Hint *hint);

#endif
