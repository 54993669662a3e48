/*
 * in_list.c
 *	  IN and NOT IN, or = ANY and <> ALL, where every row has the same list.
 *
 * A short list is searched, and a long one is hashed.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "batch/group_table.h"
#include "batch/in_list.h"

#define MAX_SEARCHED_WORDS 8
#define MAX_SEARCHED_VALUES 4

struct InList
{
	bool negated;
	KeyColumn key;
	ColumnType type; /* of the elements */

	MemoryContext memory; /* for all that follows */
	uint64 version;
	bool is_empty;
	bool has_null; /* or is NULL */
	Datum *elements;
	int nelements;
	GroupTable *table; /* or NULL */
};

InList *
in_list_create(const ScalarArrayOpExpr *test)
{
	Oid equality = test->useOr ? test->opno : get_negator(test->opno);
	InList *list;

	if (test->opno >= FirstGenbkiObjectId || !OidIsValid(equality) ||
		key_kind(equality, test->inputcollid) == KEY_GENERAL)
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

static void
hash_elements(InList *list)
{
	bool nulls[BATCH_ROWS] = {false};
	uint32 hashes[BATCH_ROWS];
	Selection rows;

	list->table = group_table_create((GroupShape){&list->key, 1, &list->type, 1}, 0, SIZE_MAX);
	for (int first = 0; first < list->nelements; first += BATCH_ROWS)
	{
		Column column = {list->elements + first, nulls};

		CHECK_FOR_INTERRUPTS();
		select_all(&rows, Min(list->nelements - first, BATCH_ROWS));
		keys_hash(&list->key, 1, &column, &rows, hashes);
		group_table_insert(list->table, &column, &rows, hashes);
	}
}

static void
read_elements(InList *list, ArrayType *array)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	NullableDatum element;

	list->is_empty = count == 0;
	list->elements = palloc(count * sizeof(Datum));
	while (array_iterate(iterator, &element.value, &element.isnull))
	{
		list->has_null |= element.isnull;
		if (!element.isnull)
			list->elements[list->nelements++] = element.value;
	}
	if (list->nelements > (list->key.kind == KEY_WORD ? MAX_SEARCHED_WORDS : MAX_SEARCHED_VALUES))
		hash_elements(list);
}

void
in_list_load(InList *list, NullableDatum array, uint64 version)
{
	MemoryContext caller;

	if (version == list->version)
		return;
	MemoryContextReset(list->memory);
	list->version = version;
	list->is_empty = false;
	list->has_null = array.isnull;
	list->nelements = 0;
	list->table = NULL;

	caller = MemoryContextSwitchTo(list->memory);
	if (!array.isnull)
		read_elements(list, DatumGetArrayTypeP(array.value));
	MemoryContextSwitchTo(caller);
}

/* These two set found[] for the selected rows, whose values are not NULL. */
static pg_attribute_always_inline void
search(InList *list, KeyKind kind, const Datum *values, const Selection *selection, Datum *found)
{
	const Datum *elements = list->elements;
	int nelements = list->nelements;

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		bool any = false;

		for (int element = 0; element < nelements; element++)
			any |= key_values_equal(&list->key, kind, values[row], elements[element]);
		found[row] = any;
	}
}

static void
look_up(InList *list, Column values, const Selection *selection, Datum *found)
{
	uint32 hashes[BATCH_ROWS];
	Selection present;
	Selection missing;

	keys_hash(&list->key, 1, &values, selection, hashes);
	group_table_find(list->table, &values, selection, hashes, &present, &missing);
	for (int i = 0; i < present.count; i++)
		found[present.rows[i]] = true;
	for (int i = 0; i < missing.count; i++)
		found[missing.rows[i]] = false;
}

void
in_list_test(InList *list, Column values, const Selection *selection, Column result)
{
	bool has_null = list->has_null;
	bool is_empty = list->is_empty;
	bool negated = list->negated;
	Selection known;

	select_not_null(&known, selection, values);
	if (list->table)
		look_up(list, values, &known, result.values);
	else
		FOR_KEY_KIND(kind, list->key.kind,
					 search(list, kind, values.values, &known, result.values));

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		bool found = (result.values[row] != 0) & !values.nulls[row];

		result.values[row] = found != negated;
		result.nulls[row] = !found & !is_empty & (has_null | values.nulls[row]);
	}
}
