/*
 * accumulator.h
 *	  One aggregate's state in each group of a table, updated a batch at a time.
 *
 * An accumulator holds no state of its own, so it can serve several tables.  A method is written as
 * a function of one state.  The macros wrap it in a loop, into which the compiler inlines it.
 */
#ifndef SKEWSALT_AGGREGATE_ACCUMULATORS_ACCUMULATOR_H
#define SKEWSALT_AGGREGATE_ACCUMULATORS_ACCUMULATOR_H

#include "aggregate/accumulators/arguments.h"
#include "sort/sort_keys.h"

typedef struct Accumulator Accumulator;

/* What a method works on.  A state of zeros has seen no row. */
typedef struct StateCall
{
	Accumulator *accumulator;
	const GroupTable *table; /* its states[] has the group of each row */
	const Selection *rows;
	Column values; /* the first argument, the payloads or the results */

	const Column *columns; /* to update: the whole row */
	const Datum *weights;  /* to update, or NULL */
	const Datum *partials; /* to merge: the entries that hold the partial states */
	Arena *arena;		   /* for results and payloads; its context is the current one */
} StateCall;

typedef void (*StateMethod)(const StateCall *call);

/*
 * A partial state travels as a copy of its bytes.  One that holds a pointer also has a payload,
 * which export_payload() gives.  merge() must leave both as they are, since grouping sets merge
 * them into several groups.
 */
typedef struct AccumulatorKind
{
	Oid function;
	Size state_size;
	StateMethod update;
	StateMethod export_payload;
	StateMethod merge;
	StateMethod finish;
	int flags;
} AccumulatorKind;

typedef enum AccumulatorFlags
{
	IGNORES_WEIGHT = 1 << 0,  /* so it is given a row that many times, unless honours_weight() */
	NEEDS_PRECISION = 1 << 1, /* its argument must be a numeric of a modest declared size */
	OF_SAMPLE = 1 << 2,		  /* of a variance */
	TAKES_ROOT = 1 << 3,
} AccumulatorFlags;

/* Positions in the rows that update an accumulator. */
typedef struct AccumulatorInput
{
	List *arguments;
	int filter; /* or NO_COLUMN */
	int weight; /* or NO_COLUMN */

	/* If the argument holds packed decimals, where they go to become numerics. */
	Arena *unpacked_values;
} AccumulatorInput;

struct Accumulator
{
	const AccumulatorKind *kind;
	AccumulatorInput input;
	ColumnType payload_type;
	bool finish_may_fail;
	bool is_kernel;
	bool repeats_rows; /* as it cannot multiply by their weights */
	bool borrows_state;
	int output_column;
	Size offset; /* of its state within a group's entry */
};

/* For an aggregate that does not take the sorted route, or count(*) if that is NULL. */
extern Accumulator *accumulator_create(const Aggref *aggregate, AccumulatorInput input,
									   PlanState *node, List **hidden_aggs);

extern bool has_kernel(Oid function);
extern bool honours_weight(const Aggref *aggregate);

/* Takes the offset of an earlier one in the list with the same state, as avg can sum's. */
extern bool accumulator_borrow_state(Accumulator *self, List *accumulators);

/* Gives rows the form in which they can be stored. */
extern void accumulators_unpack(List *accumulators, const Column *columns,
								const Selection *selection);

/*
 * These work on the groups in the table's states[].  A row of partial states is their entry, then
 * the payloads.
 */
extern void accumulators_update(List *accumulators, const GroupTable *table, const Column *columns,
								const Selection *selection);
extern void accumulators_export(List *accumulators, const GroupTable *table, const Column *partials,
								const Selection *selection, Arena *arena);
extern void accumulators_merge(List *accumulators, const GroupTable *table, const Column *partials,
							   const Selection *selection);
extern void accumulator_finish(Accumulator *self, const GroupTable *table, int count, Column result,
							   Arena *arena);

/* Gives rows as many times as their weights say.  keys_hash() cannot take such a selection. */
typedef struct Repeats
{
	const Selection *rows;
	const Datum *weights;
	int position;
	int64 given; /* of the row at that position */
} Repeats;

extern bool select_repeats(Repeats *repeats, Selection *selection);

/* The keys of its ORDER BY or WITHIN GROUP, whose columns are positions among its arguments. */
extern SortKeySpec *aggregate_order(const Aggref *aggregate);

/* hidden_agg.c: an Agg node of core's, outside the plan tree, over rows that we supply. */

/* Fills the slot's arrays with the next row, or returns false at the end. */
typedef bool (*RowSource)(void *argument, TupleTableSlot *slot);

/* Stands for a column of the supplied rows, which has this expression's type. */
extern Expr *hidden_agg_column(int column, const Expr *like);

/*
 * The node has no GROUP BY, and returns the aggregates in order.  It checks the user's permissions,
 * and is appended to *hidden_aggs, whose owner must call ExecEndNode().  The source may be NULL for
 * a node that is never run.
 */
extern AggState *hidden_agg_create(PlanState *parent, List *aggregates, AggSplit split,
								   List *columns, RowSource source, void *argument,
								   List **hidden_aggs);

/* The rest is for writing accumulators.  Each table of kernels ends with a zeroed entry. */
extern const AccumulatorKind word_accumulators[]; /* the first counts rows */
extern const AccumulatorKind float_accumulators[];
extern const AccumulatorKind numeric_accumulators[];

extern Accumulator *pick_accumulator_create(const Aggref *aggregate);
extern Accumulator *core_accumulator_create(const Aggref *aggregate, PlanState *node,
											List **hidden_aggs);
extern Datum numeric_average(Datum sum, int64 count);

/* Copies a value to where a state may point to it. */
extern Datum keep_value(const GroupTable *table, Datum value, ColumnType type);

static inline MemoryContext
states_memory(const GroupTable *table)
{
	return table->state_memory->ecxt_per_tuple_memory;
}

static inline int64
weight_at(const StateCall *call, RowIndex row)
{
	return call->weights ? (int64) call->weights[row] : 1;
}

static inline const void *
partial_at(const StateCall *call, RowIndex row)
{
	return DatumGetPointer(call->partials[row]) + call->accumulator->offset;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be parenthesized */
#define STATE_METHOD(name, State)                                                                  \
	static inline void name##_row(const StateCall *call, State *state, RowIndex row);              \
	static void name(const StateCall *shared_call)                                                 \
	{                                                                                              \
		const StateCall call = *shared_call; /* a copy that no store can alias */                  \
		Size offset = call.accumulator->offset;                                                    \
		int count = call.rows->count;                                                              \
                                                                                                   \
		for (int i = 0; i < count; i++)                                                            \
			name##_row(&call, (State *) (call.table->states[call.rows->rows[i]] + offset),         \
					   call.rows->rows[i]);                                                        \
	}                                                                                              \
	static pg_attribute_always_inline void name##_row(const StateCall *call, State *state,         \
													  RowIndex row)

/* An update that is not called for a NULL. */
#define VALUE_METHOD(name, State)                                                                  \
	static inline void name##_value(const StateCall *call, State *state, Datum value,              \
									int64 weight);                                                 \
	STATE_METHOD(name, State)                                                                      \
	{                                                                                              \
		if (!call->values.nulls[row])                                                              \
			name##_value(call, state, call->values.values[row], weight_at(call, row));             \
	}                                                                                              \
	static pg_attribute_always_inline void name##_value(const StateCall *call, State *state,       \
														Datum value, int64 weight)

/* Gives a result or a payload. */
#define RESULT_METHOD(name, State)                                                                 \
	static inline NullableDatum name##_of(const StateCall *call, State *state);                    \
	STATE_METHOD(name, State)                                                                      \
	{                                                                                              \
		NullableDatum result = name##_of(call, state);                                             \
                                                                                                   \
		call->values.values[row] = result.value;                                                   \
		call->values.nulls[row] = result.isnull;                                                   \
	}                                                                                              \
	static inline NullableDatum name##_of(const StateCall *call, State *state)
/* NOLINTEND(bugprone-macro-parentheses) */

#define RESULT_IF(condition, value)                                                                \
	((condition) ? (NullableDatum){value} : (NullableDatum){.isnull = true})

/* clang-format off */
#define VARIANCES(type, state, finish, flags) \
	{F_VAR_POP_##type, state, finish, flags}, \
	{F_VAR_SAMP_##type, state, finish, (flags) | OF_SAMPLE}, \
	{F_VARIANCE_##type, state, finish, (flags) | OF_SAMPLE}, \
	{F_STDDEV_POP_##type, state, finish, (flags) | TAKES_ROOT}, \
	{F_STDDEV_SAMP_##type, state, finish, (flags) | TAKES_ROOT | OF_SAMPLE}, \
	{F_STDDEV_##type, state, finish, (flags) | TAKES_ROOT | OF_SAMPLE}
/* clang-format on */

#endif
