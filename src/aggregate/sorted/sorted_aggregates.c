/*
 * sorted_aggregates.c
 *	  The general part: core aggregates each group whole, in the participant that owns it.
 *
 * The owner sorts the rows by group, and runs a hidden Agg once for each.  The exchange does not
 * keep the order of rows, so they are numbered, and an aggregate with no ORDER BY sees those that
 * one participant read in the order of its reading.
 *
 * If all have an order of their own, that one sort also follows the first ORDER BY, and the Agg
 * sorts only for those that differ.  If all are DISTINCT, most duplicates are never stored.  A hot
 * group's rows may reach the owner already sorted (presort.c).
 *
 * The aggregates' expressions are usually evaluated as the input is read, which is shared among
 * the participants however hot a group is.  But a pivot has hundreds of them over a few columns.
 * Then those columns are stored instead, and the hidden Agg evaluates the expressions.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

#include "aggregate/sorted/sorted.h"

#define MIN_WORK_MEM 64

/* An owner sorts about one address for each batch of presorted rows, in this part of its memory. */
#define ADDRESS_MEMORY_DIVISOR 32

/* A row's number is its reader's, then that many bits that count the reader's rows. */
#define ROW_COUNT_BITS 48

/* The feed's row is the group's columns, then the inputs. */
typedef struct SortedAggregates
{
	Part part;
	PartContext *context;
	Argument *weight; /* how many times each row is stored, or NULL */
	List *inputs;	  /* Argument */
	List *aggregates;
	ColumnType *result_types;
	Argument *number;			 /* the last input, or NULL */
	DuplicateFilter *duplicates; /* or NULL */
	Feed *feed;
	GroupRows *rows;
	Presort *presort; /* or NULL */
	AggState *agg;
	int inner_sorts; /* that the Agg does for each group */

	int64 next_number;
	GroupId group;			 /* that the Agg is reading */
	const Column *presorted; /* where its rows appear, if it was */
	int64 rows_fed;
	int64 most_rows_fed;
	int work_mem; /* for each sort inside the Agg */
} SortedAggregates;

static bool
next_group_row(void *argument, TupleTableSlot *slot)
{
	SortedAggregates *sorted = argument;
	const Column *inputs = sorted->presorted ? sorted->presorted : sorted->rows->output->columns;
	int row = sorted->presorted ? presort_next(sorted->presort) :
								  group_rows_next(sorted->rows, sorted->group);

	if (row < 0)
	{
		/* The Agg's states and sorts are at their largest now. */
		if (sorted->rows_fed > sorted->most_rows_fed)
			meter_note_memory(sorted->feed->grouping->options.team->meter);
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
	Team *team = sorted->feed->grouping->options.team;
	Size inner_memory = sorted->inner_sorts > 0 ? memory / 2 : 0;
	Size each_kb = memory / 2 / 1024 / Max(sorted->inner_sorts, 1);
	Size address_memory = sorted->presort ? memory / ADDRESS_MEMORY_DIVISOR : 0;

	group_rows_start(sorted->rows, memory - inner_memory - address_memory);
	if (sorted->presort)
		presort_start(sorted->presort, address_memory);
	if (sorted->duplicates)
		duplicate_filter_start(sorted->duplicates, sorted->feed->grouping->options.table_limit);
	sorted->work_mem = (int) Max(Min(each_kb, (Size) work_mem), MIN_WORK_MEM);
	sorted->next_number = (int64) team->member << ROW_COUNT_BITS;
}

static void
add(Part *part, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	SortedAggregates *sorted = (SortedAggregates *) part;
	Repeats repeats = {selection, sorted->weight ? sorted->weight->values.values : NULL};
	Selection repeated;

	if (sorted->duplicates)
		selection = duplicate_filter_apply(sorted->duplicates, columns, selection);
	for (int i = 0; i < selection->count && sorted->number; i++)
		sorted->number->values.values[selection->rows[i]] = Int64GetDatum(sorted->next_number++);
	if (sorted->weight == NULL)
		feed_write(sorted->feed, columns, selection, hashes);
	while (sorted->weight && select_repeats(&repeats, &repeated))
		feed_write(sorted->feed, columns, &repeated, hashes);
}

static void
seal(Part *part)
{
	SortedAggregates *sorted = (SortedAggregates *) part;

	if (sorted->duplicates == NULL)
		return;
	meter_note_memory(sorted->feed->grouping->options.team->meter);
	duplicate_filter_release(sorted->duplicates);
}

static void
finish_group(SortedAggregates *sorted, int row, Batch *output, Arena *arena)
{
	TupleTableSlot *results;

	sorted->group = group_of_row(sorted->feed->grouping->table, row);
	sorted->presorted =
		sorted->presort ? presort_begin_group(sorted->presort, sorted->group) : NULL;
	results = ExecProcNode(&sorted->agg->ss.ps);
	foreach_ptr(Aggref, aggregate, sorted->aggregates)
	{
		int i = foreach_current_index(aggregate);
		Column column = output->columns[aggregate->aggno];
		Datum value = slot_getattr(results, i + 1, &column.nulls[row]);

		column.values[row] =
			column.nulls[row] ? 0 : arena_copy(arena, value, sorted->result_types[i]);
	}
	ExecReScan(&sorted->agg->ss.ps);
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
		do
			finish_group(sorted, finished++, output, arena);
		while (finished < count && arena->used < BATCH_VALUE_BYTES);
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
	SortedAggregates *sorted = (SortedAggregates *) part;

	group_rows_reset(sorted->rows);
	if (sorted->presort)
		presort_reset(sorted->presort);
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
	foreach_ptr(TargetEntry, entry, aggregate->args)
		entry->expr = store_value(sorted, entry->expr, filter);

	/* One that reads no column stays: a query without GROUP BY needs it if there is no row. */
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
	Bitmapset *columns = NULL;
	int limit;

	foreach_ptr(const Aggref, aggregate, aggregates)
	{
		columns = bms_join(columns, referenced_columns((Node *) list_make2(aggregate->args,
																		   aggregate->aggfilter)));
	}
	limit = Min(2 * bms_num_members(columns) + 2, MaxHeapAttributeNumber);

	/* A value is stored once for each filter that it is computed under. */
	foreach_ptr(Aggref, aggregate, aggregates)
	{
		if (aggregate->aggfilter)
			values = list_append_unique(values, list_make1(aggregate->aggfilter));
		foreach_ptr(Node, argument, get_tlist_exprs(aggregate->args, true))
		{
			if (!IsA(argument, Const))
				values = list_append_unique(values, list_make2(argument, aggregate->aggfilter));
		}
		if (list_length(values) > limit)
			return true;
	}
	return false;
}

static int
count_own_orders(List *aggregates)
{
	int count = 0;

	foreach_ptr(Aggref, aggregate, aggregates)
		count += aggregate->aggorder != NIL || aggregate->aggdistinct != NIL;
	return count;
}

/* The keys of an ORDER BY among the inputs, or NULL if sorting the stored rows will not do. */
static SortKeySpec *
stored_order(const Aggref *aggregate)
{
	SortKeySpec *keys = aggregate_order(aggregate);

	for (int i = 0; i < list_length(aggregate->aggorder); i++)
	{
		Expr *value = list_nth_node(TargetEntry, aggregate->args, keys[i].column)->expr;

		if (!IsA(value, Var))
			return NULL;
		keys[i].column = ((Var *) value)->varattno - 1;
	}
	return aggregate->aggkind == AGGKIND_NORMAL && aggregate->aggdistinct == NIL ? keys : NULL;
}

static bool
orders_agree(const SortKeySpec *a, const SortKeySpec *b, int nkeys)
{
	for (; nkeys > 0; nkeys--, a++, b++)
	{
		if (a->column != b->column || a->sort_operator != b->sort_operator ||
			a->collation != b->collation || a->nulls_first != b->nulls_first)
			return false;
	}
	return true;
}

/*
 * Returns the keys to sort each group's rows by, and removes the ORDER BY of the aggregates that
 * they serve.  Numbers the rows if their order can matter.
 */
static SortKeySpec *
choose_order(SortedAggregates *sorted, List *aggregates, int *nkeys)
{
	bool needs_input_order = count_own_orders(aggregates) < list_length(aggregates);
	SortKeySpec *keys = palloc(0);

	*nkeys = 0;
	foreach_ptr(Aggref, aggregate, needs_input_order ? NIL : aggregates)
	{
		SortKeySpec *order = stored_order(aggregate);
		int length = list_length(aggregate->aggorder);

		if (order == NULL || !orders_agree(order, keys, Min(length, *nkeys)))
			continue;
		keys = length > *nkeys ? order : keys;
		*nkeys = Max(length, *nkeys);
		aggregate->aggorder = NIL;
		aggregate->args =
			list_truncate(aggregate->args, count_nonjunk_tlist_entries(aggregate->args));
	}

	/* Without workers, ties keep the input's order too.  And a stored row must have a column. */
	if (needs_input_order || !sorted->context->evaluator->node->plan->parallel_aware ||
		sorted->inputs == NIL)
	{
		sorted->number = supplied_argument(INT8OID, InvalidOid);
		sorted->number->values = column_create();
		keys = repalloc(keys, (*nkeys + 1) * sizeof(SortKeySpec));
		keys[(*nkeys)++] = (SortKeySpec){.column = row_position(&sorted->inputs, sorted->number),
										 .sort_operator = Int8LessOperator};
	}
	return keys;
}

Part *
sorted_aggregates_create(PartContext *context, List *aggregates, Argument *weight)
{
	SortedAggregates *sorted =
		palloc_copy((SortedAggregates){{start, add, seal, finish, reset}, context, weight});
	bool stores_columns = values_outnumber_columns(aggregates);
	SortKeySpec *keys;
	int nkeys;
	List *columns = NIL;

	sorted->result_types = palloc(list_length(aggregates) * sizeof(ColumnType));
	foreach_ptr(Aggref, aggregate, aggregates)
	{
		sorted->aggregates =
			lappend(sorted->aggregates, over_inputs(sorted, aggregate, stores_columns));
		sorted->result_types[foreach_current_index(aggregate)] = column_type(aggregate->aggtype);
	}

	keys = choose_order(sorted, sorted->aggregates, &nkeys);
	sorted->inner_sorts = count_own_orders(sorted->aggregates);
	sorted->part.row = list_concat_copy(context->group_row, sorted->inputs);
	sorted->duplicates = duplicate_filter_create(context, sorted->part.row, sorted->aggregates);
	sorted->rows = group_rows_create(context->groups, sorted->inputs, keys, nkeys);
	sorted->feed =
		grouping_add_collector(context->groups, sorted->part.row, 0, group_rows_put, sorted->rows);
	sorted->presort = context->presort = presort_create(context, sorted->feed, keys, nkeys);

	foreach_ptr(Argument, argument, sorted->inputs)
		columns = lappend(columns, argument->expr);
	sorted->agg = hidden_agg_create(context->evaluator->node, sorted->aggregates, AGGSPLIT_SIMPLE,
									columns, next_group_row, sorted, &context->hidden_aggs);
	context->parts = lappend(context->parts, sorted);
	context->ntables += sorted->duplicates != NULL;
	context->nsorts++;
	return &sorted->part;
}
