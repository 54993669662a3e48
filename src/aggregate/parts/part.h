/*
 * part.h
 *	  The interface between a SaltedAggregate and the code for each kind of aggregate.
 *
 * A part computes some of the node's output columns.  It takes rows in whichever participant has
 * them, and sends what it needs to each group's owner through a feed of the node's grouping.  There
 * it finishes the groups.  A part may hand its rows on to parts of its own, as a distinct set does.
 */
#ifndef SKEWSALT_AGGREGATE_PARTS_PART_H
#define SKEWSALT_AGGREGATE_PARTS_PART_H

#include "aggregate/grouping/grouping.h"
#include "sort/sample.h"

typedef struct Part Part;

typedef struct PartMethods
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
} PartMethods;

struct Part
{
	const PartMethods *methods;
	Feed *feed; /* if add() does no more than give its rows to this feed's first stage */

	/* If it takes the node's input. */
	List *row;		  /* Argument: its columns */
	Argument *filter; /* selects its rows; may be NULL */
};

/* What the parts of one node share. */
typedef struct PartContext
{
	Arguments arguments;
	Grouping *groups;
	List *group_row; /* Argument: the keys, then the other input columns that the output shows */
	List *key_operators; /* Oid: the equality of each key */

	/* Each part adds its needs as it is made. */
	List *hidden_aggs;
	int nexchanges; /* beside the feeds of groups */
	int ntables;	/* that are filled at once, beside that of groups */
	int nsorts;
	struct Presort *presort;   /* or NULL */
	bool reads_groups_in_step; /* no group of a table may be left out */

	/* About the most that the percentiles of one of the table's groups can take. */
	Size ranked_bytes;
} PartContext;

/* These call a method of each part in a list. */
extern void parts_start(List *parts, Size sort_memory);
extern void parts_add(List *parts, const Column *columns, const Selection *selection,
					  const uint32 *hashes);
extern void parts_seal(List *parts);
extern int parts_finish(List *parts, int count, Batch *output, Arena *arena);
extern void parts_reset(List *parts);

/* For a part with nothing to seal or to reset. */
extern void part_does_nothing(Part *self);

static inline PlanState *
context_node(const PartContext *context)
{
	return context->arguments.evaluator->node;
}

/*
 * Its rows have these types.  An accumulator whose output column is NO_COLUMN is left for someone
 * else to finish.
 */
extern Part *combined_aggregates_create(PartContext *context, const ColumnType *types, int ncolumns,
										List *accumulators);

/*
 * The aggregates are percentiles of one argument in one order.  The part's rows are the group's
 * columns, then a value and its count.  The hot set must have stopped growing before the first.
 */
extern Part *ranking_create(PartContext *context, List *aggregates, List *output_columns,
							Sample *sample);

#endif
