/*
 * row_bound.h
 *	  How many rows a LIMIT and its OFFSET can ask for.
 */
#ifndef SKEWSALT_EARLYSTOP_ROW_BOUND_H
#define SKEWSALT_EARLYSTOP_ROW_BOUND_H

#include "nodes/execnodes.h"

#define NO_BOUND (-1)

/* Zeroed at first.  A constant is never compiled. */
typedef struct RowBound
{
	ExprState *terms[2];
} RowBound;

/* For the current parameters.  The Limit above has refused a negative term. */
extern int64 current_bound(RowBound *bound, CustomScanState *node);

#endif
