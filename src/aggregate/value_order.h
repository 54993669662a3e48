/*
 * value_order.h
 *	  The order that an ordered-set aggregate's WITHIN GROUP clause gives its one argument.
 */
#ifndef SKEWSALT_AGGREGATE_VALUE_ORDER_H
#define SKEWSALT_AGGREGATE_VALUE_ORDER_H

#include "nodes/nodeFuncs.h"
#include "utils/sortsupport.h"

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

static inline SortSupport
value_order_create(const Aggref *aggregate)
{
	SortSupport order = palloc0(sizeof(SortSupportData));

	order->ssup_cxt = CurrentMemoryContext;
	order->ssup_collation = exprCollation((Node *) ordered_argument(aggregate));
	PrepareSortSupportFromOrderingOp(ordering_operator(aggregate), order);
	return order;
}

static inline int
compare_values(SortSupport order, Datum left, Datum right)
{
	return ApplySortComparator(left, false, right, false, order);
}

#endif
