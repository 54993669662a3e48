/*
 * infallible.h
 *	  The questions that row_lookup.c asks about one call.
 */
#ifndef SKEWSALT_BATCH_INFALLIBLE_H
#define SKEWSALT_BATCH_INFALLIBLE_H

#include "catalog/pg_collation.h"

#include "batch/call_effects.h"

static inline bool
is_total_operator(Oid opno, List *args)
{
	OpExpr call = {
		.xpr.type = T_OpExpr, .opno = opno, .inputcollid = DEFAULT_COLLATION_OID, .args = args};

	return !(call_effects((Node *) &call) & EFFECTS_MAY_FAIL);
}

static inline bool
has_unusable_collation(Node *node)
{
	return (IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, ScalarArrayOpExpr)) &&
		   (call_effects(node) & EFFECTS_MAY_FAIL);
}

#endif
