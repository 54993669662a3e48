/*
 * accumulator_kinds.h
 *	  The kinds of accumulator, and the choice among them.
 */
#ifndef SKEWSALT_AGGREGATE_ACCUMULATORS_ACCUMULATOR_KINDS_H
#define SKEWSALT_AGGREGATE_ACCUMULATORS_ACCUMULATOR_KINDS_H

#include "aggregate/accumulators/accumulator.h"

/* For an aggregate with a combine function, or count(*) if that is NULL. */
extern Accumulator *accumulator_create(const Aggref *aggregate, AccumulatorInput input,
									   PlanState *node, List **hidden_aggs);

extern bool has_kernel(Oid function);
extern bool honours_weight(const Aggref *aggregate);

/* Whether its argument may hold packed decimals. */
extern bool takes_decimals(Oid function);

/* Each returns NULL for a function that is not its own. */
extern const AccumulatorMethods *find_word_kernel(Oid function);
extern const AccumulatorMethods *find_numeric_kernel(Oid function);
extern const AccumulatorMethods *find_float_kernel(Oid function);
extern const AccumulatorMethods *find_variance_kernel(Oid function, int32 typmod);

extern Accumulator *core_accumulator_create(const Aggref *aggregate, AccumulatorInput input,
											PlanState *node, List **hidden_aggs);
extern Accumulator *first_element_accumulator_create(const Aggref *aggregate,
													 AccumulatorInput input);
extern Accumulator *mode_accumulator_create(const Aggref *aggregate, AccumulatorInput input);

extern Datum numeric_average(Datum sum, int64 count);

#endif
