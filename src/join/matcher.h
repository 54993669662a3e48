/*
 * matcher.h
 *	  Joins one batch of probe rows with a table, and emits the rows that found no match.
 */
#ifndef SKEWSALT_JOIN_MATCHER_H
#define SKEWSALT_JOIN_MATCHER_H

#include "join/search.h"

typedef struct Pairs
{
	int count;
	bool has_null_row;			/* some may be with the table's row of NULLs */
	RowIndex probe[BATCH_ROWS]; /* in the probe side's current rows */
	BuildRow build[BATCH_ROWS];
} Pairs;

/* Makes a join's scan tuples from pairs of rows, or from the rows of one side. */
typedef struct JoinOutput
{
	JoinInput *const *inputs;
	Batch *batch;  /* a view of own's columns, and of those that it can borrow */
	Batch *own;	   /* NULL until the join first starts */
	Arena *values; /* of its expressions */

	List *conditions; /* BatchExpr */
	List *filters;
	List *computed;
	bool computes_references; /* whose size is not known beforehand */
	Bitmapset *condition_columns;
	Bitmapset *output_columns; /* the inputs' columns that the filters and all after them read */
} JoinOutput;

typedef struct Matcher
{
	JoinRules rules;
	JoinInput *const *inputs;
	JoinTable *table;
	Search *search; /* NULL without bounds or a search_cond */
	JoinOutput *output;
	Meter *meter;
	int batch_size;
	int unsent_rows; /* the last of the output's batch */
	Batch *slice;

	Marks marks[NSIDES]; /* of the current probe rows, and of the table's rows */
	bool decides_alone;	 /* the probe rows meet no other table, so it emits the unmatched */
	pg_atomic_uint64 own_marks[BATCH_ROWS / 64];

	/* A round pairs each active probe row with a window of its key's rows. */
	Selection active;
	int next_active;
	uint32 window_start;
	uint32 window_end;
	uint32 next_offset;
	uint32 links[BATCH_ROWS]; /* by probe row, where its search has got to */
	Pairs pairs;

	Side unmatched_side;
	Selection unmatched;
	int next_unmatched;
} Matcher;

extern Matcher *matcher_create(JoinRules rules, JoinInput *const *inputs, JoinTable *table,
							   Search *search, JoinOutput *output, Meter *meter);

/* Forgets what was last started. */
extern void matcher_stop(Matcher *matcher);

/*
 * Starts to join the selected rows of the probe side's current batch.
 *
 * probe_marks has words if these rows will meet other tables too, in which case the caller emits
 * the unmatched ones later.  Otherwise the matcher emits them after the matches: every row of the
 * batch that found none, apart from those that the caller has stored.
 */
extern void matcher_probe(Matcher *matcher, const Selection *rows, const Selection *stored,
						  Marks probe_marks, Marks build_marks);

/* Starts to emit those of a side's current rows that are not marked. */
extern void matcher_emit_unmatched(Matcher *matcher, Side side, Marks marks);

/* Returns NULL when it has finished what was last started. */
extern Batch *matcher_next(Matcher *matcher, int max_rows);

/* join_output.c */
extern JoinOutput *join_output_create(PlanState *node, const JoinPlan *plan,
									  JoinInput *const *inputs, const Bitmapset *parent_columns);

/* To be called before each scan.  Returns the build side's columns that a JoinTable must keep. */
extern Bitmapset *join_output_start(JoinOutput *output);

/* Drops the pairs that fail the join's conditions. */
extern void join_output_check(JoinOutput *output, const JoinTable *table, Pairs *pairs);

/* These fill the batch, which the filters may leave empty.  The second extends rows with NULLs. */
extern void join_output_pairs(JoinOutput *output, const JoinTable *table, const Pairs *pairs);
extern void join_output_alone(JoinOutput *output, Side side, const RowIndex *rows, int count);

#endif
