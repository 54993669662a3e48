/*
 * window_plan.c
 *	  Packs a WindowPlan into nodes that core can copy and send to workers.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"

#include "window/window_plan.h"

static Const *
pack_bytes(const void *bytes, Size size)
{
	bytea *value = palloc(VARHDRSZ + size);

	SET_VARSIZE(value, VARHDRSZ + size);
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
pack_window_plan(const WindowPlan *plan)
{
	return list_make4(pack_bytes(plan, sizeof(WindowPlan)),
					  pack_bytes(plan->keys, plan->nkeys * sizeof(SortKeySpec)),
					  pack_bytes(plan->functions, plan->nfunctions * sizeof(FunctionPlan)),
					  plan->skew);
}

WindowPlan
unpack_window_plan(List *packed)
{
	WindowPlan plan = *(WindowPlan *) unpack_bytes(linitial(packed));

	plan.keys = unpack_bytes(lsecond(packed));
	plan.functions = unpack_bytes(lthird(packed));
	plan.skew = lfourth(packed);
	return plan;
}
