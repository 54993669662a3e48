/*
 * in_list.c
 *	  IN and NOT IN, or = ANY and <> ALL, where every row has the same list.
 *
 * A short list of integers or strings is searched, and any other is hashed.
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

#define MAX_SEARCHED 8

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
	bool has_null; /* or is NULL */
	Datum *elements;
	int nelements;
	Summary summaries[MAX_SEARCHED]; /* of strings that are searched */
	GroupTable *table;				 /* or NULL */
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
	if (list->nelements > MAX_SEARCHED || (list->key.kind != KEY_WORD && !summarize_strings(list)))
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

/* These two set found[] for the selected rows, whose values are not NULL. */
static void
search(InList *list, const Datum *values, const Selection *selection, Datum *found)
{
	bool has_words = list->key.kind == KEY_WORD || list->nelements == 0;

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];

		found[row] = has_words ? is_listed(list, KEY_WORD, values[row]) :
								 is_listed_string(list, values[row]);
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
		search(list, values.values, &known, result.values);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		bool found = (result.values[row] != 0) & !values.nulls[row];

		result.values[row] = found != negated;
		result.nulls[row] = !found & !is_empty & (has_null | values.nulls[row]);
	}
}
