/*
 * given_rows.c
 *	  The rows that one way has given, which the other must not give again.
 *
 * Two ways may order ties differently, so to count the rows would not do.  They are compared as
 * bytes, since a column need have no equality, and equal values may look different.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "compat.h"
#include "earlystop/given_rows.h"

GivenRows *
given_rows_create(PlanState *giver)
{
	MemoryContext context = AllocSetContextCreate(giver->state->es_query_cxt, "skewsalt given rows",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GivenRows *given = palloc_copy(
		(GivenRows){context, MakeTupleTableSlot(ExecGetResultType(giver), &TTSOpsMinimalTuple),
					MakeTupleTableSlot(ExecGetResultType(giver), &TTSOpsMinimalTuple)});

	MemoryContextSwitchTo(caller);
	return given;
}

void
given_rows_add(GivenRows *given, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(given->context);
	MinimalTuple tuple = ExecCopySlotMinimalTuple(row);

	given->rows = lappend(given->rows, tuple);
	given->bytes += GetMemoryChunkSpace(tuple);
	MemoryContextSwitchTo(caller);
}

static List **
bucket_of(const GivenRows *given, TupleTableSlot *row)
{
	TupleDesc columns = given->slot->tts_tupleDescriptor;
	uint32 hash = 0;

	Assert(given->rows != NIL);
	slot_getallattrs(row);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Datum value = row->tts_values[i];

		if (!row->tts_isnull[i])
			hash = hash_combine(hash, datum_image_hash(value, column->attbyval, column->attlen));
	}
	return &given->buckets[hash % list_length(given->rows)];
}

static bool
is_same_row(TupleTableSlot *stored, TupleTableSlot *row)
{
	slot_getallattrs(stored);
	for (int i = 0; i < stored->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(stored->tts_tupleDescriptor, i);

		if (stored->tts_isnull[i] != row->tts_isnull[i] ||
			(!row->tts_isnull[i] && !datum_image_eq(stored->tts_values[i], row->tts_values[i],
													column->attbyval, column->attlen)))
			return false;
	}
	return true;
}

bool
given_rows_take(GivenRows *given, TupleTableSlot *row)
{
	MemoryContext caller;
	List **bucket;
	int position;

	if (given->matched == list_length(given->rows))
		return false;
	caller = MemoryContextSwitchTo(given->context);
	if (given->buckets == NULL)
	{
		given->buckets = palloc0(list_length(given->rows) * sizeof(List *));
		foreach_ptr(MinimalTupleData, tuple, given->rows)
		{
			bucket = bucket_of(given, ExecStoreMinimalTuple(tuple, given->slot, false));
			*bucket = lappend(*bucket, tuple);
		}
	}

	/* A stored value may differ from a computed one in the bits beyond its length. */
	bucket = bucket_of(given, row = ExecCopySlot(given->sought, row));
	position = list_length(*bucket) - 1;
	while (
		position >= 0 &&
		!is_same_row(ExecStoreMinimalTuple(list_nth(*bucket, position), given->slot, false), row))
		position--;
	if (position >= 0)
	{
		*bucket = list_delete_nth_cell(*bucket, position);
		given->matched++;
	}
	MemoryContextSwitchTo(caller);
	return position >= 0;
}
