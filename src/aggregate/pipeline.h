/*
 * pipeline.h
 *	  The parts of a SaltedAggregate, connected to suit its keys and aggregates.
 *
 *		input -+-> sorted aggregates ------------------+-> groups -> output
 *			   +-> combined aggregates ----------------+
 *			   +-> distinct set -+-> combined aggregates
 *								 +-> rankings ---------+
 */
#ifndef SKEWSALT_AGGREGATE_PIPELINE_H
#define SKEWSALT_AGGREGATE_PIPELINE_H

#include "aggregate/aggregate_plan.h"
#include "aggregate/parts/part.h"

typedef struct GroupingSets GroupingSets;

typedef struct Pipeline
{
	PartContext context;
	List *key_row; /* Argument: the input's keys */
	Oid *key_types;
	GroupingSets *sets; /* or NULL */

	List *inputs;		 /* the parts that take the input */
	List *distinct_sets; /* some of those, or their inner parts */
	List *accumulators;	 /* of all the parts, to be finished */
	Column *columns;	 /* room for any part's row */

	Batch *output;			 /* the scan tuple */
	Column *output_of_calls; /* its columns for GROUPING() */
	Column *output_of_group; /* where the columns of group_row go */

	List *weights; /* Argument */
} Pipeline;

extern Pipeline *pipeline_create(const AggregatePlan *plan, Evaluator *evaluator,
								 const Bitmapset *output_columns);

/* grouping_sets.c */

/* The context's groups must have the plan's keys, and then the number of the set as one more. */
extern GroupingSets *grouping_sets_create(PartContext *context, const AggregatePlan *plan);

/* Returns a part to stand in for one that takes the input.  key_row has the input's own keys. */
extern Part *in_every_set(GroupingSets *sets, Part *part, List *key_row);

/* The hot keys of the node's grouping, which the totals are from the start. */
extern HotSet *grouping_sets_hot_set(const GroupingSets *sets, Team *team, double expected_rows);

/* Follows the start of the node's grouping.  Each empty set has a group, even if no row comes. */
extern void grouping_sets_add_totals(GroupingSets *sets);

/* Fills a column for each GROUPING() call, from the groups' columns. */
extern void grouping_sets_finish(const GroupingSets *sets, const Column *group_columns, int count,
								 const Column *results);

#endif
