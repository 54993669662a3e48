/*
 * core_expr.h
 *	  Has core evaluate an expression for the rows of a batch, one at a time.
 */
#ifndef SKEWSALT_EXPR_CORE_EXPR_H
#define SKEWSALT_EXPR_CORE_EXPR_H

#include "utils/memutils.h"

#include "expr/expr.h"
#include "kernels/kernels.h"

typedef struct CoreExpr CoreExpr;

/* For an expression of the plan, whose inputs are its referenced_columns(). */
extern CoreExpr *core_expr_over_columns(Evaluator *evaluator, Expr *expr);

/*
 * For one whose inputs are computed.  core_input() appends to a list the Var that stands for
 * another input, of the same type as the given expression.  An input of type numeric may hold
 * decimals.
 */
extern Var *core_input(List **inputs, Node *replaced);
extern CoreExpr *core_expr_over_inputs(Evaluator *evaluator, Expr *expr, List *inputs);

/* For a function or operator, whose inputs are its arguments. */
extern CoreExpr *core_expr_over_arguments(Evaluator *evaluator, Expr *call);

/* Puts values in the scratch arena.  Returns false if it may stop, and did because that is full. */
extern bool core_expr_eval(CoreExpr *self, const Operand *inputs, const Selection *selection,
						   Column result, bool may_stop);

/*
 * For one without inputs.  The value starts as NULL, and is kept.  Returns whether it may have
 * changed.  The caller says if parameters may have, unless the evaluator's node was rescanned.
 *
 * A large value that the expression only passes on, such as a parameter's, is borrowed: it is
 * neither copied nor compared, and lasts until the parameters change.
 */
extern bool core_expr_refresh(CoreExpr *self, NullableDatum *value, bool new_parameters);
extern bool core_expr_borrows_value(const CoreExpr *self);

/* Saves most rows a call.  An expanded value is a child context, which isReset does not tell of. */
static inline void
reset_if_used(MemoryContext context)
{
	if (!context->isReset || context->firstchild != NULL)
		MemoryContextReset(context);
}

#endif
