/*
 * row_bound.c
 *	  How many rows a LIMIT and its OFFSET can ask for.
 */
#include "postgres.h"

#include "common/int.h"
#include "executor/executor.h"

#include "earlystop/row_bound.h"

static int64
value_of_term(RowBound *bound, CustomScanState *node, int position, int64 if_null)
{
	Expr *term = list_nth(((CustomScan *) node->ss.ps.plan)->custom_exprs, position);
	bool is_null;
	Datum value;

	if (term == NULL)
		return if_null;
	if (IsA(term, Const))
		return ((Const *) term)->constisnull ? if_null :
											   DatumGetInt64(((Const *) term)->constvalue);

	if (bound->terms[position] == NULL)
		bound->terms[position] = ExecInitExpr(term, &node->ss.ps);
	value = ExecEvalExprSwitchContext(bound->terms[position], node->ss.ps.ps_ExprContext, &is_null);
	return is_null ? if_null : DatumGetInt64(value);
}

int64
current_bound(RowBound *bound, CustomScanState *node)
{
	int64 count = value_of_term(bound, node, 0, NO_BOUND);
	int64 sum;

	if (count < 0 || pg_add_s64_overflow(count, value_of_term(bound, node, 1, 0), &sum))
		return NO_BOUND;
	return sum;
}
