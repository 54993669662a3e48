/*
 * routes.h
 *	  Which way through the node an aggregate can take.  Only the planner asks.
 */
#ifndef SKEWSALT_AGGREGATE_ROUTES_H
#define SKEWSALT_AGGREGATE_ROUTES_H

#include "aggregate/aggregate_plan.h"

/* How much of its input's order an aggregate would see in core, if the user relies on any. */
typedef enum InputOrder
{
	ORDER_IRRELEVANT,
	ORDER_PER_PARTICIPANT,
	ORDER_WHOLE,
} InputOrder;

extern Route aggregate_route(const Aggref *aggregate, InputOrder order);

/* What an aggregate makes of an input row that stands for several equal ones. */
typedef enum WeightUse
{
	WEIGHT_IGNORED,
	WEIGHT_MULTIPLIES,
	WEIGHT_REPEATS_ROW, /* it is given the row that many times */
} WeightUse;

extern WeightUse aggregate_weight_use(const Aggref *aggregate, Route route);

#endif
