/*
 * duplicate_filter.c
 *	  Drops rows that would add nothing to any of some DISTINCT aggregates.
 *
 * Each aggregate has a table of the values that this participant has seen in each group, and a row
 * is kept if it is new to any table.  So a join that pairs m values of one aggregate with n of
 * another leaves about m + n rows, not m * n.  The aggregates still remove duplicates themselves,
 * so the tables may forget everything when they are full.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "optimizer/optimizer.h"

#include "aggregate/sorted/sorted.h"
#include "batch/hashable.h"
#include "scan/batch_node.h"

/* With more, few rows are duplicates for all, and the tables would be too small. */
#define MAX_AGGREGATES 8

/* If the tables fill without halving their rows, this many times as many rows pass unexamined. */
#define PAUSE_FACTOR 8

/* What one aggregate has seen. */
typedef struct SeenValues
{
	GroupShape shape; /* the group's keys, then the aggregate's filter and arguments */
	List *positions;  /* of those in a row */
	Column *columns;
	GroupTable *table; /* a state is a bool: whether a row has been kept for it */
} SeenValues;

struct DuplicateFilter
{
	uint64 rows_seen; /* since the tables were empty */
	uint64 rows_kept;
	int64 rows_to_pass;
	Selection kept;
	int count;
	SeenValues seen[MAX_AGGREGATES];
};

bool
duplicate_filter_serves(List *aggregates)
{
	foreach_ptr(const Aggref, aggregate, aggregates)
	{
		if (aggregate->aggdistinct == NIL ||
			!clauses_hash_exactly(aggregate->aggdistinct, aggregate->args))
			return false;
	}
	return list_length(aggregates) <= MAX_AGGREGATES;
}

/* Returns false if a value is not stored in the row. */
static bool
shape_values(SeenValues *seen, const PartContext *context, List *row, Aggref *aggregate)
{
	List *operators = list_copy(context->key_operators);
	List *keys = list_copy_head(row, list_length(operators));

	foreach_ptr(TargetEntry, entry, append_column(list_copy(aggregate->args), aggregate->aggfilter))
	{
		if (entry->expr == NULL || IsA(entry->expr, Const))
			continue;
		if (!IsA(entry->expr, Var))
			return false;
		keys = lappend(keys, list_nth(row, list_length(context->group_row) +
											   ((Var *) entry->expr)->varattno - 1));
		operators = lappend_oid(
			operators,
			entry->ressortgroupref == 0 ?
				BooleanEqualOperator :
				get_sortgroupref_clause(entry->ressortgroupref, aggregate->aggdistinct)->eqop);
	}
	foreach_ptr(Argument, key, keys)
		seen->positions = lappend_int(seen->positions, row_position(&row, key));
	seen->shape = row_shape(keys, operators);
	seen->columns = palloc(list_length(keys) * sizeof(Column));
	return true;
}

DuplicateFilter *
duplicate_filter_create(const PartContext *context, List *row, List *aggregates)
{
	DuplicateFilter *filter;

	if (!duplicate_filter_serves(aggregates))
		return NULL;
	filter = palloc0(sizeof(DuplicateFilter));
	foreach_ptr(Aggref, aggregate, aggregates)
	{
		if (!shape_values(&filter->seen[filter->count++], context, row, aggregate))
			return NULL;
	}
	return filter;
}

void
duplicate_filter_start(DuplicateFilter *filter, Size memory)
{
	filter->rows_seen = filter->rows_kept = filter->rows_to_pass = 0;
	for (int i = 0; i < filter->count; i++)
		filter->seen[i].table = group_table_create(filter->seen[i].shape, MAXALIGN(sizeof(bool)),
												   memory / filter->count);
}

const Selection *
duplicate_filter_apply(DuplicateFilter *filter, const Column *columns, const Selection *selection)
{
	Datum is_new[BATCH_ROWS] = {0};
	bool nulls[BATCH_ROWS] = {0};
	bool is_full = false;

	for (int i = 0; i < filter->count; i++)
		is_full |= !group_table_has_room(filter->seen[i].table, selection->count);
	if (is_full && filter->rows_kept > filter->rows_seen / 2)
		filter->rows_to_pass = (int64) filter->rows_seen * PAUSE_FACTOR;
	for (int i = 0; i < filter->count && is_full; i++)
	{
		group_table_reset(filter->seen[i].table);
		filter->rows_seen = filter->rows_kept = 0;
	}
	if (filter->rows_to_pass > 0)
	{
		filter->rows_to_pass -= selection->count;
		return selection;
	}

	for (SeenValues *seen = filter->seen; seen < filter->seen + filter->count; seen++)
	{
		foreach_int(position, seen->positions)
			seen->columns[foreach_current_index(position)] = columns[position];
		group_table_insert(seen->table, seen->columns, selection, NULL);
		foreach_selected(row, selection)
		{
			is_new[row] |= !*seen->table->states[row];
			*seen->table->states[row] = true;
		}
	}
	select_true(&filter->kept, selection, (Column){is_new, nulls});
	filter->rows_seen += selection->count;
	filter->rows_kept += filter->kept.count;
	return &filter->kept;
}

void
duplicate_filter_release(DuplicateFilter *filter)
{
	for (int i = 0; i < filter->count; i++)
		group_table_release(filter->seen[i].table);
}
