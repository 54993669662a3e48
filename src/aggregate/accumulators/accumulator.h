/*
 * accumulator.h
 *	  One aggregate's state in each group of a table, updated a batch at a time.
 *
 * An accumulator holds no state of its own, so it can serve several tables.
 */
#ifndef SKEWSALT_AGGREGATE_ACCUMULATORS_ACCUMULATOR_H
#define SKEWSALT_AGGREGATE_ACCUMULATORS_ACCUMULATOR_H

#include "aggregate/accumulators/arguments.h"
#include "batch/group_table.h"

typedef struct Accumulator Accumulator;

/* Where one accumulator's state is for each row of a batch.  A state of zeros has seen no row. */
typedef struct States
{
	char *const *entries; /* the group of each row */
	Size offset;		  /* of the state within a group's entry */
	ExprContext *memory;  /* for whatever a state points to */
} States;

/*
 * Each method works on the states of the selected rows, or of the first count.  Values that it
 * returns go in the arena, whose context is the current one.
 */
typedef struct AccumulatorMethods
{
	Size state_size;
	void (*update)(Accumulator *self, States states, const Column *columns,
				   const Selection *selection);

	/*
	 * A partial state travels as a copy of its bytes.  One that holds a pointer also has a payload
	 * column, which export_payload() fills.  merge() must leave the partial state and its payload
	 * as they are, since grouping sets merge them into several groups.
	 */
	void (*export_payload)(Accumulator *self, States states, int count, Column payload,
						   Arena *arena);
	void (*merge)(Accumulator *self, States states, const Datum *partials, Column payload,
				  const Selection *selection);

	void (*finish)(Accumulator *self, States states, int count, Column result, Arena *arena);
} AccumulatorMethods;

/* Positions in the rows that update an accumulator. */
typedef struct AccumulatorInput
{
	List *arguments;
	int filter; /* or NO_COLUMN */
	int weight; /* or NO_COLUMN */

	/* If the argument holds packed decimals, where they go to become numerics. */
	Arena *unpacked_values;
	bool repeats_rows; /* as it cannot multiply by their weights */
} AccumulatorInput;

struct Accumulator
{
	const AccumulatorMethods *methods;
	AccumulatorInput input;
	ColumnType payload_type;
	bool finish_may_fail;
	bool is_kernel;
	bool borrows_state;
	int output_column;
	Size offset; /* of its state within a group's entry */
};

extern Accumulator *accumulator_alloc(Size size, const AccumulatorMethods *methods,
									  AccumulatorInput input);

/*
 * Takes the offset of an earlier one in the list whose state would be the same, as avg can sum's.
 */
extern bool accumulator_borrow_state(Accumulator *self, List *accumulators);

/* Gives rows the form in which they can be stored. */
extern void accumulators_unpack(List *accumulators, const Column *columns,
								const Selection *selection);

/* These work on the groups in the table's states[]. */
extern void accumulators_update(List *accumulators, const GroupTable *table, const Column *columns,
								const Selection *selection);
extern void accumulator_finish(Accumulator *self, const GroupTable *table, int count, Column result,
							   Arena *arena);

/* Goes through some rows, giving each as many times as its weight says.  keys_hash() cannot take
 * such a selection. */
typedef struct Repeats
{
	const Selection *rows;
	const Datum *weights;
	int position;
	int64 given; /* of the row at that position */
} Repeats;

extern bool select_repeats(Repeats *repeats, Selection *selection);

/* A column of ones if there is no weight. */
extern const Datum *accumulator_weights(const Accumulator *self, const Column *columns);

static inline Column
accumulator_argument(const Accumulator *self, const Column *columns)
{
	return columns[linitial_int(self->input.arguments)];
}

static inline States
states_in(const GroupTable *table, Size offset)
{
	return (States){table->states, offset, table->state_memory};
}

static inline void *
state_of(States states, int row)
{
	return states.entries[row] + states.offset;
}

static inline const void *
partial_state_of(States states, const Datum *partials, int row)
{
	return DatumGetPointer(partials[row]) + states.offset;
}

static inline MemoryContext
states_memory(States states)
{
	return states.memory->ecxt_per_tuple_memory;
}

#endif
