/*
 * expr.c
 *	  Evaluates expressions over a batch.
 *
 * The top of an expression runs in kernels as far as there are any, and core evaluates what lies
 * below them a row at a time.  Core also takes over a batch on which a kernel gives up, so every
 * error is core's own.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "batch/expr.h"
#include "batch/kernels.h"

typedef enum StepKind
{
	STEP_COLUMN,
	STEP_CONSTANT,
	STEP_NULL_TEST,
	STEP_KERNEL,
	STEP_ONCE,	  /* core evaluates it, once for the batch */
	STEP_EACH_ROW /* core evaluates it */
} StepKind;

struct BatchExpr
{
	StepKind kind;
	Evaluator *evaluator;
	ColumnType type;
	Column result;

	int column;		/* STEP_COLUMN */
	bool want_null; /* STEP_NULL_TEST */
	Kernel kernel;
	BatchExpr *left; /* arguments */
	BatchExpr *right;

	ExprState *state; /* at the top of the tree, and where core evaluates */
	int *inputs;	  /* the scan tuple's columns that it reads */
	int ninputs;
};

static bool
collect_columns(Node *node, Bitmapset **columns)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) && ((Var *) node)->varattno > 0)
		*columns = bms_add_member(*columns, ((Var *) node)->varattno - 1);
	return expression_tree_walker(node, collect_columns, columns);
}

Bitmapset *
referenced_columns(Node *expr)
{
	Bitmapset *columns = NULL;

	collect_columns(expr, &columns);
	return columns;
}

Evaluator *
evaluator_create(PlanState *node, TupleDesc row_type, int first_attno, Arena *values)
{
	Evaluator *evaluator = palloc(sizeof(Evaluator));
	TupleTableSlot *slot = ExecInitExtraTupleSlot(node->state, row_type, &TTSOpsVirtual);

	evaluator->node = node;
	evaluator->econtext = CreateExprContext(node->state);
	evaluator->econtext->ecxt_scantuple = ExecStoreAllNullTuple(slot);
	evaluator->first_attno = first_attno;
	evaluator->values = values;
	return evaluator;
}

static void
prepare_for_core(BatchExpr *step, Expr *expr)
{
	Bitmapset *columns = referenced_columns((Node *) expr);
	int column = -1;

	step->state = ExecInitExpr(expr, step->evaluator->node);
	step->inputs = palloc(bms_num_members(columns) * sizeof(int));
	while ((column = bms_next_member(columns, column)) >= 0)
		step->inputs[step->ninputs++] = column;
}

static Kernel
kernel_of(Expr *expr, List **args)
{
	if (IsA(expr, OpExpr))
	{
		*args = ((OpExpr *) expr)->args;
		return find_kernel(((OpExpr *) expr)->opfuncid, ((OpExpr *) expr)->inputcollid);
	}
	if (IsA(expr, FuncExpr))
	{
		*args = ((FuncExpr *) expr)->args;
		return find_kernel(((FuncExpr *) expr)->funcid, ((FuncExpr *) expr)->inputcollid);
	}
	return NULL;
}

static BatchExpr *
compile_step(Evaluator *evaluator, Expr *expr)
{
	BatchExpr *step = palloc0(sizeof(BatchExpr));
	List *args = NIL;

	check_stack_depth();
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;

	step->evaluator = evaluator;
	step->type = column_type(exprType((Node *) expr));
	if (IsA(expr, Var))
	{
		step->kind = STEP_COLUMN;
		step->column = ((Var *) expr)->varattno - evaluator->first_attno;
		return step;
	}

	step->result = column_create();

	/* Core must initialize a SubPlan only once, so such a tree is left to it whole. */
	if (!contain_subplans((Node *) expr))
	{
		if (IsA(expr, Const))
		{
			Const *constant = (Const *) expr;
			Datum value = 0;

			if (!constant->constisnull)
				value = arena_copy(arena_create(), constant->constvalue, step->type);
			step->kind = STEP_CONSTANT;
			column_fill(step->result, BATCH_ROWS, value, constant->constisnull);
			return step;
		}
		if (IsA(expr, NullTest) && !((NullTest *) expr)->argisrow)
		{
			step->kind = STEP_NULL_TEST;
			step->want_null = ((NullTest *) expr)->nulltesttype == IS_NULL;
			step->left = compile_step(evaluator, ((NullTest *) expr)->arg);
			return step;
		}
		if ((step->kernel = kernel_of(expr, &args)) != NULL)
		{
			step->kind = STEP_KERNEL;
			step->left = compile_step(evaluator, linitial(args));
			if (list_length(args) == 2)
				step->right = compile_step(evaluator, lsecond(args));
			return step;
		}
	}

	prepare_for_core(step, expr);
	step->kind = step->ninputs == 0 && !contain_subplans((Node *) expr) ? STEP_ONCE : STEP_EACH_ROW;
	return step;
}

BatchExpr *
batch_expr_compile(Evaluator *evaluator, Expr *expr)
{
	BatchExpr *top = compile_step(evaluator, expr);

	/* This also checks the right to execute the functions that kernels stand in for. */
	if (top->left)
		prepare_for_core(top, expr);
	return top;
}

List *
batch_exprs_compile(Evaluator *evaluator, List *exprs)
{
	List *compiled = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		compiled = lappend(compiled, batch_expr_compile(evaluator, lfirst(cell)));
	return compiled;
}

static Datum
eval_row(BatchExpr *step, const Batch *batch, RowIndex row, bool *isnull)
{
	Evaluator *evaluator = step->evaluator;
	TupleTableSlot *slot = evaluator->econtext->ecxt_scantuple;
	Datum value;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < step->ninputs; i++)
	{
		int input = step->inputs[i];
		Column column = batch->columns[input + 1 - evaluator->first_attno];

		slot->tts_values[input] = column.values[row];
		slot->tts_isnull[input] = column.nulls[row];
	}

	value = ExecEvalExprSwitchContext(step->state, evaluator->econtext, isnull);
	value = *isnull ? 0 : arena_copy(evaluator->values, value, step->type);
	ResetExprContext(evaluator->econtext);
	return value;
}

static void
eval_each_row(BatchExpr *step, const Batch *batch, const Selection *selection)
{
	/* A kernel above reads every row, so the unselected ones must not hold stale pointers. */
	if (selection->count < batch->nrows)
		column_fill(step->result, batch->nrows, 0, true);

	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];

		step->result.values[row] = eval_row(step, batch, row, &step->result.nulls[row]);
	}
}

static void
either_null(bool *restrict result, const bool *left, const bool *right, int nrows)
{
	/* As bytes, because compilers do not vectorize arithmetic on bool. */
	for (int i = 0; i < nrows; i++)
		((uint8 *) result)[i] = ((const uint8 *) left)[i] | ((const uint8 *) right)[i];
}

/* Returns false if a kernel gave up. */
static bool
eval_step(BatchExpr *step, const Batch *batch, const Selection *selection, Column *result)
{
	int nrows = batch->nrows;
	Column left;
	Column right;
	Datum value;
	bool isnull;

	*result = step->result;
	switch (step->kind)
	{
		case STEP_COLUMN:
			*result = batch->columns[step->column];
			break;
		case STEP_CONSTANT:
			break;
		case STEP_NULL_TEST:
			if (!eval_step(step->left, batch, selection, &left))
				return false;
			for (int i = 0; i < nrows; i++)
				result->values[i] = left.nulls[i] == step->want_null;
			memset(result->nulls, false, nrows);
			break;
		case STEP_KERNEL:
			if (!eval_step(step->left, batch, selection, &left))
				return false;
			right = left;
			if (step->right && !eval_step(step->right, batch, selection, &right))
				return false;
			either_null(result->nulls, left.nulls, right.nulls, nrows);
			return step->kernel(*result, left.values, right.values, nrows, step->type.length);
		case STEP_ONCE:
			isnull = true;
			value = selection->count > 0 ? eval_row(step, batch, 0, &isnull) : 0;
			column_fill(*result, nrows, value, isnull);
			break;
		case STEP_EACH_ROW:
			eval_each_row(step, batch, selection);
			break;
	}
	return true;
}

Column
batch_expr_eval(BatchExpr *expr, const Batch *batch, const Selection *selection)
{
	Column result;

	if (eval_step(expr, batch, selection, &result))
		return result;
	eval_each_row(expr, batch, selection);
	return expr->result;
}

void
batch_filter(List *conditions, const Batch *batch, Selection *selection)
{
	ListCell *cell;

	foreach(cell, conditions)
	{
		if (selection->count > 0)
			select_true(selection, selection, batch_expr_eval(lfirst(cell), batch, selection));
	}
}
