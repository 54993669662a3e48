/*
 * hashable.c
 *	  Whether hashing finds the same equal values as sorting does.
 *
 * The type "name" is compared in its collation, but hashed by its bytes.  In a nondeterministic
 * collation, equal names therefore hash apart, and so does any value that holds one.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "batch/hashable.h"
#include "compat.h"

#define Int8EqualOperator 410

static bool hides_equal_names(Oid type, Oid collation);

static bool
row_hides_equal_names(Oid type)
{
	TupleDesc fields = lookup_rowtype_tupdesc(type, -1);
	bool found = false;

	for (int i = 0; i < fields->natts && !found; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		found = !field->attisdropped && hides_equal_names(field->atttypid, field->attcollation);
	}
	ReleaseTupleDesc(fields);
	return found;
}

static bool
hides_equal_names(Oid type, Oid collation)
{
	check_stack_depth();
	type = getBaseType(type);
	if (type == NAMEOID)
		return OidIsValid(collation) && !get_collation_isdeterministic(collation);
	if (type_is_array(type))
		return hides_equal_names(get_element_type(type), collation);

	switch (get_typtype(type))
	{
		case TYPTYPE_COMPOSITE:
			return row_hides_equal_names(type);
		case TYPTYPE_RANGE:
			return hides_equal_names(get_range_subtype(type), get_range_collation(type));
		case TYPTYPE_MULTIRANGE:
			return hides_equal_names(get_multirange_range(type), collation);
		default:
			return false;
	}
}

bool
hash_agrees_with_equality(const Node *expr)
{
	return !hides_equal_names(exprType(expr), exprCollation(expr));
}

bool
clauses_hash_exactly(List *clauses, List *tlist)
{
	foreach_ptr(SortGroupClause, clause, clauses)
	{
		if (!hash_agrees_with_equality(get_sortgroupclause_expr(clause, tlist)))
			return false;
	}
	return grouping_is_hashable(clauses);
}

/* For an operator that claims to be hashable.  Its collation counts, not its operands'. */
static bool
equality_hashes_exactly(const OpExpr *equality)
{
	return !hides_equal_names(exprType(linitial(equality->args)), equality->inputcollid) &&
		   !hides_equal_names(exprType(lsecond(equality->args)), equality->inputcollid);
}

bool
is_hashable_equality(const Node *clause)
{
	const OpExpr *equality = (const OpExpr *) clause;
	Oid left;
	Oid right;

	if (!IsA(clause, OpExpr) || list_length(equality->args) != 2)
		return false;

	/* A join search asks for each pair of inputs, and mostly about these. */
	if (equality->opno == Int4EqualOperator || equality->opno == Int8EqualOperator)
		return true;

	/* Hashing a string without a collation is an error, even where no two are ever compared. */
	if (!OidIsValid(equality->inputcollid) &&
		type_is_collatable(exprType(linitial(equality->args))))
		return false;
	return op_hashjoinable(equality->opno, exprType(linitial(equality->args))) &&
		   op_hashjoinable(equality->opno, exprType(lsecond(equality->args))) &&
		   op_strict(equality->opno) && get_op_hash_functions(equality->opno, &left, &right) &&
		   equality_hashes_exactly(equality);
}

bool
equal_values_are_identical(Oid type, int32 typmod, Oid collation)
{
	Oid base = getBaseTypeAndTypmod(type, &typmod);
	TypeCacheEntry *entry = lookup_type_cache(base, TYPECACHE_BTREE_OPFAMILY);
	Oid support;

	/* With a declared scale or length, equal values are identical: 1.0 cannot meet 1.00. */
	if (base == NUMERICOID && typmod >= 0)
		return true;
	if (base == BPCHAROID && typmod < 0)
		return false;
	support = get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype,
								BTEQUALIMAGE_PROC);
	return OidIsValid(support) && DatumGetBool(OidFunctionCall1Coll(
									  support, collation, ObjectIdGetDatum(entry->btree_opintype)));
}
