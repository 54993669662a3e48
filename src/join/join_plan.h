/*
 * join_plan.h
 *	  What the planner tells a SaltedJoin node.
 */
#ifndef SKEWSALT_JOIN_PLAN_H
#define SKEWSALT_JOIN_PLAN_H

typedef enum JoinDistribution
{
	DISTRIBUTION_AUTO,		/* chosen at run time from the build side's size */
	DISTRIBUTION_BROADCAST, /* every participant probes all that fits of the build side */
	DISTRIBUTION_SHUFFLE,	/* both sides are partitioned */
} JoinDistribution;

#endif
