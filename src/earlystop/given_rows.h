/*
 * given_rows.h
 *	  The rows that one way has given, which the other must not give again.
 */
#ifndef SKEWSALT_EARLYSTOP_GIVEN_ROWS_H
#define SKEWSALT_EARLYSTOP_GIVEN_ROWS_H

#include "executor/executor.h"

typedef struct GivenRows
{
	MemoryContext context;	/* deleting it frees everything */
	TupleTableSlot *slot;	/* for minimal tuples */
	TupleTableSlot *sought; /* likewise */

	List *rows; /* MinimalTuple */
	Size bytes;
	List **buckets; /* the same by their hash, from the first search on */
	int matched;
} GivenRows;

extern GivenRows *given_rows_create(PlanState *giver);
extern void given_rows_add(GivenRows *given, TupleTableSlot *row);

/* Whether it has the row, which it then has once less.  No more can be added. */
extern bool given_rows_take(GivenRows *given, TupleTableSlot *row);

#endif
