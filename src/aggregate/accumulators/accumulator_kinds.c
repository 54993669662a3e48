/*
 * accumulator_kinds.c
 *	  Picks an aggregate's accumulator: a kernel if there is one, or else its own functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "aggregate/accumulators/accumulator_kinds.h"

static const AccumulatorMethods *
find_kernel_methods(Oid function, int32 typmod)
{
	const AccumulatorMethods *methods = find_word_kernel(function);

	if (methods == NULL)
		methods = find_numeric_kernel(function);
	if (methods == NULL)
		methods = find_float_kernel(function);
	return methods ? methods : find_variance_kernel(function, typmod);
}

bool
has_kernel(Oid function)
{
	return find_kernel_methods(function, -1) != NULL;
}

bool
honours_weight(Oid function)
{
	return find_word_kernel(function) || find_numeric_kernel(function);
}

bool
takes_decimals(Oid function)
{
	return function == F_SUM_NUMERIC || function == F_AVG_NUMERIC;
}

Accumulator *
accumulator_create(const Aggref *aggregate, AccumulatorInput input, PlanState *node,
				   List **hidden_aggs)
{
	const TargetEntry *argument = aggregate && aggregate->args ? linitial(aggregate->args) : NULL;
	const AccumulatorMethods *kernel =
		find_kernel_methods(aggregate ? aggregate->aggfnoid : F_COUNT_,
							argument ? exprTypmod((Node *) argument->expr) : -1);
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
