/*
 * ordered_rows.c
 *	  Stores one side of a hot key again, in the order of the join's bounds.
 *
 * If a key's build rows fill the table many times over, searching each slice for each probe row is
 * still quadratic.  Once both sides are in order, a slice covers a short extent, and only the few
 * tiles whose slices overlap need to run.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "utils/memutils.h"

#include "join/tiles.h"
#include "sort/sorter.h"

/* The two ends of a row's extent follow its columns, as bigints of the same order. */
#define NENDS 2
#define SIGN_BIT (UINT64CONST(1) << 63)

static Sorter *
create_sorter(const JoinInput *input, Size memory, Meter *meter)
{
	int ncolumns = input->layout->ncolumns;
	ColumnType *types = palloc((ncolumns + NENDS) * sizeof(ColumnType));
	SortKeySpec ends[NENDS];

	memcpy(types, input->layout->types, ncolumns * sizeof(ColumnType));
	for (int i = 0; i < NENDS; i++)
	{
		types[ncolumns + i] = column_type(INT8OID);
		ends[i] = (SortKeySpec){.column = ncolumns + i, .sort_operator = Int8LessOperator};
	}
	return sorter_create(row_layout_create(types, ncolumns + NENDS), sort_keys_create(ends, NENDS),
						 memory, meter);
}

static void
put_rows(JoinPass *pass, Side side, Run rows, Sorter *sorter, const Batch *spare)
{
	JoinInput *input = pass->joiner->inputs[side];
	int ncolumns = input->layout->ncolumns;
	Column *columns = palloc((ncolumns + NENDS) * sizeof(Column));
	Extent extents[BATCH_ROWS];

	memcpy(columns + ncolumns, spare->columns + ncolumns, NENDS * sizeof(Column));
	pass_open_run(pass, side, rows);
	while (join_input_next(input))
	{
		range_search_extents(pass->joiner->matcher->search, side, extents);
		memcpy(columns, input->rows->columns, ncolumns * sizeof(Column));
		for (int row = 0; row < input->all.count; row++)
		{
			columns[ncolumns].values[row] = extents[row].low ^ SIGN_BIT;
			columns[ncolumns + 1].values[row] = extents[row].high ^ SIGN_BIT;
		}
		sorter_put(sorter, columns, &input->all);
	}
}

/* The exchange has one partition, which is left empty. */
static Slice *
store_slice(Sorter *sorter, const Batch *spare, Exchange *exchange, uint64 max_rows)
{
	static const PartitionIndex only_partition[BATCH_ROWS];
	const Column *ends = spare->columns + spare->ncolumns - NENDS;
	Slice *slice = palloc0(sizeof(Slice));
	Selection all;

	slice->extent = EMPTY_EXTENT;
	for (uint64 left = max_rows; left > 0; left -= all.count)
	{
		select_all(&all, (int) sorter_read(sorter, spare->columns, NULL, Min(left, BATCH_ROWS)));
		if (all.count == 0)
			break;
		for (int row = 0; row < all.count; row++)
		{
			slice->extent.low = Min(slice->extent.low, ends[0].values[row] ^ SIGN_BIT);
			slice->extent.high = Max(slice->extent.high, ends[1].values[row] ^ SIGN_BIT);
		}
		exchange_write(exchange, spare->columns, &all, only_partition);
	}
	exchange_seal(exchange);
	slice->rows = exchange_take(exchange, 0).rows;
	return slice;
}

List *
store_in_order(JoinPass *pass, Side side, Run rows, uint64 max_rows)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt ordering", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const JoinInput *input = pass->joiner->inputs[side];
	Sorter *sorter = create_sorter(input, pass->team->shared->budget.tables, pass->team->meter);
	Batch *spare = batch_create(input->layout->ncolumns + NENDS);
	Exchange *exchange = exchange_create(pass->exchanges[side]->store, input->layout, 1, 1);
	List *slices = NIL;

	MemoryContextSwitchTo(caller);
	put_rows(pass, side, rows, sorter, spare);
	sorter_sort(sorter);
	for (uint64 done = 0; done < rows.nrows; done += max_rows)
		slices = lappend(slices, store_slice(sorter, spare, exchange, max_rows));
	sorter_reset(sorter);
	MemoryContextDelete(context);
	return slices;
}
