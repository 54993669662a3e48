/*
 * key_hash.c
 *	  Hashes either side of some equalities, a row at a time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "batch/hashable.h"
#include "subquery/key_hash.h"

bool
is_hashable_equality(const Node *clause)
{
	const OpExpr *equality = (const OpExpr *) clause;
	Oid left;
	Oid right;

	if (!IsA(clause, OpExpr) || list_length(equality->args) != 2)
		return false;

	/* Hashing a string without a collation is an error, even where no two are ever compared. */
	if (!OidIsValid(equality->inputcollid) &&
		type_is_collatable(exprType(linitial(equality->args))))
		return false;
	return op_hashjoinable(equality->opno, exprType(linitial(equality->args))) &&
		   op_hashjoinable(equality->opno, exprType(lsecond(equality->args))) &&
		   op_strict(equality->opno) && get_op_hash_functions(equality->opno, &left, &right) &&
		   equality_hashes_exactly(equality);
}

Expr *
make_hash_call(const OpExpr *equality, int side, Expr *value)
{
	Oid functions[2];

	if (!get_op_hash_functions(equality->opno, &functions[0], &functions[1]))
		elog(ERROR, "could not find hash function for hash operator %u", equality->opno);
	return (Expr *) makeFuncExpr(functions[side], INT4OID, list_make1(value), InvalidOid,
								 equality->inputcollid, COERCE_EXPLICIT_CALL);
}

List *
compile_unbound(List *exprs)
{
	return ExecInitExprList(exprs, NULL);
}

bool
hash_key(List *hash_calls, ExprContext *context, uint32 *hash)
{
	ListCell *cell;

	*hash = 0;
	foreach(cell, hash_calls)
	{
		bool isnull;
		Datum part = ExecEvalExprSwitchContext(lfirst(cell), context, &isnull);

		if (isnull)
			return false;
		*hash = murmurhash32(*hash) ^ DatumGetUInt32(part);
	}
	return true;
}
