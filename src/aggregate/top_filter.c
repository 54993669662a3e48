/*
 * top_filter.c
 *	  Drops groups that cannot be among a query's first rows, before the rest of them is computed.
 *
 * Ties pass, so the Sort above still decides by the later keys.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/datum.h"
#include "utils/sortsupport.h"

#include "aggregate/top_filter.h"

struct TopFilter
{
	SortSupportData order;
	ColumnType type;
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

TopFilter *
top_filter_create(TopBound bound, Oid type, Oid collation)
{
	TopFilter *filter = palloc0(sizeof(TopFilter));

	filter->order.ssup_cxt = CurrentMemoryContext;
	filter->order.ssup_collation = collation;
	filter->order.ssup_nulls_first = bound.nulls_first;
	PrepareSortSupportFromOrderingOp(bound.sort_operator, &filter->order);
	filter->type = column_type(type);
	filter->best = palloc0(bound.rows * sizeof(NullableDatum));
	filter->heap = binaryheap_allocate(bound.rows, compare_positions, filter);
	return filter;
}

static void
remember(TopFilter *filter, Datum position, NullableDatum value)
{
	NullableDatum *place = &filter->best[position];
	MemoryContext caller = MemoryContextSwitchTo(filter->order.ssup_cxt);

	if (!filter->type.by_value && place->value != 0)
		pfree(DatumGetPointer(place->value));
	place->isnull = value.isnull;
	place->value =
		value.isnull ? 0 : datumCopy(value.value, filter->type.by_value, filter->type.length);
	MemoryContextSwitchTo(caller);
}

void
top_filter_select(TopFilter *filter, Column column, int nrows, Selection *kept)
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
