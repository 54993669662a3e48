/*
 * hidden_agg.h
 *	  An Agg node of core's, outside the plan tree, over rows that we supply.
 */
#ifndef SKEWSALT_AGGREGATE_ACCUMULATORS_HIDDEN_AGG_H
#define SKEWSALT_AGGREGATE_ACCUMULATORS_HIDDEN_AGG_H

#include "nodes/execnodes.h"

/* Fills the slot's arrays with the next row, or returns false at the end. */
typedef bool (*RowSource)(void *argument, TupleTableSlot *slot);

/* Stands for a column of the supplied rows, which has this expression's type. */
extern Expr *hidden_agg_column(int column, const Expr *like);

/*
 * The node has no GROUP BY, and returns the aggregates in order.  It checks the user's permissions,
 * and is appended to *hidden_aggs, whose owner must call ExecEndNode().  The source may be NULL for
 * a node that is never run.
 */
extern AggState *hidden_agg_create(PlanState *parent, List *aggregates, AggSplit split,
								   List *columns, RowSource source, void *argument,
								   List **hidden_aggs);

#endif
