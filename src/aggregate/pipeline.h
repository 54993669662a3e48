/*
 * pipeline.h
 *	  The parts of a SaltedAggregate, connected to suit its keys and aggregates.
 *
 *		input -+--------------------------------+-> groups -> output
 *			   +-> distinct sets -+-------------+
 *			   |				  +-> rankings -+
 *			   +-> sorted aggregates -----------+
 */
#ifndef SKEWSALT_AGGREGATE_PIPELINE_H
#define SKEWSALT_AGGREGATE_PIPELINE_H

#include "aggregate/aggregate_plan.h"
#include "aggregate/distinct_set.h"
#include "aggregate/sorted_aggregates.h"

typedef struct Pipeline
{
	Arguments arguments;
	Argument *weight;

	Grouping *groups;
	List *group_row; /* Argument: the keys, then the other input columns that the output shows */
	Oid *key_types;

	List *input_row; /* Argument: group_row, then what the plain aggregates read */
	Column *input_columns;
	Feed *input; /* NULL if every group arrives by another way, and no aggregate needs it */

	List *accumulators; /* each has an output column */
	List *distinct_sets;
	List *rankings;
	SortedAggregates *sorted; /* or NULL */
	List *hidden_aggs;
	int nexchanges;

	Batch *output;			 /* the scan tuple */
	Column *output_of_group; /* where the columns of group_row go */
} Pipeline;

extern Pipeline *pipeline_create(const AggregatePlan *plan, Evaluator *evaluator,
								 const Bitmapset *output_columns);

#endif
