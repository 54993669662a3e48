/*
 * group_rows.c
 *	  Reads a Sorter's rows by the groups of a GroupTable.
 *
 * Each row gets its group's number as a last column, which is the first sort key.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"

#include "aggregate/grouping/grouping.h"

GroupRows *
group_rows_create(const Grouping *grouping, List *inputs, const SortKeySpec *keys, int nkeys)
{
	GroupRows *rows = palloc0(sizeof(GroupRows));
	SortKeySpec *specs = palloc((nkeys + 1) * sizeof(SortKeySpec));
	List *row = lappend(list_copy(inputs), supplied_argument(INT4OID, InvalidOid));

	rows->grouping = grouping;
	rows->group_column = list_length(inputs);
	rows->layout = row_layout_create(row_types(row), list_length(row));
	specs[0] = (SortKeySpec){.column = rows->group_column, .sort_operator = Int4LessOperator};
	memcpy(specs + 1, keys, nkeys * sizeof(SortKeySpec));
	rows->keys = sort_keys_create(specs, nkeys + 1);
	rows->input = palloc(rows->layout->ncolumns * sizeof(Column));
	rows->input[rows->group_column] = column_create();
	rows->output = batch_create(rows->layout->ncolumns);
	return rows;
}

void
group_rows_start(GroupRows *rows, Size memory)
{
	rows->sorter =
		sorter_create(rows->layout, rows->keys, memory, rows->grouping->options.team->meter);
}

void
group_rows_put(void *argument, const Column *columns, const Selection *selection)
{
	GroupRows *rows = argument;
	const GroupTable *table = rows->grouping->table;
	Datum *groups = rows->input[rows->group_column].values;

	memcpy(rows->input, columns + table->shape.ncolumns, rows->group_column * sizeof(Column));
	foreach_selected(row, selection)
		groups[row] = Int32GetDatum((int32) group_of_row(table, row));
	sorter_put(rows->sorter, rows->input, selection);
}

static bool
read_more(GroupRows *rows)
{
	if (!rows->sorted)
		sorter_sort(rows->sorter);
	rows->sorted = true;
	rows->next_row = 0;
	rows->output->nrows = (int) sorter_read(rows->sorter, rows->output->columns, NULL, BATCH_ROWS);
	return rows->output->nrows > 0;
}

int
group_rows_next(GroupRows *rows, GroupId group)
{
	const Datum *groups = rows->output->columns[rows->group_column].values;

	for (; rows->next_row < rows->output->nrows || read_more(rows); rows->next_row++)
	{
		GroupId found = (GroupId) DatumGetInt32(groups[rows->next_row]);

		if (found >= group)
			return found == group ? rows->next_row++ : -1;
	}
	return -1;
}

void
group_rows_reset(GroupRows *rows)
{
	if (rows->sorter)
		sorter_reset(rows->sorter);
	rows->sorted = false;
	rows->next_row = rows->output->nrows = 0;
}
