/*
 * routes.h
 *	  Which way through the node each aggregate takes.
 */
#ifndef SKEWSALT_AGGREGATE_ROUTES_H
#define SKEWSALT_AGGREGATE_ROUTES_H

#include "nodes/primnodes.h"

typedef enum Route
{
	ROUTE_COMBINE,	  /* partial states, combined by the group's owner */
	ROUTE_DISTINCT,	  /* the same, over deduplicated arguments */
	ROUTE_MODE,		  /* the same, over deduplicated arguments and their counts */
	ROUTE_PERCENTILE, /* deduplicated and counted, then selected by rank */
	ROUTE_SORTED,	  /* the group's owner runs core's aggregation over all its rows */
} Route;

extern Route aggregate_route(const Aggref *aggregate, bool keeps_order);

/* Whether one input row may stand for several equal ones. */
extern bool aggregate_takes_weight(const Aggref *aggregate);

#endif
