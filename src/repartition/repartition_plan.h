/*
 * repartition_plan.h
 *	  What the planner tells a SaltedExchange node.
 *
 * The node's child is its outer plan, and its rows are the child's, column for column.
 */
#ifndef SKEWSALT_REPARTITION_REPARTITION_PLAN_H
#define SKEWSALT_REPARTITION_REPARTITION_PLAN_H

#include "runtime/plan_fields.h"
#include "sort/sort_keys.h"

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
	int nkeys;
	SortKeySpec *keys; /* for a hash, sort_operator holds the equality */
} RepartitionPlan;

extern const CustomScanMethods salted_exchange_scan_methods;

#endif
