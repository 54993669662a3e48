/*
 * core_expr.h
 *	  Has core evaluate an expression for the rows of a batch, one at a time.
 */
#ifndef SKEWSALT_BATCH_CORE_EXPR_H
#define SKEWSALT_BATCH_CORE_EXPR_H

#include "batch/expr.h"

typedef struct CoreExpr CoreExpr;

extern CoreExpr *core_expr_compile(Evaluator *evaluator, Expr *expr);

/* The rows that are not selected get a valid value too, perhaps NULL. */
extern void core_expr_eval(CoreExpr *expr, const Batch *batch, const Selection *selection,
						   Column result);

#endif
