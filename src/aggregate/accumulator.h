/*
 * accumulator.h
 *	  One aggregate's state in each group of a table, updated a batch at a time.
 */
#ifndef SKEWSALT_AGGREGATE_ACCUMULATOR_H
#define SKEWSALT_AGGREGATE_ACCUMULATOR_H

#include "aggregate/arguments.h"
#include "batch/group_table.h"

typedef struct Accumulator Accumulator;

/*
 * A state of zeros has seen no row.  Each method works on the groups in its table's states[]: those
 * of the selected rows, or the first count.  Values that it returns go in the arena, whose context
 * is the current one.
 */
typedef struct AccumulatorMethods
{
	Size state_size;
	void (*update)(Accumulator *self, const Column *columns, const Selection *selection);

	/*
	 * A partial state travels as a copy of its bytes.  One that holds a pointer also has a payload
	 * column, which export_payload() fills.
	 */
	void (*export_payload)(Accumulator *self, int count, Column payload, Arena *arena);
	void (*merge)(Accumulator *self, const Datum *partials, Column payload,
				  const Selection *selection);

	void (*finish)(Accumulator *self, int count, Column result, Arena *arena);
} AccumulatorMethods;

/* Positions in the rows that update an accumulator. */
typedef struct AccumulatorInput
{
	List *arguments;
	int filter; /* or NO_COLUMN */
	int weight; /* or NO_COLUMN */
} AccumulatorInput;

struct Accumulator
{
	const AccumulatorMethods *methods;
	AccumulatorInput input;
	ColumnType payload_type;
	bool finish_may_fail;
	int output_column;

	/* Set by its grouping. */
	GroupTable *table;
	Size offset;
};

/* For an aggregate with a combine function, or count(*) if that is NULL. */
extern Accumulator *accumulator_create(const Aggref *aggregate, AccumulatorInput input,
									   PlanState *node, List **hidden_aggs);
extern Accumulator *accumulator_alloc(Size size, const AccumulatorMethods *methods,
									  AccumulatorInput input);
extern void accumulators_update(List *accumulators, const Column *columns,
								const Selection *selection);

/* Only these aggregates honour a weight. */
extern bool has_kernel(Oid function);

/* Each returns NULL for a function that is not its own. */
extern const AccumulatorMethods *find_word_kernel(Oid function);
extern const AccumulatorMethods *find_numeric_kernel(Oid function);

extern Accumulator *core_accumulator_create(const Aggref *aggregate, AccumulatorInput input,
											PlanState *node, List **hidden_aggs);
extern Accumulator *mode_accumulator_create(const Aggref *aggregate, AccumulatorInput input);

/* A column of ones if there is no weight. */
extern const Datum *accumulator_weights(const Accumulator *self, const Column *columns);

/* The value units / 10^scale, with that display scale. */
extern Datum fixed_point_to_numeric(int128 units, int scale);
extern Datum numeric_average(Datum sum, int64 count);

static inline Column
accumulator_argument(const Accumulator *self, const Column *columns)
{
	return columns[linitial_int(self->input.arguments)];
}

static inline void *
accumulator_state(const Accumulator *self, int row)
{
	return self->table->states[row] + self->offset;
}

static inline const void *
accumulator_partial(const Accumulator *self, const Datum *partials, int row)
{
	return DatumGetPointer(partials[row]) + self->offset;
}

static inline MemoryContext
accumulator_memory(const Accumulator *self)
{
	return self->table->state_memory->ecxt_per_tuple_memory;
}

#endif
