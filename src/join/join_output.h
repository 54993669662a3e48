/*
 * join_output.h
 *	  Makes a join's scan tuples from pairs of rows, or from the rows of one side.
 */
#ifndef SKEWSALT_JOIN_JOIN_OUTPUT_H
#define SKEWSALT_JOIN_JOIN_OUTPUT_H

#include "join/join_table.h"

typedef struct Pairs
{
	int count;
	bool has_null_row;			/* some may be with the table's row of NULLs */
	RowIndex probe[BATCH_ROWS]; /* in the probe side's current rows */
	BuildRow build[BATCH_ROWS];
} Pairs;

typedef struct JoinOutput
{
	JoinInput *const *inputs;
	Batch *batch; /* a view of own's columns, and of those that it can borrow */
	Batch *own;
	Arena *values; /* of its expressions */

	List *conditions; /* BatchExpr */
	List *filters;
	List *computed;
	bool computes_references; /* whose size is not known beforehand */
	Bitmapset *condition_columns;
	Bitmapset *output_columns; /* the inputs' columns that the filters and all after them read */
} JoinOutput;

extern JoinOutput *join_output_create(PlanState *node, const JoinPlan *plan,
									  JoinInput *const *inputs, const Bitmapset *parent_columns);

/* The build side's columns that a JoinTable must keep. */
extern Bitmapset *join_output_build_columns(const JoinOutput *output);

/* Drops the pairs that fail the join's conditions. */
extern void join_output_check(JoinOutput *output, const JoinTable *table, Pairs *pairs);

/* These fill the batch, which the filters may leave empty.  The second extends rows with NULLs. */
extern void join_output_pairs(JoinOutput *output, const JoinTable *table, const Pairs *pairs);
extern void join_output_alone(JoinOutput *output, Side side, const RowIndex *rows, int count);

#endif
