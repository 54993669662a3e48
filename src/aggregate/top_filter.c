/*
 * top_filter.c
 *	  Drops groups that cannot be among a query's first rows, before the rest of them is computed.
 *
 * Ties pass, so the Sort above still decides by the later keys.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/sortsupport.h"

#include "aggregate/top_filter.h"
#include "expr/effects.h"

struct TopFilter
{
	Pipeline *pipeline;
	TopBound bound;
	Accumulator *accumulator; /* NULL if the sort key is one of the group's columns */
	SortSupportData order;
	ColumnType type;

	/* The rest lasts for one scan. */
	MemoryContext context;
	NullableDatum *best;
	binaryheap *heap; /* positions in best[], with the last in order on top */
};

static inline int
compare(TopFilter *filter, NullableDatum left, NullableDatum right)
{
	return ApplySortComparator(left.value, left.isnull, right.value, right.isnull, &filter->order);
}

static int
compare_positions(Datum left, Datum right, void *argument)
{
	TopFilter *filter = argument;

	return compare(filter, filter->best[left], filter->best[right]);
}

/* Dropping a group must not hide an error that core would raise for it. */
static bool
dropping_may_hide_error(const Pipeline *pipeline, const Plan *plan, int sort_column)
{
	ListCell *cell;

	foreach(cell, pipeline->accumulators)
	{
		const Accumulator *accumulator = lfirst(cell);

		if (accumulator->finish_may_fail && accumulator->output_column != sort_column)
			return true;
	}
	return may_fail((Node *) plan->targetlist);
}

TopFilter *
top_filter_create(Pipeline *pipeline, TopBound bound)
{
	CustomScan *scan = castNode(CustomScan, context_node(&pipeline->context)->plan);
	TopFilter *filter;
	Node *key;
	ListCell *cell;

	if (bound.rows == 0 || pipeline->output->columns[bound.column].values == NULL ||
		pipeline->context.reads_groups_in_step ||
		dropping_may_hide_error(pipeline, &scan->scan.plan, bound.column))
		return NULL;

	filter = palloc0(sizeof(TopFilter));
	filter->pipeline = pipeline;
	filter->bound = bound;
	foreach(cell, pipeline->accumulators)
	{
		Accumulator *accumulator = lfirst(cell);

		/*
		 * A final function may change its state, so the accumulator's part must not call it again.
		 */
		if (accumulator->output_column == bound.column)
		{
			filter->accumulator = accumulator;
			accumulator->output_column = NO_COLUMN;
		}
	}

	key = (Node *) list_nth_node(TargetEntry, scan->custom_scan_tlist, bound.column)->expr;
	filter->type = column_type(exprType(key));
	filter->order.ssup_cxt = CurrentMemoryContext;
	filter->order.ssup_collation = exprCollation(key);
	filter->order.ssup_nulls_first = bound.nulls_first;
	PrepareSortSupportFromOrderingOp(bound.sort_operator, &filter->order);
	return filter;
}

void
top_filter_start(TopFilter *filter)
{
	filter->context = CurrentMemoryContext;
	filter->best = palloc0(filter->bound.rows * sizeof(NullableDatum));
	filter->heap = binaryheap_allocate(filter->bound.rows, compare_positions, filter);
}

static void
remember(TopFilter *filter, Datum position, NullableDatum value)
{
	NullableDatum *place = &filter->best[position];
	MemoryContext caller = MemoryContextSwitchTo(filter->context);

	if (!filter->type.by_value && place->value != 0)
		pfree(DatumGetPointer(place->value));
	place->isnull = value.isnull;
	place->value =
		value.isnull ? 0 : datumCopy(value.value, filter->type.by_value, filter->type.length);
	MemoryContextSwitchTo(caller);
}

static void
select_best(TopFilter *filter, Column column, int nrows, Selection *kept)
{
	binaryheap *heap = filter->heap;

	kept->count = 0;
	for (int row = 0; row < nrows; row++)
	{
		NullableDatum value = {column.values[row], column.nulls[row]};

		if (heap->bh_size < heap->bh_space)
		{
			remember(filter, heap->bh_size, value);
			binaryheap_add(heap, heap->bh_size);
		}
		else
		{
			Datum last = heap->bh_nodes[0];
			int order = compare(filter, value, filter->best[last]);

			if (order > 0)
				continue;
			if (order < 0)
			{
				remember(filter, last, value);
				binaryheap_replace_first(heap, last);
			}
		}
		kept->rows[kept->count++] = row;
	}
}

int
top_filter_apply(TopFilter *filter, int count, Arena *arena)
{
	Pipeline *pipeline = filter->pipeline;
	GroupTable *table = pipeline->context.groups->table;
	Column key = pipeline->output->columns[filter->bound.column];
	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	Selection kept;

	if (filter->accumulator)
		accumulator_finish(filter->accumulator, table, count, key, arena);
	else
		group_table_read(table, count, pipeline->output_of_group);
	select_best(filter, key, count, &kept);
	MemoryContextSwitchTo(caller);

	column_gather(key, key, kept.rows, kept.count);
	for (int i = 0; i < kept.count; i++)
		table->states[i] = table->states[kept.rows[i]];
	return kept.count;
}
