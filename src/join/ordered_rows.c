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
create_sorter(const JoinInput *input, Size memory)
{
	int ncolumns = input->layout->ncolumns;
	TupleDesc child_type = ExecGetResultType(input->child->child);
	TupleDesc row_type = CreateTemplateTupleDesc(ncolumns + NENDS);
	SortKeySpec ends[NENDS];

	for (int c = 0; c < input->ncolumns; c++)
		TupleDescInitEntry(row_type, c + 1, NULL, TupleDescAttr(child_type, c)->atttypid, -1, 0);
	for (int i = 0; i < input->nkeys; i++)
		TupleDescInitEntry(row_type, input->key_positions[i] + 1, NULL, input->key_types[i], -1, 0);
	for (int i = 0; i < NENDS; i++)
	{
		TupleDescInitEntry(row_type, ncolumns + i + 1, NULL, INT8OID, -1, 0);
		ends[i] = (SortKeySpec){.column = ncolumns + i, .sort_operator = Int8LessOperator};
	}
	return sorter_create(row_type, sort_keys_create(ends, NENDS), memory);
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
	ordered->sorter = create_sorter(input, memory);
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
	pass->team->meter->own->spilled_bytes += sorter_sort(ordered->sorter);
	meter_note_memory(pass->team->meter);
	return ordered;
}

bool
ordered_rows_next(OrderedRows *ordered, uint64 max_rows, Run *run, Extent *extent)
{
	static const PartitionIndex only_partition[BATCH_ROWS];
	const Column *columns = ordered->sorted->columns;
	const Column *ends = columns + ordered->sorted->ncolumns - NENDS;
	EqualKeys equal_keys[BATCH_ROWS];
	Selection all;

	*extent = EMPTY_EXTENT;
	for (uint64 left = max_rows; left > 0; left -= all.count)
	{
		select_all(&all,
				   (int) sorter_read(ordered->sorter, columns, equal_keys, Min(left, BATCH_ROWS)));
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
