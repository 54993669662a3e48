/*
 * expr.h
 *	  Evaluates expressions over a batch.
 */
#ifndef SKEWSALT_EXPR_EXPR_H
#define SKEWSALT_EXPR_EXPR_H

#include <float.h>

#include "nodes/execnodes.h"

#include "batch/arena.h"

/*
 * Prices for each row of the work that is counted while a batch is evaluated.  They are
 * nanoseconds, very roughly.  Counting instead of timing gives the same rows the same treatment in
 * every run.
 */
#define STEP_COST 2
#define HASH_COST 6
#define CORE_COST 50

/* What the expressions over one kind of batch share. */
typedef struct Evaluator
{
	PlanState *node;	   /* the salted node that runs them */
	ExprContext *econtext; /* its scan tuple stands for the batch's row */
	int first_attno;	   /* of the Var that means the batch's first column */
	Arena *values;		   /* for results; its owner resets it between batches */

	/* For what an expression computes on the way to its result. */
	MemoryContext memory;
	Arena *scratch;
	List *temporaries; /* Column */
	bool *undecided;   /* during batch_expr_eval_safely() */
} Evaluator;

/* One expression, or several that are evaluated together. */
typedef struct BatchExpr BatchExpr;

extern Evaluator *evaluator_create(PlanState *node, TupleDesc row_type, int first_attno,
								   Arena *values);

/*
 * The expression must not be volatile, since it may be evaluated out of order or twice.  Only a
 * SubPlan in a condition may be: that runs once for each row that reaches it.
 */
extern BatchExpr *batch_expr_compile(Evaluator *evaluator, Expr *expr);
extern List *batch_exprs_compile(Evaluator *evaluator, List *exprs);

/*
 * Compiles expressions so that what they have in common is evaluated once.  The results at the
 * positions in as_decimals are left as decimals: see batch/decimal.h.
 */
extern BatchExpr *batch_expr_compile_all(Evaluator *evaluator, List *exprs,
										 const Bitmapset *as_decimals);

/*
 * These read only the selected rows.  Only those are defined in a result, which lasts until the
 * next call.
 */
extern Column batch_expr_eval(BatchExpr *expr, const Batch *batch, const Selection *selection);
extern void batch_expr_eval_all(BatchExpr *exprs, const Batch *batch, const Selection *selection,
								Column *results);

/*
 * Evaluates an expression for which can_eval_safely() holds, and raises no error.  A row that might
 * have raised one is set in undecided[], and its result means nothing.
 */
extern Column batch_expr_eval_safely(BatchExpr *expr, const Batch *batch,
									 const Selection *selection, bool *undecided);
extern bool can_eval_safely(Expr *expr);

/* Narrows the selection by each condition in turn, as ExecQual() would. */
extern void batch_filter(List *conditions, const Batch *batch, Selection *selection);

/*
 * Narrows the selection unless that would take more work than the limit, in which case it stops
 * short of the costly part and returns false.  Either way it sets the work counted.
 */
#define NO_WORK_LIMIT DBL_MAX
extern bool batch_expr_try_select(BatchExpr *condition, const Batch *batch, Selection *selection,
								  double work_limit, double *work);

/*
 * What it costs at most to read the selected rows' varlenas, which may be decimals.  This detoasts
 * none.  A sample of the rows is enough for an estimate, but misses a rare large value.
 */
extern double reading_cost(Column values, const Selection *rows, bool sample);

/*
 * Whether it can neither fail on any row nor reveal one.  A part that reads no column might fail,
 * so it counts only once it has been evaluated, and again after each batch_expr_rescan().
 */
extern bool batch_expr_is_harmless(const BatchExpr *expr);
extern void batch_expr_rescan(BatchExpr *expr);

/* Has the parts that read no column evaluated anew, since a setting may change between scans. */
extern void batch_exprs_expire(void);

/* The column that an expression is, apart from a relabeling of its type, or NULL. */
extern Var *as_column(Node *expr);
extern Expr *without_relabeling(Expr *expr);

/* The zero-based columns that an expression's Vars read; system and whole-row Vars are omitted. */
extern Bitmapset *referenced_columns(Node *expr);

#endif
