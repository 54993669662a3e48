/*
 * accumulator_kinds.c
 *	  Picks an aggregate's accumulator: a kernel if there is one, or else its own functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"

#include "aggregate/accumulator_kinds.h"

static const AccumulatorMethods *
find_kernel_methods(Oid function)
{
	const AccumulatorMethods *methods = find_word_kernel(function);

	return methods ? methods : find_numeric_kernel(function);
}

bool
has_kernel(Oid function)
{
	return find_kernel_methods(function) != NULL;
}

bool
takes_decimals(Oid function)
{
	return find_numeric_kernel(function) != NULL;
}

Accumulator *
accumulator_create(const Aggref *aggregate, AccumulatorInput input, PlanState *node,
				   List **hidden_aggs)
{
	const AccumulatorMethods *kernel =
		find_kernel_methods(aggregate ? aggregate->aggfnoid : F_COUNT_);
	Accumulator *accumulator;

	if (kernel == NULL)
		return core_accumulator_create(aggregate, input, node, hidden_aggs);

	if (aggregate)
		check_execute_permission(OBJECT_AGGREGATE, aggregate->aggfnoid);
	accumulator = accumulator_alloc(sizeof(Accumulator), kernel, input);
	accumulator->payload_type = column_type(BYTEAOID);
	accumulator->is_kernel = true;
	return accumulator;
}
