/*
 * core_expr.h
 *	  Has core evaluate an expression for the rows of a batch, one at a time.
 */
#ifndef SKEWSALT_BATCH_CORE_EXPR_H
#define SKEWSALT_BATCH_CORE_EXPR_H

#include "utils/memutils.h"

#include "batch/expr.h"

typedef struct CoreExpr CoreExpr;

/* An inner expression is an argument of some step, rather than the top of its tree. */
extern CoreExpr *core_expr_compile(Evaluator *evaluator, Expr *expr, bool is_inner);

/*
 * The rows that are not selected get a valid value too, perhaps NULL.  Returns false if it stopped
 * because the values are too large: see arena_is_full() and, for the top, arena_overflows().
 */
extern bool core_expr_eval(CoreExpr *expr, const Batch *batch, const Selection *selection,
						   Column result);

/* Saves most rows a call.  An expanded value is a child context, which isReset does not tell of. */
static inline void
reset_if_used(MemoryContext context)
{
	if (!context->isReset || context->firstchild != NULL)
		MemoryContextReset(context);
}

#endif
