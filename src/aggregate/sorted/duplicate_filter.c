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
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "aggregate/sorted/duplicate_filter.h"
#include "batch/hashable.h"

/* With more, few rows are duplicates for all, and the tables would be too small. */
#define MAX_AGGREGATES 8

/* If the tables fill without halving their rows, this many times as many rows pass unexamined. */
#define PAUSE_FACTOR 8

/* What one aggregate has seen. */
typedef struct SeenValues
{
	GroupShape shape; /* the group's keys, then the aggregate's filter and arguments */
	int *positions;	  /* of those in a row */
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

/* Returns false for a value that is not stored in the row. */
static bool
add_key(SeenValues *seen, GroupShape group, Node *value, Oid equality)
{
	int key = seen->shape.nkeys;

	if (value == NULL || IsA(value, Const))
		return true;
	if (!IsA(value, Var))
		return false;
	key_column_init(&seen->shape.keys[key], equality, exprCollation(value), KEY_LEFT);
	seen->shape.types[key] = column_type(exprType(value));
	seen->positions[key] = group.ncolumns + castNode(Var, value)->varattno - 1;
	seen->shape.ncolumns = ++seen->shape.nkeys;
	return true;
}

static bool
shape_values(SeenValues *seen, GroupShape group, Aggref *aggregate)
{
	int most = group.nkeys + 1 + list_length(aggregate->args);

	seen->shape = (GroupShape){.keys = palloc(most * sizeof(KeyColumn)),
							   .nkeys = group.nkeys,
							   .types = palloc(most * sizeof(ColumnType)),
							   .ncolumns = group.nkeys};
	seen->positions = palloc(most * sizeof(int));
	seen->columns = palloc(most * sizeof(Column));
	for (int i = 0; i < group.nkeys; i++)
	{
		seen->shape.keys[i] = group.keys[i];
		seen->shape.types[i] = group.types[i];
		seen->positions[i] = i;
	}
	foreach_ptr(TargetEntry, entry, aggregate->args)
	{
		if (!add_key(seen, group, (Node *) entry->expr,
					 get_sortgroupref_clause(entry->ressortgroupref, aggregate->aggdistinct)->eqop))
			return false;
	}
	return add_key(seen, group, (Node *) aggregate->aggfilter, BooleanEqualOperator);
}

DuplicateFilter *
duplicate_filter_create(GroupShape group, List *aggregates)
{
	DuplicateFilter *filter;
	ListCell *cell;

	if (!duplicate_filter_serves(aggregates))
		return NULL;
	filter = palloc0(sizeof(DuplicateFilter));
	foreach(cell, aggregates)
	{
		if (!shape_values(&filter->seen[filter->count++], group, lfirst(cell)))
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

static bool
has_room(const DuplicateFilter *filter, int nrows)
{
	for (int i = 0; i < filter->count; i++)
	{
		if (!group_table_has_room(filter->seen[i].table, nrows))
			return false;
	}
	return true;
}

static void
start_over(DuplicateFilter *filter)
{
	if (filter->rows_kept > filter->rows_seen / 2)
		filter->rows_to_pass = (int64) filter->rows_seen * PAUSE_FACTOR;
	filter->rows_seen = filter->rows_kept = 0;
	for (int i = 0; i < filter->count; i++)
		group_table_reset(filter->seen[i].table);
}

static void
mark_new_rows(SeenValues *seen, const Column *columns, const Selection *selection, bool *is_new)
{
	uint32 hashes[BATCH_ROWS];

	for (int c = 0; c < seen->shape.nkeys; c++)
		seen->columns[c] = columns[seen->positions[c]];
	keys_hash(seen->shape.keys, seen->shape.nkeys, seen->columns, selection, hashes);
	group_table_insert(seen->table, seen->columns, selection, hashes);
	for (int i = 0; i < selection->count; i++)
	{
		bool *was_kept = (bool *) seen->table->states[selection->rows[i]];

		is_new[i] |= !*was_kept;
		*was_kept = true;
	}
}

const Selection *
duplicate_filter_apply(DuplicateFilter *filter, const Column *columns, const Selection *selection)
{
	bool is_new[BATCH_ROWS] = {0};

	if (!has_room(filter, selection->count))
		start_over(filter);
	if (filter->rows_to_pass > 0)
	{
		filter->rows_to_pass -= selection->count;
		return selection;
	}

	for (int i = 0; i < filter->count; i++)
		mark_new_rows(&filter->seen[i], columns, selection, is_new);
	filter->kept.count = 0;
	for (int i = 0; i < selection->count; i++)
	{
		if (is_new[i])
			filter->kept.rows[filter->kept.count++] = selection->rows[i];
	}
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
