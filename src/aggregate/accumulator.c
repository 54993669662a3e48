/*
 * accumulator.c
 *	  Picks an aggregate's accumulator, and does what all of them need.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"

#include "aggregate/accumulator.h"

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

Accumulator *
accumulator_alloc(Size size, const AccumulatorMethods *methods, AccumulatorInput input)
{
	Accumulator *accumulator = palloc0(size);

	accumulator->methods = methods;
	accumulator->input = input;
	return accumulator;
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
	accumulator->payload_type = column_type(NUMERICOID);
	return accumulator;
}

void
accumulators_update(List *accumulators, const Column *columns, const Selection *selection)
{
	Selection passed;
	ListCell *cell;

	foreach(cell, accumulators)
	{
		Accumulator *accumulator = lfirst(cell);
		int filter = accumulator->input.filter;

		if (filter != NO_COLUMN)
			select_true(&passed, selection, columns[filter]);
		accumulator->methods->update(accumulator, columns,
									 filter == NO_COLUMN ? selection : &passed);
	}
}

const Datum *
accumulator_weights(const Accumulator *self, const Column *columns)
{
	static Datum ones[BATCH_ROWS];

	if (self->input.weight != NO_COLUMN)
		return columns[self->input.weight].values;
	for (int row = 0; ones[BATCH_ROWS - 1] == 0; row++)
		ones[row] = 1;
	return ones;
}
