/*
 * function.h
 *	  Computes one window function over a slab.
 */
#ifndef SKEWSALT_WINDOW_FUNCTION_H
#define SKEWSALT_WINDOW_FUNCTION_H

#include "window/slab.h"
#include "window/frame_state.h"

/*
 * Some rows at one end of a slab, or beyond it: those that are in the same partition as the row at
 * that end.  All zeros means none.
 */
typedef struct Tally
{
	int64 rows;
	int64 peers;	  /* those of them that are that row's peers */
	int64 groups;	  /* how many peer groups they have; beyond a slab, not counting that row's */
	FrameState state; /* of those that a frame reaches without an offset */
} Tally;

typedef struct WindowFunction
{
	FunctionPlan plan;
	Reducer reducer;

	/* The results for some of the slab's rows. */
	RowSpan computed;
	Column results;
	Arena *values;

	const Slab *slab;
	Tally beyond[NENDS];

	/* Where the last row that was computed lies.  The spans leave out the slab's margins. */
	RowSpan partition;
	RowSpan peers;
	RowSpan reach; /* the partition with them */
	int64 origin;  /* the partition's first row, which may lie far before the slab */
	int64 nrows;   /* in the whole partition */
	int64 ngroups; /* up to and including the peers */

	/* Its frame, in two parts.  See slide_frame(). */
	RowSpan frame;
	RowSpan front;
	FrameState *suffixes; /* for each row of the front, the state from there to the front's end */
	int max_suffixes;
	LimbSum *front_digits; /* see suffix_state() */
	FrameState back;	   /* of the rest of the frame */
} WindowFunction;

extern void function_init(WindowFunction *function, const FunctionPlan *plan, List *columns);

/* The caller sets beyond[] first. */
extern void function_start(WindowFunction *function, const Slab *slab);

/* Computes the results for the next rows: at least one, and at most max_rows. */
extern void function_compute(WindowFunction *function, int max_rows);

/* Tallies the rows at one end of a slab that has no margins. */
extern Tally function_tally(WindowFunction *function, const Slab *slab, End end);

#endif
