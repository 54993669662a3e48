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

static int32
argument_typmod(const Aggref *aggregate)
{
	const TargetEntry *argument = aggregate->args ? linitial(aggregate->args) : NULL;

	return argument ? exprTypmod((Node *) argument->expr) : -1;
}

/* Floats round, so a product would not be what core gets by adding. */
bool
honours_weight(const Aggref *aggregate)
{
	return find_kernel_methods(aggregate->aggfnoid, argument_typmod(aggregate)) &&
		   !find_float_kernel(aggregate->aggfnoid);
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
	const AccumulatorMethods *kernel =
		aggregate ? find_kernel_methods(aggregate->aggfnoid, argument_typmod(aggregate)) :
					find_word_kernel(F_COUNT_);
	Accumulator *accumulator;

	input.repeats_rows = input.weight != NO_COLUMN && aggregate && !honours_weight(aggregate);
	if (kernel == NULL)
		return core_accumulator_create(aggregate, input, node, hidden_aggs);

	if (aggregate)
		check_execute_permission(OBJECT_AGGREGATE, aggregate->aggfnoid);
	accumulator = accumulator_alloc(sizeof(Accumulator), kernel, input);
	accumulator->payload_type = column_type(BYTEAOID);
	accumulator->is_kernel = true;
	return accumulator;
}
