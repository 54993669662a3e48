/*
 * value_order.h
 *	  The order that an ordered-set aggregate's WITHIN GROUP clause gives its one argument.
 */
#ifndef SKEWSALT_AGGREGATE_ACCUMULATORS_VALUE_ORDER_H
#define SKEWSALT_AGGREGATE_ACCUMULATORS_VALUE_ORDER_H

#include "nodes/nodeFuncs.h"

#include "sort/sort_keys.h"

static inline Expr *
ordered_argument(const Aggref *aggregate)
{
	return linitial_node(TargetEntry, aggregate->args)->expr;
}

static inline Oid
ordering_operator(const Aggref *aggregate)
{
	return linitial_node(SortGroupClause, aggregate->aggorder)->sortop;
}

/* The key for the argument, where a row has it in this column. */
static inline SortKeySpec
value_order(const Aggref *aggregate, int column)
{
	return (SortKeySpec){.column = column,
						 .sort_operator = ordering_operator(aggregate),
						 .collation = exprCollation((Node *) ordered_argument(aggregate))};
}

#endif
