/*
 * accumulator.c
 *	  What all accumulators need.
 */
#include "postgres.h"

#include "miscadmin.h"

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

bool
select_repeats(Repeats *repeats, Selection *selection)
{
	CHECK_FOR_INTERRUPTS();
	selection->count = 0;
	while (repeats->position < repeats->rows->count && selection->count < BATCH_ROWS)
	{
		RowIndex row = repeats->rows->rows[repeats->position];
		int64 weight = (int64) repeats->weights[row];

		for (; repeats->given < weight && selection->count < BATCH_ROWS; repeats->given++)
			selection->rows[selection->count++] = row;
		if (repeats->given == weight)
			*repeats = (Repeats){repeats->rows, repeats->weights, repeats->position + 1};
	}
	return selection->count > 0;
}

void
accumulators_update(List *accumulators, const GroupTable *table, const Column *columns,
					const Selection *selection)
{
	Selection passed;
	Selection repeated;

	foreach_ptr(Accumulator, accumulator, accumulators)
	{
		AccumulatorInput input = accumulator->input;
		States states = states_in(table, accumulator->offset);
		const Selection *rows = input.filter == NO_COLUMN ? selection : &passed;
		Repeats repeats = {rows, input.repeats_rows ? columns[input.weight].values : NULL};

		if (accumulator->borrows_state)
			continue;
		if (input.filter != NO_COLUMN)
			select_true(&passed, selection, columns[input.filter]);
		if (!input.repeats_rows)
			accumulator->methods->update(accumulator, states, columns, rows);
		while (input.repeats_rows && select_repeats(&repeats, &repeated))
			accumulator->methods->update(accumulator, states, columns, &repeated);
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
