/*
 * part.h
 *	  The interface between a SaltedAggregate and the code for each kind of aggregate.
 *
 * A part takes rows in whichever participant has them, and sends what it needs to each group's
 * owner through a feed of the node's grouping.  There it computes its output columns, unless
 * accumulators do.  A part may hand its rows on to parts of its own, as a distinct set does.
 */
#ifndef SKEWSALT_AGGREGATE_PARTS_PART_H
#define SKEWSALT_AGGREGATE_PARTS_PART_H

#include "aggregate/grouping/grouping.h"
#include "sort/ranges.h"

typedef struct Part Part;

/* A method is NULL if it has nothing to do. */
struct Part
{
	/* Begins a scan, after the node's grouping has.  A part that sorts may use that much memory. */
	void (*start)(Part *self, Size sort_memory);

	/* Takes rows that begin with the group's columns, and the hashes of their keys. */
	void (*add)(Part *self, const Column *columns, const Selection *selection,
				const uint32 *hashes);

	/* This participant has no more rows for it. */
	void (*seal)(Part *self);

	/*
	 * Computes its columns for the first count groups in the table's states[], with their values in
	 * the arena.  Returns how many it did, which only the node's first part may make fewer.
	 */
	int (*finish)(Part *self, int count, Batch *output, Arena *arena);

	/* Forgets the groups of the table.  It must not touch shared memory, which may be gone. */
	void (*reset)(Part *self);

	Feed *feed; /* if add() does no more than give its rows to this feed's first stage */

	/* If it takes the node's input. */
	List *row;		  /* Argument: its columns */
	Argument *filter; /* selects its rows; may be NULL */
};

/* What the parts of one node share. */
typedef struct PartContext
{
	Evaluator *evaluator;
	Arguments arguments;
	Grouping *groups;
	List *group_row; /* Argument: the keys, then the other input columns that the output shows */
	List *key_operators; /* Oid: the equality of each key */

	/* Each part adds its needs as it is made. */
	List *parts; /* all that have a start() */
	List *hidden_aggs;
	int nexchanges;			 /* which have equal shares of the memory for staging */
	int ntables;			 /* that are filled at once, beside that of groups */
	int nsorts;				 /* each reads the groups in step, so that none may be left out */
	struct Presort *presort; /* or NULL */

	/* About the most that the percentiles of one of the table's groups can take. */
	Size ranked_bytes;
} PartContext;

/* The aggregates over the distinct values that some arguments take in each group. */
typedef struct DistinctSetSpec
{
	List *values; /* Argument */
	List *operators;
	Argument *filter;

	/* These take rows of the group's columns, then the values, then their count if it is wanted. */
	List *accumulators;
	List *percentiles; /* Aggref */
	bool counts;
	Argument *weight; /* of a row in that count, or NULL */
} DistinctSetSpec;

/* Its feed is that of a grouping of its own. */
extern Part *distinct_set_create(PartContext *context, DistinctSetSpec spec);

/* Once all have sealed it: deduplicates the units that we claim, for its aggregates. */
extern void distinct_set_hand_on(Part *part);

/*
 * The aggregates are percentiles of one argument in one order.  The part's rows are the group's
 * columns, then a value and its count.  The hot set must have stopped growing before the first.
 */
extern Part *ranking_create(PartContext *context, List *aggregates, Sample *sample);

#endif
