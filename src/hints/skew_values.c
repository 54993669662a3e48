/*
 * skew_values.c
 *	  Reads the columns and values of a SKEW hint, and matches them to keys.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "hints/names.h"
#include "hints/skew_values.h"
#include "stats/hot_keys.h"

/* A hot value is only compared, never stored, so it need not meet a domain's constraints. */
static List *
convert_values(const Hint *hint, int position, const Var *column)
{
	Type type = typeidType(getBaseType(column->vartype));
	List *values = NIL;
	ListCell *cell;

	foreach(cell, hint->keys)
	{
		char *text = list_nth(lfirst(cell), position);
		Datum value = text ? stringTypeDatum(type, text, -1) : (Datum) 0;

		values = lappend(values, makeConst(column->vartype, -1, column->varcollid, typeLen(type),
										   value, text == NULL, typeByVal(type)));
	}
	ReleaseSysCache(type);
	return values;
}

/* Any input function may raise an error, which only a subtransaction can clean up after. */
static List *
try_convert_values(const Hint *hint, int position, const Var *column)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	List *volatile values = NIL;
	ErrorData *volatile error = NULL;

	if (IsInParallelMode())
	{
		warn_hint_ignored(hint->text, "its values cannot be read inside a parallel query");
		return NIL;
	}

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		values = convert_values(hint, position, column);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error == NULL)
		return values;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	warn_hint_ignored(hint->text, error->message);
	return NIL;
}

List *
read_declared_skew(Query *block, RangeTblEntry *rte, const Hint *hint)
{
	List *declared = NIL;
	ListCell *cell;

	if (hint->columns == NIL)
		return list_make1(palloc0(sizeof(DeclaredSkew)));

	foreach(cell, hint->columns)
	{
		DeclaredSkew *skew = palloc0(sizeof(DeclaredSkew));

		skew->attnum = find_hinted_column(rte, hint, lfirst(cell));
		if (skew->attnum == InvalidAttrNumber)
			return NIL;
		if (hint->keys != NIL)
		{
			skew->values = try_convert_values(hint, foreach_current_index(cell),
											  make_column_var(block, rte, skew->attnum));
			if (skew->values == NIL)
				return NIL;
		}
		declared = lappend(declared, skew);
	}
	return declared;
}

List *
place_declared_skew(List *declared, int relid)
{
	List *placed = NIL;
	ListCell *cell;

	foreach(cell, declared)
	{
		DeclaredSkew *skew = palloc(sizeof(DeclaredSkew));

		*skew = *(DeclaredSkew *) lfirst(cell);
		skew->relid = relid;
		placed = lappend(placed, skew);
	}
	return placed;
}

bool
skew_covers_keys(PlannerInfo *root, List *declared, int relid, List *keys)
{
	List *columns = place_declared_skew(declared, relid);
	ListCell *cell;

	/* The values would only slow the answer down. */
	foreach(cell, columns)
		((DeclaredSkew *) lfirst(cell))->values = NIL;
	return keys != NIL && estimate_key_skew(root, keys, columns).declared;
}
