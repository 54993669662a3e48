/*
 * expr.h
 *	  Evaluates expressions over a batch.
 */
#ifndef SKEWSALT_BATCH_EXPR_H
#define SKEWSALT_BATCH_EXPR_H

#include "nodes/execnodes.h"

#include "batch/arena.h"

/* What the expressions over one kind of batch share. */
typedef struct Evaluator
{
	PlanState *node;	   /* the salted node that runs them */
	ExprContext *econtext; /* its scan tuple stands for the batch's row */
	int first_attno;	   /* of the Var that means the batch's first column */
	Arena *values;		   /* for results; its owner resets it between batches */
	Arena *constants;
} Evaluator;

typedef struct BatchExpr BatchExpr;

extern Evaluator *evaluator_create(PlanState *node, TupleDesc row_type, int first_attno,
								   Arena *values);

/* The expression must not be volatile, since it may be evaluated out of order or twice. */
extern BatchExpr *batch_expr_compile(Evaluator *evaluator, Expr *expr);
extern List *batch_exprs_compile(Evaluator *evaluator, List *exprs);

/*
 * Only the selected rows can raise an error, and only they are defined in the result, which lasts
 * until the next call.
 */
extern Column batch_expr_eval(BatchExpr *expr, const Batch *batch, const Selection *selection);

/* Narrows the selection by each condition in turn, as ExecQual() would for one row. */
extern void batch_filter(List *conditions, const Batch *batch, Selection *selection);

/* The column that an expression is, apart from a relabeling of its type, or NULL. */
extern Var *as_column(Node *expr);

/* The zero-based columns that an expression's Vars read; system and whole-row Vars are omitted. */
extern Bitmapset *referenced_columns(Node *expr);

#endif
