/*
 * matcher.h
 *	  Joins one batch of probe rows with a table, and emits the rows that found no match.
 */
#ifndef SKEWSALT_JOIN_MATCHER_H
#define SKEWSALT_JOIN_MATCHER_H

#include "join/fingerprints.h"
#include "join/join_output.h"
#include "join/range_search.h"

typedef struct Matcher
{
	JoinRules rules;
	JoinInput *const *inputs;
	JoinTable *table;
	RangeSearch *search;  /* NULL without bounds */
	Fingerprints *prints; /* NULL without a search_cond */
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
							   RangeSearch *search, Fingerprints *prints, JoinOutput *output,
							   Meter *meter);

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

#endif
