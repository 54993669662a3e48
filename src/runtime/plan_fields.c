/*
 * plan_fields.c
 *	  Keeps a node's plan, which is a struct, in a form that core can copy and send to workers.
 *
 * custom_private has the struct's bytes, and then for each pointer its kind, offset and value.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "runtime/plan_fields.h"

static Const *
pack_bytes(const void *bytes, Size size)
{
	bytea *value = palloc(VARHDRSZ + size);

	SET_VARSIZE(value, VARHDRSZ + size);
	if (size > 0)
		memcpy(VARDATA(value), bytes, size);
	return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(value), false, false);
}

static void *
unpack_bytes(const Const *packed)
{
	const char *value = DatumGetPointer(packed->constvalue);

	return memcpy(palloc(VARSIZE(value)), VARDATA(value), VARSIZE(value) - VARHDRSZ);
}

List *
pack_plan_fields(const void *plan, Size size, const PlanField *fields, List **exprs)
{
	Const *bytes = pack_bytes(plan, size);
	List *packed = list_make1(bytes);

	for (const PlanField *field = fields; field->kind != FIELD_NONE; field++)
	{
		int offset = (int) ((const char *) field->address - (const char *) plan);
		void *value;

		Assert(offset >= 0 && offset + sizeof(void *) <= size);
		memcpy(&value, field->address, sizeof(void *));
		memset(VARDATA(DatumGetPointer(bytes->constvalue)) + offset, 0, sizeof(void *));
		if (field->kind == FIELD_ARRAY)
			value = pack_bytes(value, field->array_size);
		else if (field->kind == FIELD_EXPR)
		{
			*exprs = lappend(*exprs, value);
			value = makeInteger(list_length(*exprs) - 1);
		}
		packed = lappend(packed, list_make3(makeInteger(field->kind), makeInteger(offset), value));
	}
	return packed;
}

void *
load_plan_fields(const CustomScan *scan, Size size)
{
	Const *bytes = linitial_node(Const, scan->custom_private);
	char *plan = unpack_bytes(bytes);
	ListCell *cell;

	Assert(VARSIZE(DatumGetPointer(bytes->constvalue)) == VARHDRSZ + size);
	for_each_from(cell, scan->custom_private, 1)
	{
		List *field = lfirst(cell);
		void *value = lthird(field);

		if (intVal(linitial(field)) == FIELD_ARRAY)
			value = unpack_bytes(value);
		else if (intVal(linitial(field)) == FIELD_EXPR)
			value = list_nth(scan->custom_exprs, intVal(value));
		memcpy(plan + intVal(lsecond(field)), &value, sizeof(void *));
	}
	return plan;
}
