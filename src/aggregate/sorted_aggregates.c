/*
 * sorted_aggregates.c
 *	  The general part: core aggregates each group whole, in the participant that owns it.
 *
 * The owner sorts the rows by group, and runs a hidden Agg once for each.  The exchange does not
 * keep the order of rows, so they are numbered, and an aggregate with no ORDER BY sees those that
 * one participant read in the order of its reading.
 *
 * The aggregates' expressions are usually evaluated as the input is read, which is shared among
 * the participants however hot a group is.  But a pivot has hundreds of them over a few columns.
 * Then those columns are stored instead, and the hidden Agg evaluates the expressions.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

#include "aggregate/group_rows.h"
#include "aggregate/hidden_agg.h"
#include "aggregate/sorted_aggregates.h"

#define MIN_WORK_MEM 64

/* A row's number is its reader's, then that many bits that count the reader's rows. */
#define ROW_COUNT_BITS 48

/* The feed's row is the group's columns, then the row's number, then the inputs. */
typedef struct SortedAggregates
{
	Part part;
	PartContext *context;
	List *inputs; /* Argument */
	List *output_columns;
	ColumnType *result_types;
	Argument *number;
	Feed *feed;
	GroupRows *rows;
	AggState *agg;

	int64 next_number;
	GroupId group; /* that the Agg is reading */
	int64 rows_fed;
	int64 most_rows_fed;
	int work_mem; /* for each sort inside the Agg */
} SortedAggregates;

static void
collect_rows(void *argument, const Column *columns, const Selection *selection)
{
	SortedAggregates *sorted = argument;
	const GroupTable *table = sorted->feed->grouping->table;

	group_rows_put(sorted->rows, table, columns + table->shape.ncolumns, selection);
}

static bool
next_group_row(void *argument, TupleTableSlot *slot)
{
	SortedAggregates *sorted = argument;
	const Column *inputs = group_rows_columns(sorted->rows) + 1;
	int row = group_rows_next(sorted->rows, sorted->group);

	if (row < 0)
	{
		/* The Agg's states and sorts are at their largest now. */
		if (sorted->rows_fed > sorted->most_rows_fed)
			meter_note_memory(sorted->feed->grouping->options.store->team->meter);
		sorted->most_rows_fed = Max(sorted->most_rows_fed, sorted->rows_fed);
		sorted->rows_fed = 0;
		return false;
	}
	sorted->rows_fed++;
	for (int c = 0; c < list_length(sorted->inputs); c++)
	{
		slot->tts_values[c] = inputs[c].values[row];
		slot->tts_isnull[c] = inputs[c].nulls[row];
	}
	return true;
}

static void
start(Part *part, Size memory)
{
	SortedAggregates *sorted = (SortedAggregates *) part;
	Team *team = sorted->feed->grouping->options.store->team;
	Size each_kb = memory / 2 / 1024 / sorted->agg->numaggs;

	group_rows_start(sorted->rows, memory / 2, team->meter);
	sorted->work_mem = (int) Max(Min(each_kb, (Size) work_mem), MIN_WORK_MEM);
	sorted->next_number = (int64) team->member << ROW_COUNT_BITS;
}

static void
add(Part *part, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	SortedAggregates *sorted = (SortedAggregates *) part;

	for (int i = 0; i < selection->count; i++)
		sorted->number->values.values[selection->rows[i]] = Int64GetDatum(sorted->next_number++);
	feed_write(sorted->feed, columns, selection, hashes);
}

static void
finish_group(SortedAggregates *sorted, int row, Batch *output, Arena *arena)
{
	TupleTableSlot *results;
	ListCell *cell;

	sorted->group = group_of_row(sorted->feed->grouping->table, row);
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

static int
finish(Part *part, int count, Batch *output, Arena *arena)
{
	SortedAggregates *sorted = (SortedAggregates *) part;
	int session_work_mem = work_mem;
	volatile int finished = 0;

	/* The Agg's own sorts read work_mem as each begins, and can be given no other limit. */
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

static void
reset(Part *part)
{
	group_rows_reset(((SortedAggregates *) part)->rows);
}

/* What stands for an expression in the hidden Agg, if its value is stored with each row. */
static Expr *
store_value(SortedAggregates *sorted, Expr *expr, Argument *filter)
{
	if (expr == NULL || IsA(expr, Const))
		return expr;
	return hidden_agg_column(
		row_position(&sorted->inputs, arguments_add(&sorted->context->arguments, expr, filter)),
		expr);
}

/* The same, if only the columns that it reads are stored. */
static Node *
store_columns(Node *expr, void *sorted)
{
	if (expr != NULL && IsA(expr, Var))
		return (Node *) store_value(sorted, (Expr *) expr, NULL);
	return expression_tree_mutator(expr, store_columns, sorted);
}

/* A copy of the aggregate for the hidden Agg.  A subplan must stay with our own node. */
static Aggref *
over_inputs(SortedAggregates *sorted, Aggref *original, bool stores_columns)
{
	Aggref *aggregate;
	Argument *filter;
	ListCell *cell;

	if (stores_columns && !contain_subplans((Node *) original))
		return (Aggref *) store_columns((Node *) original, sorted);

	aggregate = copyObject(original);
	filter = arguments_add_filter(&sorted->context->arguments, aggregate->aggfilter);
	aggregate->aggfilter = store_value(sorted, aggregate->aggfilter, NULL);
	foreach(cell, aggregate->args)
	{
		TargetEntry *entry = lfirst(cell);

		entry->expr = store_value(sorted, entry->expr, filter);
	}

	/* One that reads no column stays, since a query without GROUP BY needs it if there is no row.
	 */
	foreach(cell, aggregate->aggdirectargs)
	{
		if (contain_var_clause(lfirst(cell)))
			lfirst(cell) = store_value(sorted, lfirst(cell), NULL);
	}
	return aggregate;
}

/* Whether the values of the aggregates' expressions far outnumber the columns that they read. */
static bool
values_outnumber_columns(List *aggregates)
{
	List *values = NIL;
	ListCell *cell;

	/* A value is stored once for each filter that it is computed under. */
	foreach(cell, aggregates)
	{
		Aggref *aggregate = lfirst(cell);
		ListCell *argument;

		if (aggregate->aggfilter)
			values = list_append_unique(values, list_make1(aggregate->aggfilter));
		foreach(argument, get_tlist_exprs(aggregate->args, true))
		{
			if (!IsA(lfirst(argument), Const))
				values =
					list_append_unique(values, list_make2(lfirst(argument), aggregate->aggfilter));
		}
	}
	return list_length(values) > Min(2 * bms_num_members(referenced_columns((Node *) values)) + 2,
									 MaxHeapAttributeNumber);
}

/* With workers, the order of the input is worth restoring only if an aggregate has none of its own.
 */
static bool
needs_input_order(const PlanState *node, List *aggregates)
{
	ListCell *cell;

	foreach(cell, aggregates)
	{
		Aggref *aggregate = lfirst(cell);

		if (aggregate->aggorder == NIL && aggregate->aggdistinct == NIL)
			return true;
	}
	return !node->plan->parallel_aware;
}

Part *
sorted_aggregates_create(PartContext *context, List *aggregates, List *output_columns)
{
	static const PartMethods methods = {start, add, part_does_nothing, finish, reset};
	SortedAggregates *sorted = palloc0(sizeof(SortedAggregates));
	PlanState *node = context_node(context);
	bool stores_columns = values_outnumber_columns(aggregates);
	SortKeySpec by_number = {.column = 0, .sort_operator = Int8LessOperator};
	List *rewritten = NIL;
	List *columns = NIL;
	ListCell *cell;

	sorted->part.methods = &methods;
	sorted->context = context;
	sorted->output_columns = output_columns;
	sorted->result_types = palloc(list_length(aggregates) * sizeof(ColumnType));
	foreach(cell, aggregates)
	{
		rewritten = lappend(rewritten, over_inputs(sorted, lfirst(cell), stores_columns));
		sorted->result_types[foreach_current_index(cell)] = column_type(exprType(lfirst(cell)));
	}

	sorted->number = supplied_argument(INT8OID);
	sorted->number->values = column_create();
	sorted->part.row =
		list_concat(lappend(list_copy(context->group_row), sorted->number), sorted->inputs);
	sorted->feed = grouping_add_collector(context->groups, row_types(sorted->part.row, 0),
										  list_length(sorted->part.row), 0, collect_rows, sorted);

	foreach(cell, sorted->inputs)
		columns = lappend(columns, ((Argument *) lfirst(cell))->expr);
	sorted->agg = hidden_agg_create(node, rewritten, AGGSPLIT_SIMPLE, columns, next_group_row,
									sorted, &context->hidden_aggs);
	sorted->rows = group_rows_create(lcons(sorted->number->expr, columns), &by_number,
									 needs_input_order(node, aggregates) ? 1 : 0);
	context->nsorts++;
	context->reads_groups_in_step = true;
	return &sorted->part;
}
