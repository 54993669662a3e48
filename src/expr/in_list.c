/*
 * in_list.c
 *	  IN and NOT IN, or = ANY and <> ALL, where every row has the same list.
 *
 * A short list of integers or strings is searched.  Any other is at first left in its array: each
 * batch's values are hashed, and the array is scanned until all have been met.  Once that has cost
 * as much as hashing the list would, the list is hashed.  If its table outgrows the memory budget,
 * a key filter takes the table's place, and the array is scanned for what that cannot decide.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "batch/budget.h"
#include "batch/group_table.h"
#include "batch/key_filter.h"
#include "expr/expr_step.h"

#define MAX_SEARCHED 8

/* Putting an element in a table costs about as much as scanning it this many times. */
#define SCANS_PER_BUILD 3

/* At most, and without its by-reference value. */
#define TABLE_BYTES_PER_ELEMENT 56

/* Strings differ if their summaries do.  Those of up to eight bytes differ only then. */
typedef struct Summary
{
	uint64 bytes;
	int length;
} Summary;

struct InList
{
	bool negated;
	KeyColumn key;
	ColumnType type; /* of the elements */

	MemoryContext memory; /* for all that follows */
	uint64 version;
	bool is_empty;
	bool has_null;	  /* or is NULL */
	ArrayType *array; /* NULL if the elements are searched */
	int nelements;

	Datum elements[MAX_SEARCHED];
	Summary summaries[MAX_SEARCHED]; /* of those that are strings */

	GroupTable *batch_values; /* whose state is whether a scan has met them */
	uint64 values_scanned;	  /* elements and rows */
	GroupTable *table;		  /* at most one of these is set */
	KeyFilter *filter;
};

/* Reads an array's elements that are not NULL, a batch at a time. */
typedef struct ElementReader
{
	ArrayIterator iterator;
	Selection rows;
	Datum values[BATCH_ROWS];
	bool nulls[BATCH_ROWS];
} ElementReader;

static int
count_elements(const ArrayType *array)
{
	return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

/* Core's table has no limit, so scanning such a list would be much slower than core. */
static bool
only_core_can_hash(const ScalarArrayOpExpr *test)
{
	Const *constant = lsecond(test->args);
	ArrayType *array;

	if (!OidIsValid(test->hashfuncid) || !IsA(constant, Const) || constant->constisnull)
		return false;
	array = DatumGetArrayTypeP(constant->constvalue);
	return 2 * (Size) VARSIZE(array) + (Size) count_elements(array) * TABLE_BYTES_PER_ELEMENT >
		   memory_budget().tables;
}

InList *
in_list_create(const ScalarArrayOpExpr *test)
{
	Oid equality = test->useOr ? test->opno : get_negator(test->opno);
	InList *list;

	if (test->opno >= FirstGenbkiObjectId || !OidIsValid(equality) ||
		key_kind(equality, test->inputcollid) == KEY_GENERAL || only_core_can_hash(test))
		return NULL;

	check_execute_permission(OBJECT_FUNCTION, test->opfuncid);
	list = palloc0(sizeof(InList));
	list->negated = !test->useOr;
	key_column_init(&list->key, equality, test->inputcollid, KEY_LEFT);
	list->type = column_type(get_base_element_type(exprType(lsecond(test->args))));
	list->memory =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt list", ALLOCSET_SMALL_SIZES);
	list->version = PG_UINT64_MAX;
	return list;
}

/* Returns false at the end. */
static bool
read_elements(ElementReader *reader, int max_count)
{
	int count = 0;

	CHECK_FOR_INTERRUPTS();
	while (count < max_count &&
		   array_iterate(reader->iterator, &reader->values[count], &reader->nulls[count]))
		count += !reader->nulls[count];
	select_all(&reader->rows, count);
	return count > 0;
}

static GroupTable *
create_table(InList *list, Size state_size, Size memory_limit)
{
	return group_table_create((GroupShape){&list->key, 1, &list->type, 1}, state_size,
							  memory_limit);
}

/* Returns NULL if they do not fit. */
static GroupTable *
hash_elements(InList *list, Size memory_limit)
{
	MemoryContext memory =
		AllocSetContextCreate(list->memory, "skewsalt list table", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	GroupTable *table = create_table(list, 0, memory_limit);
	ElementReader reader;
	bool fits = true;

	reader.iterator = array_create_iterator(list->array, 0, NULL);
	while (fits && read_elements(&reader, BATCH_ROWS))
	{
		fits = group_table_has_room(table, reader.rows.count);
		if (fits)
			group_table_insert(table, &(Column){reader.values, reader.nulls}, &reader.rows, NULL);
	}
	MemoryContextSwitchTo(caller);
	if (!fits)
		MemoryContextDelete(memory);
	return fits ? table : NULL;
}

static KeyFilter *
filter_elements(InList *list, Size memory_limit)
{
	KeyFilter *filter = key_filter_create(&list->key, &list->key);
	KeyRange range = EMPTY_KEY_RANGE;
	ElementReader reader;

	reader.iterator = array_create_iterator(list->array, 0, NULL);
	while (list->key.kind == KEY_WORD && read_elements(&reader, BATCH_ROWS))
		key_range_widen(&range, (Column){reader.values, reader.nulls}, &reader.rows);
	key_filter_start(filter, list->nelements, range, memory_limit / 2, NULL);
	reader.iterator = array_create_iterator(list->array, 0, NULL);
	while (read_elements(&reader, BATCH_ROWS))
		key_filter_add(filter, (Column){reader.values, reader.nulls}, &reader.rows);
	return filter;
}

/* A table comes with a copy of the array, by which it can outlast a rescan. */
static void
build(InList *list)
{
	Size size = VARSIZE(list->array);
	Size budget = memory_budget().tables;

	if (size < budget)
		list->table = hash_elements(list, budget - size);
	if (list->table)
		list->array = memcpy(palloc(size), list->array, size);
	else
		list->filter = filter_elements(list, budget);
}

/* False for a toasted value. */
static inline bool
summarize(KeyKind kind, Datum value, Summary *summary)
{
	Bytes text;

	if (!read_bytes(value, &text))
		return false;
	if (kind == KEY_PADDED)
		text = without_padding(text);
	*summary = (Summary){last_bytes(text.start, text.length), text.length};
	return true;
}

static bool
summarize_strings(InList *list)
{
	bool possible = list->key.kind == KEY_BYTES || list->key.kind == KEY_PADDED;

	for (int i = 0; i < list->nelements && possible; i++)
		possible = summarize(list->key.kind, list->elements[i], &list->summaries[i]);
	return possible;
}

static void
load_array(InList *list, ArrayType *array)
{
	ElementReader reader;

	list->array = array;
	list->nelements = count_elements(array);
	list->is_empty = list->nelements == 0;
	list->has_null = array_contains_nulls(array);
	if (list->nelements > MAX_SEARCHED)
		return;

	reader.iterator = array_create_iterator(array, 0, NULL);
	read_elements(&reader, MAX_SEARCHED);
	list->nelements = reader.rows.count;
	memcpy(list->elements, reader.values, list->nelements * sizeof(Datum));
	if (list->nelements == 0 || list->key.kind == KEY_WORD || summarize_strings(list))
		list->array = NULL;
}

void
in_list_load(InList *list, NullableDatum array, uint64 version)
{
	MemoryContext caller;

	if (version == list->version)
		return;
	list->version = version;
	if (list->table && !array.isnull &&
		datumIsEqual(array.value, PointerGetDatum(list->array), false, -1))
		return;

	MemoryContextReset(list->memory);
	list->is_empty = false;
	list->has_null = array.isnull;
	list->nelements = 0;
	list->array = NULL;
	list->values_scanned = 0;
	list->batch_values = list->table = NULL;
	list->filter = NULL;

	caller = MemoryContextSwitchTo(list->memory);
	if (!array.isnull)
		load_array(list, DatumGetArrayTypeP(array.value));
	MemoryContextSwitchTo(caller);
}

static pg_attribute_always_inline bool
is_listed(InList *list, KeyKind kind, Datum value)
{
	bool listed = false;

	for (int i = 0; i < list->nelements; i++)
		listed |= key_values_equal(&list->key, kind, value, list->elements[i]);
	return listed;
}

static inline bool
is_listed_string(InList *list, Datum value)
{
	Summary summary;
	bool alike = false;

	if (unlikely(!summarize(list->key.kind, value, &summary)))
		return is_listed(list, list->key.kind, value);
	for (int i = 0; i < list->nelements; i++)
		alike |= (summary.bytes == list->summaries[i].bytes) &
				 (summary.length == list->summaries[i].length);
	return summary.length > 8 && alike ? is_listed(list, list->key.kind, value) : alike;
}

/* These set found[] for the selected rows, whose values are not NULL. */
static void
search(InList *list, const Datum *values, const Selection *selection, Datum *found)
{
	bool has_words = list->key.kind == KEY_WORD || list->nelements == 0;

	foreach_selected(row, selection)
		found[row] = has_words ? is_listed(list, KEY_WORD, values[row]) :
								 is_listed_string(list, values[row]);
}

/* The reads start short, because core stops at a match however early it comes. */
static void
scan_array(InList *list, Column values, const Selection *selection, Datum *found)
{
	GroupTable *table =
		list->batch_values ? list->batch_values : create_table(list, sizeof(bool), SIZE_MAX);
	char *is_met[BATCH_ROWS];
	ElementReader reader;
	uint32 nmet = 0;

	list->batch_values = table;
	group_table_reset(table);
	group_table_insert(table, &values, selection, NULL);
	memcpy(is_met, table->states, sizeof(is_met));

	reader.iterator = array_create_iterator(list->array, 0, NULL);
	for (int count = MAX_SEARCHED; nmet < table->count && read_elements(&reader, count);
		 count = Min(count * 4, BATCH_ROWS))
	{
		Selection present;
		Selection missing;

		group_table_find(table, &(Column){reader.values, reader.nulls}, &reader.rows, NULL,
						 &present, &missing);
		foreach_selected(row, &present)
		{
			nmet += !*table->states[row];
			*table->states[row] = true;
		}
		list->values_scanned += reader.rows.count;
	}
	array_free_iterator(reader.iterator);

	foreach_selected(row, selection)
		found[row] = *is_met[row] != 0;
}

static bool
needs_scan(const InList *list)
{
	return !list->table && !(list->filter && list->filter->is_bitmap);
}

static void
find_in_array(InList *list, Column values, const Selection *selection, Datum *found)
{
	MemoryContext caller = MemoryContextSwitchTo(list->memory);
	Selection candidates = *selection;
	Selection missing;

	list->values_scanned += selection->count;
	if (!list->table && !list->filter &&
		list->values_scanned >= (uint64) list->nelements * SCANS_PER_BUILD)
		build(list);

	if (list->table)
		group_table_find(list->table, &values, selection, NULL, &candidates, &missing);
	else if (list->filter)
		key_filter_select(list->filter, values, &candidates);

	foreach_selected(row, selection)
		found[row] = false;
	foreach_selected(row, &candidates)
		found[row] = true;
	if (needs_scan(list) && candidates.count > 0)
		scan_array(list, values, &candidates, found);
	MemoryContextSwitchTo(caller);
}

double
in_list_cost(const InList *list, int nrows)
{
	if (list->array == NULL)
		return 0;
	return HASH_COST * (double) (nrows + (needs_scan(list) ? list->nelements : 0));
}

void
in_list_test(InList *list, Column values, const Selection *selection, Column result)
{
	bool has_null = list->has_null;
	bool is_empty = list->is_empty;
	bool negated = list->negated;
	Selection known;

	select_not_null(&known, selection, values);
	if (list->array == NULL)
		search(list, values.values, &known, result.values);
	else if (known.count > 0)
		find_in_array(list, values, &known, result.values);

	foreach_selected(row, selection)
	{
		bool found = (result.values[row] != 0) & !values.nulls[row];

		result.values[row] = found != negated;
		result.nulls[row] = !found & !is_empty & (has_null | values.nulls[row]);
	}
}
