/*
 * first_element_accumulator.c
 *	  array_agg(x ORDER BY y), for a query that reads only the array's first element.
 *
 * The state is the row that sorts first so far, so nothing is sorted, and states combine.  The
 * result is an array of that one element.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "aggregate/accumulators/accumulator_kinds.h"
#include "sort/sort_keys.h"

typedef struct FirstElementAccumulator
{
	Accumulator base;
	Oid element_type;
	int ncolumns; /* the element, then the other sort keys */
	ColumnType *types;
	SortKeys *order;
	NullableDatum *candidate;
} FirstElementAccumulator;

typedef struct FirstRow
{
	NullableDatum *values; /* NULL if there has been no row */
} FirstRow;

static bool
candidate_precedes(FirstElementAccumulator *self, const NullableDatum *row)
{
	for (int i = 0; i < self->order->count; i++)
	{
		SortKey *key = &self->order->keys[i];
		int order = sort_key_compare(key, self->candidate[key->spec.column], row[key->spec.column]);

		if (order != 0)
			return order < 0;
	}
	return false;
}

static void
free_values(const FirstElementAccumulator *self, const NullableDatum *row)
{
	for (int c = 0; c < self->ncolumns; c++)
	{
		if (!self->types[c].by_value && !row[c].isnull)
			pfree(DatumGetPointer(row[c].value));
	}
}

static void
offer_candidate(FirstElementAccumulator *self, States states, FirstRow *first)
{
	MemoryContext caller;

	if (first->values && !candidate_precedes(self, first->values))
		return;

	caller = MemoryContextSwitchTo(states_memory(states));
	if (first->values)
		free_values(self, first->values);
	else
		first->values = palloc(self->ncolumns * sizeof(NullableDatum));
	for (int c = 0; c < self->ncolumns; c++)
	{
		first->values[c] = self->candidate[c];
		if (!first->values[c].isnull)
			first->values[c].value =
				datumCopy(first->values[c].value, self->types[c].by_value, self->types[c].length);
	}
	MemoryContextSwitchTo(caller);
}

static void
first_update(Accumulator *base, States states, const Column *columns, const Selection *selection)
{
	FirstElementAccumulator *self = (FirstElementAccumulator *) base;

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];

		for (int c = 0; c < self->ncolumns; c++)
			self->candidate[c] = column_value(columns[list_nth_int(base->input.arguments, c)], row);
		offer_candidate(self, states, state_of(states, row));
	}
}

static Datum
serialize_row(const FirstElementAccumulator *self, const NullableDatum *row, Arena *arena)
{
	Size size = VARHDRSZ;
	char *bytes;
	char *next;

	for (int c = 0; c < self->ncolumns; c++)
		size += datumEstimateSpace(row[c].value, row[c].isnull, self->types[c].by_value,
								   self->types[c].length);
	bytes = arena_alloc(arena, size, sizeof(int32));
	SET_VARSIZE(bytes, size);
	next = VARDATA(bytes);
	for (int c = 0; c < self->ncolumns; c++)
		datumSerialize(row[c].value, row[c].isnull, self->types[c].by_value, self->types[c].length,
					   &next);
	return PointerGetDatum(bytes);
}

static void
first_export(Accumulator *base, States states, int count, Column payload, Arena *arena)
{
	for (int i = 0; i < count; i++)
	{
		const NullableDatum *row = ((FirstRow *) state_of(states, i))->values;

		payload.nulls[i] = row == NULL;
		payload.values[i] = row ? serialize_row((FirstElementAccumulator *) base, row, arena) : 0;
	}
}

static void
first_merge(Accumulator *base, States states, const Datum *partials, Column payload,
			const Selection *selection)
{
	FirstElementAccumulator *self = (FirstElementAccumulator *) base;

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		char *next;

		if (payload.nulls[row])
			continue;
		next = VARDATA_ANY(DatumGetPointer(payload.values[row]));
		for (int c = 0; c < self->ncolumns; c++)
			self->candidate[c].value = datumRestore(&next, &self->candidate[c].isnull);
		offer_candidate(self, states, state_of(states, row));
		free_values(self, self->candidate);
	}
}

static void
first_finish(Accumulator *base, States states, int count, Column result, Arena *arena)
{
	Oid type = ((FirstElementAccumulator *) base)->element_type;
	int one = 1;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	for (int i = 0; i < count; i++)
	{
		const NullableDatum *row = ((FirstRow *) state_of(states, i))->values;
		NullableDatum element;

		result.nulls[i] = row == NULL;
		result.values[i] = 0;
		if (row == NULL)
			continue;
		element = row[0];
		result.values[i] = PointerGetDatum(construct_md_array(
			&element.value, &element.isnull, 1, &one, &one, type, length, by_value, alignment));
	}
}

Accumulator *
first_element_accumulator_create(const Aggref *aggregate, AccumulatorInput input)
{
	static const AccumulatorMethods methods = {sizeof(FirstRow), first_update, first_export,
											   first_merge, first_finish};
	FirstElementAccumulator *self = (FirstElementAccumulator *) accumulator_alloc(
		sizeof(FirstElementAccumulator), &methods, input);
	SortKeySpec *keys = palloc(list_length(aggregate->aggorder) * sizeof(SortKeySpec));
	ListCell *cell;

	check_execute_permission(OBJECT_AGGREGATE, aggregate->aggfnoid);
	self->base.payload_type = column_type(BYTEAOID);
	self->element_type = linitial_oid(aggregate->aggargtypes);
	self->ncolumns = list_length(aggregate->args);
	self->types = palloc(self->ncolumns * sizeof(ColumnType));
	self->candidate = palloc(self->ncolumns * sizeof(NullableDatum));
	foreach(cell, aggregate->args)
		self->types[foreach_current_index(cell)] =
			column_type(exprType((Node *) lfirst_node(TargetEntry, cell)->expr));
	foreach_ptr(SortGroupClause, clause, aggregate->aggorder)
	{
		const TargetEntry *entry = get_sortgroupclause_tle(clause, aggregate->args);

		keys[foreach_current_index(clause)] =
			(SortKeySpec){.column = entry->resno - 1,
						  .sort_operator = clause->sortop,
						  .collation = exprCollation((Node *) entry->expr),
						  .nulls_first = clause->nulls_first};
	}
	self->order = sort_keys_create(keys, list_length(aggregate->aggorder));
	return &self->base;
}
