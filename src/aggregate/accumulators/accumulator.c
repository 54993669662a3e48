/*
 * accumulator.c
 *	  Picks an aggregate's accumulator, and calls its methods.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"

#include "aggregate/accumulators/accumulator.h"
#include "batch/decimal.h"

/* The square of any other numeric may not fit in a numeric. */
#define MAX_PRECISION 100

static const AccumulatorKind *
look_up(Oid function)
{
	static const AccumulatorKind *const families[] = {word_accumulators, numeric_accumulators,
													  float_accumulators};

	for (int i = 0; i < lengthof(families); i++)
	{
		for (const AccumulatorKind *kind = families[i]; kind->update != NULL; kind++)
		{
			if (kind->function == function)
				return kind;
		}
	}
	return NULL;
}

static const AccumulatorKind *
find_kernel(const Aggref *aggregate)
{
	const AccumulatorKind *kind = look_up(aggregate->aggfnoid);
	int32 typmod;

	if (kind == NULL || !(kind->flags & NEEDS_PRECISION))
		return kind;
	typmod = exprTypmod((Node *) linitial_node(TargetEntry, aggregate->args)->expr) - VARHDRSZ;
	return typmod >= 0 && Max(typmod >> 16, typmod & 0xFFFF) <= MAX_PRECISION ? kind : NULL;
}

bool
has_kernel(Oid function)
{
	return look_up(function) && !(look_up(function)->flags & NEEDS_PRECISION);
}

bool
honours_weight(const Aggref *aggregate)
{
	if (find_kernel(aggregate))
		return !(find_kernel(aggregate)->flags & IGNORES_WEIGHT);

	/* Doubling a state would round floats otherwise, and repeat a user's initial value. */
	return aggregate->aggfnoid < FirstGenbkiObjectId &&
		   !list_member_oid(aggregate->aggargtypes, FLOAT8OID);
}

Accumulator *
accumulator_create(const Aggref *aggregate, AccumulatorInput input, PlanState *node,
				   List **hidden_aggs)
{
	const AccumulatorKind *kernel = aggregate ? find_kernel(aggregate) : NULL;
	Accumulator *self;

	if (aggregate && (kernel || aggregate->aggorder != NIL))
		check_execute_permission(OBJECT_AGGREGATE, aggregate->aggfnoid);
	if (kernel || aggregate == NULL)
	{
		self = palloc0(sizeof(Accumulator));
		self->kind = kernel && input.arguments != NIL ? kernel : word_accumulators;
		self->payload_type = column_type(BYTEAOID);
		self->is_kernel = true;
	}
	else if (aggregate->aggorder != NIL)
		self = pick_accumulator_create(aggregate);
	else
		self = core_accumulator_create(aggregate, node, hidden_aggs);
	self->input = input;
	self->output_column = aggregate ? aggregate->aggno : NO_COLUMN;
	self->repeats_rows = aggregate && input.weight != NO_COLUMN &&
						 (self->kind->flags & IGNORES_WEIGHT) && !honours_weight(aggregate);
	return self;
}

SortKeySpec *
aggregate_order(const Aggref *aggregate)
{
	SortKeySpec *keys = palloc(list_length(aggregate->aggorder) * sizeof(SortKeySpec));

	foreach_ptr(SortGroupClause, clause, aggregate->aggorder)
	{
		const TargetEntry *entry = get_sortgroupclause_tle(clause, aggregate->args);

		keys[foreach_current_index(clause)] =
			(SortKeySpec){entry->resno - 1, clause->sortop, exprCollation((Node *) entry->expr),
						  clause->nulls_first};
	}
	return keys;
}

bool
accumulator_borrow_state(Accumulator *self, List *accumulators)
{
	foreach_ptr(const Accumulator, other, accumulators)
	{
		if (other == self || !self->is_kernel)
			break;
		if (other->kind->update == self->kind->update &&
			other->input.filter == self->input.filter &&
			other->input.weight == self->input.weight &&
			other->repeats_rows == self->repeats_rows &&
			equal(other->input.arguments, self->input.arguments))
		{
			self->offset = other->offset;
			self->borrows_state = true;
			break;
		}
	}
	return self->borrows_state;
}

void
accumulators_unpack(List *accumulators, const Column *columns, const Selection *selection)
{
	foreach_ptr(const Accumulator, accumulator, accumulators)
	{
		if (accumulator->input.unpacked_values && !accumulator->borrows_state)
			decimals_to_numerics(columns[linitial_int(accumulator->input.arguments)], selection,
								 accumulator->input.unpacked_values);
	}
}

bool
select_repeats(Repeats *repeats, Selection *selection)
{
	CHECK_FOR_INTERRUPTS();
	selection->count = 0;
	while (repeats->position < repeats->rows->count && selection->count < BATCH_ROWS)
	{
		RowIndex row = repeats->rows->rows[repeats->position];
		int64 weight = (int64) repeats->weights[row];

		for (; repeats->given < weight && selection->count < BATCH_ROWS; repeats->given++)
			selection->rows[selection->count++] = row;
		if (repeats->given == weight)
			*repeats = (Repeats){repeats->rows, repeats->weights, repeats->position + 1};
	}
	return selection->count > 0;
}

void
accumulators_update(List *accumulators, const GroupTable *table, const Column *columns,
					const Selection *selection)
{
	Selection passed;
	Selection repeated;

	foreach_ptr(Accumulator, self, accumulators)
	{
		AccumulatorInput input = self->input;
		const Selection *rows = input.filter == NO_COLUMN ? selection : &passed;
		Repeats repeats = {rows, input.weight == NO_COLUMN ? NULL : columns[input.weight].values};
		StateCall call = {self, table, self->repeats_rows ? &repeated : rows, .columns = columns,
						  .weights = self->repeats_rows ? NULL : repeats.weights};

		if (self->borrows_state)
			continue;
		if (input.arguments != NIL)
			call.values = columns[linitial_int(input.arguments)];
		if (input.filter != NO_COLUMN)
			select_true(&passed, selection, columns[input.filter]);
		if (!self->repeats_rows)
			self->kind->update(&call);
		while (self->repeats_rows && select_repeats(&repeats, &repeated))
			self->kind->update(&call);
	}
}

void
accumulators_export(List *accumulators, const GroupTable *table, const Column *partials,
					const Selection *selection, Arena *arena)
{
	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	const Column *payload = partials + 1;

	for (int i = 0; i < selection->count && accumulators != NIL; i++)
		partials->values[selection->rows[i]] = PointerGetDatum(table->states[selection->rows[i]]);
	foreach_ptr(Accumulator, self, accumulators)
	{
		if (self->kind->export_payload)
			self->kind->export_payload(
				&(StateCall){self, table, selection, *payload++, .arena = arena});
	}
	MemoryContextSwitchTo(caller);
}

void
accumulators_merge(List *accumulators, const GroupTable *table, const Column *partials,
				   const Selection *selection)
{
	const Column *payload = partials;

	foreach_ptr(Accumulator, self, accumulators)
	{
		payload += self->kind->export_payload != NULL;
		self->kind->merge(
			&(StateCall){self, table, selection, *payload, .partials = partials->values});
	}
}

void
accumulator_finish(Accumulator *self, const GroupTable *table, int count, Column result,
				   Arena *arena)
{
	MemoryContext caller = MemoryContextSwitchTo(arena ? arena->context : CurrentMemoryContext);
	Selection all;

	select_all(&all, count);
	self->kind->finish(&(StateCall){self, table, &all, result, .arena = arena});
	MemoryContextSwitchTo(caller);
}

Datum
keep_value(const GroupTable *table, Datum value, ColumnType type)
{
	MemoryContext caller = MemoryContextSwitchTo(states_memory(table));

	value = datumCopy(value, type.by_value, type.length);
	MemoryContextSwitchTo(caller);
	return value;
}
