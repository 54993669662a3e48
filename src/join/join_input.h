/*
 * join_input.h
 *	  One side of a join: reads its rows from the child or from an exchange, and hashes their keys.
 */
#ifndef SKEWSALT_JOIN_JOIN_INPUT_H
#define SKEWSALT_JOIN_JOIN_INPUT_H

#include "batch/keys.h"
#include "join/join_plan.h"
#include "runtime/exchange.h"
#include "scan/input.h"

typedef struct JoinInput
{
	BatchInput *child;
	int first_column; /* of the child's columns in the scan tuple */
	int ncolumns;	  /* the child's */

	/* A row is the child's columns, then the keys that are not among them. */
	RowLayout *layout;
	int nkeys;
	KeyColumn *keys;
	Oid *key_types;
	int *key_positions;
	List *key_exprs;	 /* BatchExpr */
	Column *padded_keys; /* for a computed key that follows another */

	RunReader *reader;	/* NULL until it first reads a run */
	Meter *child_meter; /* setting it turns the input to the child */
	Batch *child_rows;
	const struct Retries *retries; /* if set, other rows count as having no key */

	/* The rows last read. */
	const Batch *rows;
	Column *key_columns;
	Selection all;
	Selection keyed; /* those with no NULL in their key */
	bool is_hashed;
	uint32 hashes[BATCH_ROWS];
} JoinInput;

extern JoinInput *join_input_create(PlanState *node, BatchInput *child, int first_column,
									List *key_clauses, Side side);

extern void join_input_open_run(JoinInput *input, Store *store, Run run);

/* Returns false at the end. */
extern bool join_input_next(JoinInput *input);

/* Sets the hashes of the rows last read, unless that has been done. */
extern void join_input_hash(JoinInput *input);

#endif
