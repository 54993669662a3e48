/*
 * repartition_plan.h
 *	  What the planner tells a SaltedExchange node.
 *
 * The node's child is its outer plan, and its rows are the child's, column for column.
 */
#ifndef SKEWSALT_REPARTITION_REPARTITION_PLAN_H
#define SKEWSALT_REPARTITION_REPARTITION_PLAN_H

#include "runtime/plan_fields.h"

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

static inline List *
pack_repartition_plan(const RepartitionPlan *plan)
{
	return pack_plan(plan, NODE_FIELD(plan->key_columns), NODE_FIELD(plan->key_operators),
					 NODE_FIELD(plan->key_collations));
}

#endif
