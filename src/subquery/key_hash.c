/*
 * key_hash.c
 *	  Evaluates either side of some equalities for one row, and hashes it as batch/keys.c does.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "subquery/key_hash.h"

typedef struct KeyPart
{
	ExprState *value;
	int length; /* of its type */
	KeyColumn key;
} KeyPart;

List *
make_key_part(const OpExpr *equality, KeySide side, Expr *value)
{
	return list_make3(value, list_make2_oid(equality->opno, equality->inputcollid),
					  makeInteger(side));
}

List *
compile_key(List *parts)
{
	List *compiled = NIL;
	ListCell *cell;

	foreach(cell, parts)
	{
		Expr *value = linitial(lfirst(cell));
		List *equality = lsecond(lfirst(cell));
		KeyPart *part = palloc(sizeof(KeyPart));

		part->value = ExecInitExpr(value, NULL);
		part->length = get_typlen(exprType((Node *) value));
		key_column_init(&part->key, linitial_oid(equality), lsecond_oid(equality),
						intVal(lthird(lfirst(cell))));
		compiled = lappend(compiled, part);
	}
	return compiled;
}

bool
hash_key(List *compiled, ExprContext *context, uint32 *hash)
{
	*hash = 0;
	foreach_ptr(KeyPart, part, compiled)
	{
		bool isnull;
		Datum value = ExecEvalExprSwitchContext(part->value, context, &isnull);

		if (isnull)
			return false;
		if (part->key.kind == KEY_WORD)
			value = sign_extend(value, part->length);
		*hash = key_hash_value(&part->key, value, *hash);
	}
	return true;
}
