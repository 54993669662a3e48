/*
 * accumulator.c
 *	  What all accumulators need.
 */
#include "postgres.h"

#include "aggregate/accumulators/accumulator.h"
#include "batch/decimal.h"

Accumulator *
accumulator_alloc(Size size, const AccumulatorMethods *methods, AccumulatorInput input)
{
	Accumulator *accumulator = palloc0(size);

	accumulator->methods = methods;
	accumulator->input = input;
	return accumulator;
}

bool
accumulator_borrow_state(Accumulator *self, List *accumulators)
{
	foreach_ptr(const Accumulator, other, accumulators)
	{
		if (other == self || !self->is_kernel)
			break;
		if (other->methods->update == self->methods->update &&
			other->input.filter == self->input.filter &&
			other->input.weight == self->input.weight &&
			equal(other->input.arguments, self->input.arguments))
		{
			self->offset = other->offset;
			self->borrows_state = true;
			break;
		}
	}
	return self->borrows_state;
}

void
accumulators_unpack(List *accumulators, const Column *columns, const Selection *selection)
{
	foreach_ptr(const Accumulator, accumulator, accumulators)
	{
		if (accumulator->input.unpacked_values && !accumulator->borrows_state)
			decimals_to_numerics(accumulator_argument(accumulator, columns), selection,
								 accumulator->input.unpacked_values);
	}
}

void
accumulators_update(List *accumulators, const GroupTable *table, const Column *columns,
					const Selection *selection)
{
	Selection passed;

	foreach_ptr(Accumulator, accumulator, accumulators)
	{
		int filter = accumulator->input.filter;

		if (accumulator->borrows_state)
			continue;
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
