/*
 * adaptive_plan.h
 *	  What the planner tells an AdaptiveJoin node.
 */
#ifndef SKEWSALT_ADAPTIVE_ADAPTIVE_PLAN_H
#define SKEWSALT_ADAPTIVE_ADAPTIVE_PLAN_H

#include "nodes/execnodes.h"
#include "nodes/extensible.h"

#include "join/join_plan.h"
#include "runtime/plan_fields.h"

/* The node's children, in order. */
typedef enum AdaptiveChild
{
	CHILD_OUTER, /* the outer rows, which the other two get through an OuterRows node each */
	CHILD_LOOP,	 /* core's Nested Loop */
	CHILD_HASH,	 /* a SaltedJoin */
} AdaptiveChild;

typedef struct AdaptivePlan
{
	int feed_param;		 /* the executor parameter through which an OuterRows node finds its feed */
	Side outer_side;	 /* the side of the SaltedJoin that takes the outer rows */
	bool may_stop_early; /* the parent may not want every row, so nothing is read ahead */

	/* What the hash join costs each participant, in the planner's units. */
	Cost hash_fixed_cost;
	Cost hash_row_cost; /* for each outer row */
} AdaptivePlan;

extern const CustomScanMethods adaptive_join_scan_methods;

/* adaptive_join.c.  In how many of its scans the node changed its method; zero for any other kind
 * of node. */
extern uint64 adaptive_join_changes(const PlanState *node);

#endif
