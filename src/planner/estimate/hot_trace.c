/*
 * hot_trace.c
 *	  Follows the hot keys of a block's join columns through its tables and their filters.
 *
 *		FROM sales s JOIN stores t ON t.id = s.store JOIN cities c ON c.id = t.city
 *		WHERE c.name = 'Paris'
 *
 * A fact table's statistics name its hot keys, but not whether a filter on a dimension selects
 * them.  They are few, so we peek at each in the dimension.  The row that is found names keys of
 * further dimensions, and those are followed in turn.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/estimate/trace.h"

/* These bound the time that planning can spend here. */
#define MIN_VALUES 16
#define MAX_VALUES 128
#define MAX_IMPLICATION_STEPS 3

/* To trace a value takes about a hundredth of the time that it takes to read this many rows. */
#define ROWS_PER_VALUE 10000

/* The rel's only row with some value has this value too. */
typedef struct Implication
{
	int relid;
	const TracedValue *value;
} Implication;

typedef struct Tracer
{
	PlannerInfo *root;
	List *classes;
	List *values;
	RowFilters **filters; /* by relid, once needed */
	int max_values;
	int peeks;
	bool has_filters; /* some joined rel has */
} Tracer;

static bool
is_same_value(const JoinClass *class, Datum left, Datum right)
{
	return datum_image_eq(left, right, class->by_value, class->length);
}

/* Returns NULL if the value is new and there is no room. */
static TracedValue *
add_value(Tracer *tracer, JoinClass *class, Datum datum)
{
	TracedValue *value;
	ListCell *cell;

	foreach(cell, class->values)
	{
		value = lfirst(cell);
		if (is_same_value(class, value->datum, datum))
			return value;
	}
	if (list_length(tracer->values) == tracer->max_values)
		return NULL;

	value = palloc0(sizeof(TracedValue) + list_length(class->columns) * sizeof(ValueCount));
	value->id = list_length(tracer->values);
	value->class = class;
	value->datum = datum;
	class->values = lappend(class->values, value);
	tracer->values = lappend(tracer->values, value);
	return value;
}

static void
add_hot_values(Tracer *tracer, JoinColumn *column, int room)
{
	const AttStatsSlot *common = common_values_of(tracer->root, column);

	for (int i = 0; i < common->nvalues && share_misleads(common->numbers[i], column->distinct);
		 i++)
	{
		if (i == room || !add_value(tracer, column->class, common->values[i]))
			return;
	}
}

static const RowFilters *
filters_of(Tracer *tracer, RelOptInfo *rel)
{
	if (tracer->filters[rel->relid] == NULL)
		tracer->filters[rel->relid] = prepare_row_filters(tracer->root, rel);
	return tracer->filters[rel->relid];
}

/* A filter on the key's own column, such as one that excludes a placeholder, can be decided. */
static double
count_common_rows(Tracer *tracer, const JoinColumn *column, Datum value, double share)
{
	RelOptInfo *rel = column->rel;
	const RowFilters *filters = filters_of(tracer, rel);
	double chance_of_any;
	Const **row;

	if (!filters_read(filters, column->var))
		return rel->rows * share;
	row = make_unknown_row(rel);
	chance_of_any = chance_of_passing(filters, row);
	row[column->var->varattno] = column_value(column->var, value);
	return rel->rows * Min(share * chance_of_passing(filters, row) / Max(chance_of_any, 1e-10), 1);
}

static void
follow_row(Tracer *tracer, TracedValue *value, const RelOptInfo *rel, Const **row)
{
	foreach_ptr(JoinClass, class, tracer->classes)
	{
		const JoinColumn *column = class_column_in(class, rel->relids);
		const Const *field = column && class != value->class ? row[column->var->varattno] : NULL;
		Implication found = {.relid = (int) rel->relid};

		if (field && !field->constisnull)
			found.value = add_value(tracer, class, field->constvalue);
		if (found.value)
			value->implications = lappend(value->implications, palloc_copy(found));
	}
}

/*
 * A rel with no filter can only name further keys, for the filters of others.  With no other join
 * it can only confirm that it has this one.
 */
static bool
is_worth_a_peek(const Tracer *tracer, const JoinColumn *column)
{
	bool has_filter = column->rel->baserestrictinfo != NIL;
	int joins = 0;

	foreach_ptr(JoinClass, class, tracer->classes)
		joins += class_column_in(class, column->rel->relids) != NULL;
	return (has_filter ?
				tracer->peeks < 2 * tracer->max_values :
				joins > 1 && tracer->has_filters && tracer->peeks < tracer->max_values / 2) &&
		   (column->is_unique || column->hottest_share == 0);
}

/* If not by the key, then by a filter that names one row.  Only a fixed length has one image. */
static bool
find_rows(Tracer *tracer, const JoinColumn *column, Datum value, List **rows)
{
	const Const *key;
	Const **row;

	if (peek_at_rows(tracer->root, tracer->classes, column, value, rows))
		return true;
	if (column->class->length < 0 ||
		!peek_at_pinned_row(tracer->root, tracer->classes, column->rel, &row))
		return false;
	key = row ? row[column->var->varattno] : NULL;
	*rows = key && !key->constisnull && is_same_value(column->class, key->constvalue, value) ?
				list_make1(row) :
				NIL;
	return row == NULL || key != NULL;
}

/* Leaves the count as it is if the rows cannot be read. */
static void
count_by_peek(Tracer *tracer, const JoinColumn *column, TracedValue *value, ValueCount *count)
{
	List *rows;
	ListCell *cell;

	tracer->peeks++;
	if (!find_rows(tracer, column, value->datum, &rows))
		return;

	count->rows = 0;
	foreach(cell, rows)
		count->rows += chance_of_passing(filters_of(tracer, column->rel), lfirst(cell));
	if (list_length(rows) == 1 && count->rows > 0)
		follow_row(tracer, value, column->rel, linitial(rows));
}

static ValueCount
count_value(Tracer *tracer, JoinColumn *column, TracedValue *value, double most_distinct)
{
	const AttStatsSlot *common = common_values_of(tracer->root, column);
	ValueCount count;

	for (int i = 0; i < common->nvalues; i++)
	{
		if (is_same_value(value->class, common->values[i], value->datum))
			return (ValueCount){common->numbers[i], count_common_rows(tracer, column, value->datum,
																	  common->numbers[i])};
	}

	/* As core assumes, a column with fewer keys than another has a random subset of them. */
	count.share = column->cold_share * column->distinct / most_distinct;
	count.rows = count.share * column->rel->rows;
	if (is_worth_a_peek(tracer, column))
		count_by_peek(tracer, column, value, &count);
	return count;
}

static void
trace_value(Tracer *tracer, TracedValue *value)
{
	double most_distinct = 1;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach_ptr(JoinColumn, column, value->class->columns)
	{
		examine_join_column(tracer->root, column);
		most_distinct = Max(most_distinct, column->distinct);
	}
	foreach(cell, value->class->columns)
		value->counts[foreach_current_index(cell)] =
			count_value(tracer, lfirst(cell), value, most_distinct);
}

List *
trace_hot_keys(PlannerInfo *root, List *classes)
{
	Tracer tracer = {.root = root, .classes = classes};
	List *skewed = NIL;
	double rows = 0;

	foreach_ptr(JoinClass, class, classes)
	{
		foreach_ptr(JoinColumn, column, list_length(class->columns) > 1 ? class->columns : NIL)
		{
			tracer.has_filters |= column->rel->baserestrictinfo != NIL;
			if (column->hottest_share == 0)
				continue;
			skewed = lappend(skewed, column);
			rows += Max(column->rel->tuples, column->rel->rows);
		}
	}
	tracer.max_values = (int) Min(Max(rows / ROWS_PER_VALUE, MIN_VALUES), MAX_VALUES);

	/* A column gets its share of them, but half at most, to leave room for those implied. */
	foreach_ptr(JoinColumn, column, skewed)
		add_hot_values(&tracer, column, Max(tracer.max_values / Max(list_length(skewed), 2), 2));
	if (tracer.values == NIL)
		return NIL;

	/* The estimates now tell of rows that this role may see, so another must plan again. */
	root->glob->dependsOnRole = true;

	/* The list grows as rows are followed. */
	tracer.filters = palloc0(root->simple_rel_array_size * sizeof(RowFilters *));
	for (int i = 0; i < list_length(tracer.values); i++)
		trace_value(&tracer, list_nth(tracer.values, i));
	return tracer.values;
}

static const TracedValue *
search_implications(const TracedValue *value, const JoinClass *class, Relids relids, int steps)
{
	if (value->class == class)
		return value;
	foreach_ptr(const Implication, next, steps > 0 ? value->implications : NIL)
	{
		const TracedValue *found = bms_is_member(next->relid, relids) ?
									   search_implications(next->value, class, relids, steps - 1) :
									   NULL;

		if (found)
			return found;
	}
	return NULL;
}

const TracedValue *
implied_value(const TracedValue *value, const JoinClass *class, Relids relids)
{
	return search_implications(value, class, relids, MAX_IMPLICATION_STEPS);
}
