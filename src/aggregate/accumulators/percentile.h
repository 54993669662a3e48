/*
 * percentile.h
 *	  Which ranks a percentile needs, and its result from the values of those ranks.
 */
#ifndef SKEWSALT_AGGREGATE_ACCUMULATORS_PERCENTILE_H
#define SKEWSALT_AGGREGATE_ACCUMULATORS_PERCENTILE_H

#include "nodes/execnodes.h"
#include "utils/array.h"

/* Each fraction takes the values just below and above it, which may be the same. */
#define RANKS_PER_FRACTION 2

typedef struct Percentile
{
	bool continuous;
	bool takes_array;
	Oid value_type;
	ExprState *argument;
	int output_column;

	/* Set by percentile_load().  A NULL argument has no fractions. */
	bool argument_is_null;
	ArrayType *array;
	int nfractions;
	Datum *fractions;
	bool *nulls;
} Percentile;

extern bool is_percentile(Oid function);
extern Percentile *percentile_create(const Aggref *aggregate, PlanState *node);

/* Evaluates the direct argument, which is the same for every group. */
extern void percentile_load(Percentile *percentile, ExprContext *econtext);

/* Ranks count from zero, and nvalues must not be zero. */
extern void percentile_ranks(const Percentile *percentile, int64 nvalues, int64 *ranks);
extern NullableDatum percentile_result(const Percentile *percentile, int64 nvalues,
									   const Datum *ranked_values);

#endif
