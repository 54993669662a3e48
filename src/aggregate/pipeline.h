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

#include "aggregate/grouping_sets.h"

typedef struct Pipeline
{
	PartContext context;
	List *key_row; /* Argument: the input's keys */
	Oid *key_types;
	GroupingSets *sets; /* or NULL */

	List *parts;		 /* those that take the input */
	List *distinct_sets; /* some of those, or their inner parts */
	List *accumulators;	 /* of all the parts */
	Column *columns;	 /* room for any part's row */

	Batch *output;			 /* the scan tuple */
	Column *output_of_calls; /* its columns for GROUPING() */
	Column *output_of_group; /* where the columns of group_row go */

	List *weights; /* Argument */
} Pipeline;

extern Pipeline *pipeline_create(const AggregatePlan *plan, Evaluator *evaluator,
								 const Bitmapset *output_columns);

/* Each exchange of the node has an equal share of the memory for staging. */
extern int pipeline_count_exchanges(const Pipeline *pipeline);

#endif
