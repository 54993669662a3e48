/*
 * accumulator.c
 *	  What all accumulators need.
 */
#include "postgres.h"

#include "aggregate/accumulator.h"

Accumulator *
accumulator_alloc(Size size, const AccumulatorMethods *methods, AccumulatorInput input)
{
	Accumulator *accumulator = palloc0(size);

	accumulator->methods = methods;
	accumulator->input = input;
	return accumulator;
}

void
accumulators_update(List *accumulators, const GroupTable *table, const Column *columns,
					const Selection *selection)
{
	Selection passed;
	ListCell *cell;

	foreach(cell, accumulators)
	{
		Accumulator *accumulator = lfirst(cell);
		int filter = accumulator->input.filter;

		if (filter != NO_COLUMN)
			select_true(&passed, selection, columns[filter]);
		accumulator->methods->update(accumulator, states_in(table, accumulator->offset), columns,
									 filter == NO_COLUMN ? selection : &passed);
	}
}

void
accumulator_finish(Accumulator *self, const GroupTable *table, int count, Column result,
				   Arena *arena)
{
	self->methods->finish(self, states_in(table, self->offset), count, result, arena);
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
