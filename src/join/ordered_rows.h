/*
 * ordered_rows.h
 *	  Stores one side of a hot key again, in the order of the join's bounds.
 */
#ifndef SKEWSALT_JOIN_ORDERED_ROWS_H
#define SKEWSALT_JOIN_ORDERED_ROWS_H

#include "join/pass.h"

typedef struct OrderedRows OrderedRows;

/* Reads and sorts the stored rows, in at most that much memory.  It calls team_object(). */
extern OrderedRows *ordered_rows_create(JoinPass *pass, Side side, Run rows, Size memory);

/* Stores the next rows, at most max_rows, where the team can read them.  False at the end. */
extern bool ordered_rows_next(OrderedRows *ordered, uint64 max_rows, Run *run, Extent *extent);

extern void ordered_rows_free(OrderedRows *ordered);

#endif
