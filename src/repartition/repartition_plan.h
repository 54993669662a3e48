/*
 * repartition_plan.h
 *	  What the planner tells a SaltedExchange node.
 *
 * The node's child is its outer plan, and its rows are the child's, column for column.
 */
#ifndef SKEWSALT_REPARTITION_REPARTITION_PLAN_H
#define SKEWSALT_REPARTITION_REPARTITION_PLAN_H

#include "nodes/extensible.h"

typedef enum Scheme
{
	SCHEME_ROUND_ROBIN,
	SCHEME_HASH,
	SCHEME_RANGE,
} Scheme;

typedef struct RepartitionPlan
{
	Scheme scheme;
	int npartitions;
	bool rebalance;
	List *key_columns;	 /* positions in the row, from zero */
	List *key_operators; /* equality for a hash, less-than for ranges */
	List *key_collations;
} RepartitionPlan;

extern const CustomScanMethods salted_exchange_scan_methods;

/* To and from the form that custom_private takes. */
static inline List *
pack_repartition_plan(const RepartitionPlan *plan)
{
	return list_make4(list_make3_int(plan->scheme, plan->npartitions, plan->rebalance),
					  plan->key_columns, plan->key_operators, plan->key_collations);
}

static inline RepartitionPlan
unpack_repartition_plan(List *packed)
{
	List *numbers = linitial(packed);

	return (RepartitionPlan){.scheme = linitial_int(numbers),
							 .npartitions = lsecond_int(numbers),
							 .rebalance = lthird_int(numbers),
							 .key_columns = lsecond(packed),
							 .key_operators = lthird(packed),
							 .key_collations = lfourth(packed)};
}

#endif
