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
#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "join/ordered_rows.h"
#include "sort/sorter.h"

/* The two ends of a row's extent follow its columns, as bigints of the same order. */
#define NENDS 2
#define SIGN_BIT (UINT64CONST(1) << 63)

struct OrderedRows
{
	MemoryContext context;
	Sorter *sorter;
	Batch *sorted;
	Exchange *exchange; /* of one partition, which is emptied after each run */
};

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

OrderedRows *
ordered_rows_create(JoinPass *pass, Side side, Run rows, Size memory)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt ordering", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	OrderedRows *ordered = palloc(sizeof(OrderedRows));
	JoinInput *input = pass->joiner->inputs[side];
	int ncolumns = input->layout->ncolumns;
	Column *columns = palloc((ncolumns + NENDS) * sizeof(Column));
	Extent *extents = palloc(BATCH_ROWS * sizeof(Extent));

	ordered->context = context;
	ordered->sorter = create_sorter(input, memory, pass->team->meter);
	ordered->sorted = batch_create(ncolumns + NENDS);
	ordered->exchange = exchange_create(pass->exchanges[side]->store, input->layout, 1, 1);
	MemoryContextSwitchTo(caller);

	memcpy(columns, ordered->sorted->columns, (ncolumns + NENDS) * sizeof(Column));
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
		sorter_put(ordered->sorter, columns, &input->all);
	}
	sorter_sort(ordered->sorter);
	return ordered;
}

bool
ordered_rows_next(OrderedRows *ordered, uint64 max_rows, Run *run, Extent *extent)
{
	static const PartitionIndex only_partition[BATCH_ROWS];
	const Column *columns = ordered->sorted->columns;
	const Column *ends = columns + ordered->sorted->ncolumns - NENDS;
	Selection all;

	*extent = EMPTY_EXTENT;
	for (uint64 left = max_rows; left > 0; left -= all.count)
	{
		select_all(&all, (int) sorter_read(ordered->sorter, columns, NULL, Min(left, BATCH_ROWS)));
		if (all.count == 0)
			break;
		for (int row = 0; row < all.count; row++)
		{
			extent->low = Min(extent->low, ends[0].values[row] ^ SIGN_BIT);
			extent->high = Max(extent->high, ends[1].values[row] ^ SIGN_BIT);
		}
		exchange_write(ordered->exchange, columns, &all, only_partition);
	}
	exchange_seal(ordered->exchange);
	*run = exchange_take(ordered->exchange, 0).rows;
	return run->nrows > 0;
}

void
ordered_rows_free(OrderedRows *ordered)
{
	sorter_reset(ordered->sorter);
	MemoryContextDelete(ordered->context);
}
