/*
 * sorted_aggregates.c
 *	  The general path: core aggregates each group whole, in the participant that owns it.
 *
 * The owner sorts the rows by group, and runs a hidden Agg once for each.  Without workers the rows
 * are also numbered, so that an aggregate with no ORDER BY sees them as it would in core.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "aggregate/group_rows.h"
#include "aggregate/hidden_agg.h"
#include "aggregate/sorted_aggregates.h"

#define MIN_WORK_MEM 64

/* A feed's row is the group's columns, then the row's number, then the inputs. */
struct SortedAggregates
{
	Accumulator collector;
	List *group_row;
	List *inputs; /* Argument */
	List *output_columns;
	ColumnType *result_types;
	Feed *feed;
	Column *columns;
	GroupRows *rows;
	AggState *agg;

	int64 rows_read;
	GroupId group; /* that the Agg is reading */
	int work_mem;  /* for each sort inside the Agg */
};

static void
collect_rows(Accumulator *self, States states, const Column *columns, const Selection *selection)
{
	SortedAggregates *sorted = (SortedAggregates *) self;

	group_rows_put(sorted->rows, self->table, columns + list_length(sorted->group_row), selection);
}

static bool
next_group_row(void *argument, TupleTableSlot *slot)
{
	SortedAggregates *sorted = argument;
	const Column *inputs = group_rows_columns(sorted->rows) + 1;
	int row = group_rows_next(sorted->rows, sorted->group);

	if (row < 0)
		return false;
	for (int c = 0; c < list_length(sorted->inputs); c++)
	{
		slot->tts_values[c] = inputs[c].values[row];
		slot->tts_isnull[c] = inputs[c].nulls[row];
	}
	return true;
}

static Expr *
as_input(SortedAggregates *sorted, Argument *argument)
{
	return hidden_agg_column(row_position(&sorted->inputs, argument), argument->expr);
}

/* A copy of the aggregate that reads its expressions' values from the sorted rows. */
static Aggref *
over_inputs(SortedAggregates *sorted, Arguments *arguments, Aggref *original)
{
	Aggref *aggregate = copyObject(original);
	Argument *filter = arguments_add_filter(arguments, aggregate->aggfilter);
	ListCell *cell;

	if (filter)
		aggregate->aggfilter = as_input(sorted, filter);
	foreach(cell, aggregate->args)
	{
		TargetEntry *entry = lfirst(cell);

		entry->expr = as_input(sorted, arguments_add(arguments, entry->expr, filter));
	}

	/* The others stay, since a query without GROUP BY needs them even if there is no row. */
	foreach(cell, aggregate->aggdirectargs)
	{
		if (contain_var_clause(lfirst(cell)))
			lfirst(cell) = as_input(sorted, arguments_add(arguments, lfirst(cell), NULL));
	}
	return aggregate;
}

static void
add_feed(SortedAggregates *sorted, Grouping *groups)
{
	Argument number = {.type = column_type(INT8OID)};
	List *row = list_concat(lappend(list_copy(sorted->group_row), &number), sorted->inputs);

	sorted->feed =
		grouping_add_feed(groups, row_types(row, 0), list_length(row), list_make1(sorted), false);
	sorted->columns = palloc(list_length(row) * sizeof(Column));
	sorted->columns[list_length(sorted->group_row)] = column_create();
}

SortedAggregates *
sorted_aggregates_create(Grouping *groups, List *group_row, Arguments *arguments, List *aggregates,
						 List *output_columns, List **hidden_aggs)
{
	static const AccumulatorMethods methods = {.update = collect_rows};
	SortedAggregates *sorted = (SortedAggregates *) accumulator_alloc(
		sizeof(SortedAggregates), &methods, (AccumulatorInput){NIL, NO_COLUMN, NO_COLUMN});
	PlanState *node = arguments->evaluator->node;
	SortKeySpec by_number = {.column = 0, .sort_operator = Int8LessOperator};
	List *rewritten = NIL;
	List *columns = NIL;
	ListCell *cell;

	sorted->group_row = group_row;
	sorted->output_columns = output_columns;
	sorted->result_types = palloc(list_length(aggregates) * sizeof(ColumnType));
	foreach(cell, aggregates)
	{
		rewritten = lappend(rewritten, over_inputs(sorted, arguments, lfirst(cell)));
		sorted->result_types[foreach_current_index(cell)] = column_type(exprType(lfirst(cell)));
	}
	add_feed(sorted, groups);

	foreach(cell, sorted->inputs)
		columns = lappend(columns, ((Argument *) lfirst(cell))->expr);
	sorted->agg = hidden_agg_create(node, rewritten, AGGSPLIT_SIMPLE, columns, next_group_row,
									sorted, hidden_aggs);
	sorted->rows = group_rows_create(lcons(makeNullConst(INT8OID, -1, InvalidOid), columns),
									 &by_number, node->plan->parallel_aware ? 0 : 1);
	return sorted;
}

void
sorted_aggregates_start(SortedAggregates *sorted, Size memory, Meter *meter)
{
	Size each_kb = memory / 2 / 1024 / sorted->agg->numaggs;

	group_rows_start(sorted->rows, memory / 2, meter);
	sorted->work_mem = (int) Max(Min(each_kb, (Size) work_mem), MIN_WORK_MEM);
}

void
sorted_aggregates_add_rows(SortedAggregates *sorted, const Selection *all_rows,
						   const uint32 *hashes)
{
	Column *number = sorted->columns + list_length(sorted->group_row);

	row_columns(sorted->group_row, sorted->columns);
	for (int row = 0; row < all_rows->count; row++)
		number->values[row] = Int64GetDatum(sorted->rows_read++);
	row_columns(sorted->inputs, number + 1);
	feed_add_rows(sorted->feed, sorted->columns, all_rows, hashes);
}

static void
finish_group(SortedAggregates *sorted, int row, Batch *output, Arena *arena)
{
	TupleTableSlot *results;
	ListCell *cell;

	sorted->group = group_of_row(sorted->collector.table, row);
	results = ExecProcNode(&sorted->agg->ss.ps);
	foreach(cell, sorted->output_columns)
	{
		int i = foreach_current_index(cell);
		Column column = output->columns[lfirst_int(cell)];
		Datum value = slot_getattr(results, i + 1, &column.nulls[row]);

		column.values[row] =
			column.nulls[row] ? 0 : arena_copy(arena, value, sorted->result_types[i]);
	}
	ExecReScan(&sorted->agg->ss.ps);
}

static int
finish_groups(SortedAggregates *sorted, int count, Batch *output, Arena *arena)
{
	int row = 0;

	do
		finish_group(sorted, row++, output, arena);
	while (row < count && arena->used < BATCH_VALUE_BYTES);
	return row;
}

int
sorted_aggregates_finish(SortedAggregates *sorted, int count, Batch *output, Arena *arena)
{
	int session_work_mem = work_mem;
	volatile int finished = 0;

	/* The Agg's own sorts take their limit from nowhere else. */
	work_mem = sorted->work_mem;
	PG_TRY();
	{
		finished = finish_groups(sorted, count, output, arena);
	}
	PG_FINALLY();
	{
		work_mem = session_work_mem;
	}
	PG_END_TRY();
	return finished;
}

void
sorted_aggregates_reset(SortedAggregates *sorted)
{
	group_rows_reset(sorted->rows);
}
