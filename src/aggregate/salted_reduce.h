/*
 * salted_reduce.h
 *	  What the planner tells a SaltedReduce node.
 *
 * The node's scan tuple is its child's columns, then one for each weight, then the pairing key.
 */
#ifndef SKEWSALT_AGGREGATE_SALTED_REDUCE_H
#define SKEWSALT_AGGREGATE_SALTED_REDUCE_H

#include "nodes/extensible.h"

/* A weight that has overflowed.  That is an error only if an aggregate comes to need it. */
#define TOO_HEAVY PG_INT64_MAX

typedef struct ReducePlan
{
	List *keys;	   /* can_eval_safely() holds for each */
	List *weights; /* for each, a List of the factors that make it; the first is the count */
	bool keeps_rows;
	bool pairs_followers;
} ReducePlan;

extern const CustomScanMethods salted_reduce_scan_methods;

/* Keys are compared by their bytes, which does not suit every type. */
extern bool can_reduce_by(Oid type);

#endif
