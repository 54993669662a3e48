/*
 * pick_accumulators.c
 *	  Aggregates that pick one of their rows by an order, and so need not sort them.
 *
 * One is array_agg(x ORDER BY y), for a query that reads only the array's first element.  Its state
 * is the row that sorts first so far, and its result an array of that one element.  The other is
 * mode(), which is given each distinct value of a group with its count for a weight.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "aggregate/accumulators/accumulator.h"

typedef struct Picker
{
	Accumulator base;
	SortKeys *order;
	Oid element_type;
	char element_alignment;
	int ncolumns; /* the element, then the other sort keys */
	ColumnType *types;
	NullableDatum *candidate;
} Picker;

typedef struct FirstRow
{
	NullableDatum *values; /* NULL if there has been no row */
} FirstRow;

static bool
candidate_precedes(Picker *self, const NullableDatum *row)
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
free_values(const Picker *self, const NullableDatum *row)
{
	for (int c = 0; c < self->ncolumns; c++)
	{
		if (!self->types[c].by_value && !row[c].isnull)
			pfree(DatumGetPointer(row[c].value));
	}
}

static void
offer_candidate(Picker *self, const GroupTable *table, FirstRow *first)
{
	if (first->values && !candidate_precedes(self, first->values))
		return;

	if (first->values)
		free_values(self, first->values);
	else
		first->values =
			MemoryContextAlloc(states_memory(table), self->ncolumns * sizeof(NullableDatum));
	for (int c = 0; c < self->ncolumns; c++)
		first->values[c] = RESULT_IF(!self->candidate[c].isnull,
									 keep_value(table, self->candidate[c].value, self->types[c]));
}

STATE_METHOD(first_update, FirstRow)
{
	Picker *self = (Picker *) call->accumulator;

	for (int c = 0; c < self->ncolumns; c++)
		self->candidate[c] =
			column_value(call->columns[list_nth_int(self->base.input.arguments, c)], row);
	offer_candidate(self, call->table, state);
}

static Datum
serialize_row(const Picker *self, const NullableDatum *row, Arena *arena)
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

RESULT_METHOD(first_export, FirstRow)
{
	return RESULT_IF(state->values,
					 serialize_row((Picker *) call->accumulator, state->values, call->arena));
}

STATE_METHOD(first_merge, FirstRow)
{
	Picker *self = (Picker *) call->accumulator;
	char *next;

	if (call->values.nulls[row])
		return;
	next = VARDATA_ANY(DatumGetPointer(call->values.values[row]));
	for (int c = 0; c < self->ncolumns; c++)
		self->candidate[c].value = datumRestore(&next, &self->candidate[c].isnull);
	offer_candidate(self, call->table, state);
	free_values(self, self->candidate);
}

RESULT_METHOD(first_finish, FirstRow)
{
	const Picker *self = (Picker *) call->accumulator;
	NullableDatum element = state->values ? state->values[0] : (NullableDatum){0};
	int one = 1;

	return RESULT_IF(state->values,
					 PointerGetDatum(construct_md_array(
						 &element.value, &element.isnull, 1, &one, &one, self->element_type,
						 self->types[0].length, self->types[0].by_value, self->element_alignment)));
}

typedef struct Mode
{
	Datum value;
	int64 count;
} Mode;

/* As in core, a tie goes to the value that sorts first. */
VALUE_METHOD(mode_update, Mode)
{
	const Picker *self = (Picker *) call->accumulator;

	if (weight < state->count ||
		(weight == state->count && sort_key_compare(self->order->keys, (NullableDatum){value},
													(NullableDatum){state->value}) >= 0))
		return;
	if (state->count > 0 && !self->types[0].by_value)
		pfree(DatumGetPointer(state->value));
	*state = (Mode){keep_value(call->table, value, self->types[0]), weight};
}

STATE_METHOD(mode_merge, Mode)
{
	const Mode *partial = partial_at(call, row);

	if (partial->count > 0)
		mode_update_value(call, state, call->values.values[row], partial->count);
}

RESULT_METHOD(mode_value, Mode)
{
	return RESULT_IF(state->count > 0, state->value);
}

Accumulator *
pick_accumulator_create(const Aggref *aggregate)
{
	static const AccumulatorKind first = {InvalidOid,	sizeof(FirstRow), first_update,
										  first_export, first_merge,	  first_finish};
	static const AccumulatorKind mode = {F_MODE,	 sizeof(Mode), mode_update,
										 mode_value, mode_merge,   mode_value};
	Picker *self = palloc0(sizeof(Picker));
	int16 length;
	bool by_value;

	self->base.kind = aggregate->aggfnoid == F_MODE ? &mode : &first;
	self->base.payload_type =
		column_type(aggregate->aggfnoid == F_MODE ? aggregate->aggtype : BYTEAOID);
	self->order = sort_keys_create(aggregate_order(aggregate), list_length(aggregate->aggorder));
	self->element_type = linitial_oid(aggregate->aggargtypes);
	get_typlenbyvalalign(self->element_type, &length, &by_value, &self->element_alignment);
	self->types = palloc(list_length(aggregate->args) * sizeof(ColumnType));
	self->candidate = palloc(list_length(aggregate->args) * sizeof(NullableDatum));
	foreach_node(TargetEntry, entry, aggregate->args)
		self->types[self->ncolumns++] = column_type(exprType((Node *) entry->expr));
	return &self->base;
}
