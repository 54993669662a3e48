/*
 * bounds.c
 *	  Looks up what a comparison means for the order of its operands.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "join/bounds.h"

BoundOperator
describe_bound(const OpExpr *clause)
{
	Oid family =
		lookup_type_cache(exprType(linitial(clause->args)), TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	bool is_negated = !op_in_opfamily(clause->opno, family);
	Oid member = is_negated ? get_negator(clause->opno) : clause->opno;
	BoundOperator bound = {BOUND_NONE};
	int strategy;
	Oid left;
	Oid right;

	if (!op_in_opfamily(member, family) || !op_strict(clause->opno))
		return bound;
	get_op_opfamily_properties(member, family, false, &strategy, &left, &right);
	bound.sort_operator = get_opfamily_member(family, left, left, BTLessStrategyNumber);
	bound.comparator = get_opfamily_proc(family, left, right, BTORDER_PROC);
	if (is_negated != (strategy == BTEqualStrategyNumber) || !OidIsValid(bound.sort_operator) ||
		!OidIsValid(bound.comparator))
		return bound;

	/*
	 * Local times are not in the order of their instants: if clocks skip 02:30, it follows 03:00.
	 */
	if (left == TIMESTAMPOID && right == TIMESTAMPTZOID)
		return bound;

	if (is_negated)
		bound.kind = BOUND_EXCLUSION;
	else
		bound.kind = strategy < BTEqualStrategyNumber ? BOUND_CEILING : BOUND_FLOOR;
	bound.admits_equal =
		strategy == BTLessEqualStrategyNumber || strategy == BTGreaterEqualStrategyNumber;

	/* A batch holds integers of every width as the same words. */
	bound.shares_words = left == right || family == INTEGER_BTREE_FAM_OID;
	return bound;
}
