/*
 * expr.c
 *	  Evaluates expressions over a batch.
 *
 * The top of an expression runs in kernels as far as there are any, and core evaluates what lies
 * below them a row at a time.  Core also takes over a batch on which a kernel gives up, so every
 * error is core's own.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/array.h"

#include "batch/expr.h"
#include "batch/kernels.h"
#include "batch/core_expr.h"

/* A longer IN list is left to core, which hashes it. */
#define MAX_LISTED_VALUES 8
#define MAX_STEPS 48

typedef enum StepKind
{
	STEP_COLUMN,
	STEP_CONSTANT,
	STEP_NULL_TEST,
	STEP_KERNEL,
	STEP_NOT,
	STEP_AND,
	STEP_OR,
	STEP_CASE, /* its arguments are each condition and its result, then the default */
	STEP_COALESCE,
	STEP_CORE
} StepKind;

struct BatchExpr
{
	StepKind kind;
	ColumnType type;
	Column result;
	List *arguments; /* BatchExpr */

	int column;		/* STEP_COLUMN */
	bool want_null; /* STEP_NULL_TEST */
	Kernel kernel;
	CoreExpr *core; /* STEP_CORE, and the top of the tree */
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
	evaluator->constants = arena_create();
	return evaluator;
}

static Expr *
without_relabeling(Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	return expr;
}

Var *
as_column(Node *expr)
{
	Expr *bare = without_relabeling((Expr *) expr);

	return IsA(bare, Var) ? (Var *) bare : NULL;
}

/* The comparisons that a column's test against a short constant list stands for, or NIL. */
static List *
spell_out_list(const ScalarArrayOpExpr *test)
{
	Const *list = lsecond(test->args);
	List *comparisons = NIL;
	ArrayIterator iterator;
	ArrayType *array;
	ColumnType type;
	NullableDatum value;

	if (as_column(linitial(test->args)) == NULL || !IsA(list, Const) || list->constisnull ||
		find_kernel(test->opfuncid, test->inputcollid) == NULL)
		return NIL;
	array = DatumGetArrayTypeP(list->constvalue);
	if (ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) > MAX_LISTED_VALUES)
		return NIL;

	type = column_type(ARR_ELEMTYPE(array));
	iterator = array_create_iterator(array, 0, NULL);
	while (array_iterate(iterator, &value.value, &value.isnull))
	{
		Const *element = makeConst(ARR_ELEMTYPE(array), -1, InvalidOid, type.length, value.value,
								   value.isnull, type.by_value);

		comparisons =
			lappend(comparisons,
					makeFuncExpr(test->opfuncid, BOOLOID, list_make2(linitial(test->args), element),
								 InvalidOid, test->inputcollid, COERCE_EXPLICIT_CALL));
	}
	return comparisons;
}

static List *
case_arguments(const CaseExpr *expr)
{
	List *arguments = NIL;
	ListCell *cell;

	foreach(cell, expr->args)
		arguments = lappend(lappend(arguments, lfirst_node(CaseWhen, cell)->expr),
							lfirst_node(CaseWhen, cell)->result);
	return lappend(arguments, expr->defresult);
}

/* Sets the step's kind, and returns its arguments.  There are none if core must evaluate it. */
static List *
choose_step(BatchExpr *step, Expr *expr)
{
	static const StepKind boolean_steps[] = {
		[AND_EXPR] = STEP_AND, [OR_EXPR] = STEP_OR, [NOT_EXPR] = STEP_NOT};

	switch (nodeTag(expr))
	{
		case T_OpExpr:
			step->kind = STEP_KERNEL;
			step->kernel = find_kernel(((OpExpr *) expr)->opfuncid, ((OpExpr *) expr)->inputcollid);
			return step->kernel ? ((OpExpr *) expr)->args : NIL;
		case T_FuncExpr:
			step->kind = STEP_KERNEL;
			step->kernel =
				find_kernel(((FuncExpr *) expr)->funcid, ((FuncExpr *) expr)->inputcollid);
			return step->kernel ? ((FuncExpr *) expr)->args : NIL;
		case T_NullTest:
			step->kind = STEP_NULL_TEST;
			step->want_null = ((NullTest *) expr)->nulltesttype == IS_NULL;
			return ((NullTest *) expr)->argisrow ? NIL : list_make1(((NullTest *) expr)->arg);
		case T_BoolExpr:
			step->kind = boolean_steps[((BoolExpr *) expr)->boolop];
			return ((BoolExpr *) expr)->args;
		case T_ScalarArrayOpExpr:
			step->kind = ((ScalarArrayOpExpr *) expr)->useOr ? STEP_OR : STEP_AND;
			return spell_out_list((ScalarArrayOpExpr *) expr);
		case T_CaseExpr:
			step->kind = STEP_CASE;
			return ((CaseExpr *) expr)->arg ? NIL : case_arguments((CaseExpr *) expr);
		case T_CoalesceExpr:
			step->kind = STEP_COALESCE;
			return ((CoalesceExpr *) expr)->args;
		default:
			return NIL;
	}
}

/* Every step has arrays of its own, so only so many are made, and core takes what is left. */
static BatchExpr *
compile_step(Evaluator *evaluator, Expr *expr, int *steps_left)
{
	BatchExpr *step = palloc0(sizeof(BatchExpr));
	List *arguments;
	ListCell *cell;

	expr = without_relabeling(expr);
	step->type = column_type(exprType((Node *) expr));
	if (IsA(expr, Var))
	{
		step->kind = STEP_COLUMN;
		step->column = ((Var *) expr)->varattno - evaluator->first_attno;
		return step;
	}

	step->result = column_create();
	if (IsA(expr, Const))
	{
		Const *constant = (Const *) expr;

		step->kind = STEP_CONSTANT;
		column_fill(step->result, BATCH_ROWS,
					constant->constisnull ?
						0 :
						arena_copy(evaluator->constants, constant->constvalue, step->type),
					constant->constisnull);
		return step;
	}

	/* Core must initialize a SubPlan only once, so such a tree is left to it whole. */
	arguments = contain_subplans((Node *) expr) ? NIL : choose_step(step, expr);
	if (arguments == NIL || list_length(arguments) > *steps_left)
	{
		step->kind = STEP_CORE;
		step->core = core_expr_compile(evaluator, expr, *steps_left < MAX_STEPS);
		return step;
	}

	*steps_left -= list_length(arguments);
	foreach(cell, arguments)
		step->arguments =
			lappend(step->arguments, compile_step(evaluator, lfirst(cell), steps_left));
	return step;
}

BatchExpr *
batch_expr_compile(Evaluator *evaluator, Expr *expr)
{
	int steps_left = MAX_STEPS;
	BatchExpr *top = compile_step(evaluator, expr, &steps_left);

	/* This also checks the right to execute the functions that kernels stand in for. */
	if (top->arguments != NIL)
		top->core = core_expr_compile(evaluator, expr, false);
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

static void
either_null(bool *restrict result, const bool *left, const bool *right, int nrows)
{
	/* As bytes, because compilers do not vectorize arithmetic on bool. */
	for (int i = 0; i < nrows; i++)
		((uint8 *) result)[i] = ((const uint8 *) left)[i] | ((const uint8 *) right)[i];
}

static bool eval_step(BatchExpr *step, const Batch *batch, const Selection *selection,
					  Column *result);

static bool
eval_unary_or_binary(BatchExpr *step, const Batch *batch, const Selection *selection)
{
	Column result = step->result;
	int nrows = batch->nrows;
	Column left;
	Column right;

	if (!eval_step(linitial(step->arguments), batch, selection, &left))
		return false;
	right = left;
	if (list_length(step->arguments) == 2 &&
		!eval_step(lsecond(step->arguments), batch, selection, &right))
		return false;

	if (step->kind == STEP_NULL_TEST)
	{
		for (int i = 0; i < nrows; i++)
			result.values[i] = left.nulls[i] == step->want_null;
		memset(result.nulls, false, nrows);
		return true;
	}
	either_null(result.nulls, left.nulls, right.nulls, nrows);
	if (step->kind == STEP_KERNEL)
		return step->kernel(result, left.values, right.values, nrows, step->type.length);
	for (int i = 0; i < nrows; i++)
		result.values[i] = left.values[i] == 0;
	return true;
}

/* As in core, a row meets no argument after the one that decides it. */
static bool
eval_connective(BatchExpr *step, const Batch *batch, const Selection *selection)
{
	bool deciding = step->kind == STEP_OR;
	Column result = step->result;
	Selection open = *selection;
	ListCell *cell;

	column_fill(result, batch->nrows, !deciding, false);
	foreach(cell, step->arguments)
	{
		int total = open.count;
		Column argument;

		if (!eval_step(lfirst(cell), batch, &open, &argument))
			return false;
		open.count = 0;
		for (int i = 0; i < total; i++)
		{
			RowIndex row = open.rows[i];
			bool decides = ((argument.values[row] != 0) == deciding) & !argument.nulls[row];

			result.values[row] = decides == deciding;
			result.nulls[row] = (result.nulls[row] | argument.nulls[row]) & !decides;
			open.rows[open.count] = row;
			open.count += !decides;
		}
	}
	return true;
}

static bool
copy_branch(BatchExpr *branch, const Batch *batch, const Selection *taken, Column result)
{
	Column values;

	if (!eval_step(branch, batch, taken, &values))
		return false;
	for (int i = 0; i < taken->count; i++)
	{
		result.values[taken->rows[i]] = values.values[taken->rows[i]];
		result.nulls[taken->rows[i]] = values.nulls[taken->rows[i]];
	}
	return true;
}

static bool
eval_case(BatchExpr *step, const Batch *batch, const Selection *selection)
{
	Selection open = *selection;
	Selection taken;

	column_fill(step->result, batch->nrows, 0, true);
	for (int when = 0; when + 1 < list_length(step->arguments); when += 2)
	{
		int total = open.count;
		Column condition;

		if (!eval_step(list_nth(step->arguments, when), batch, &open, &condition))
			return false;
		taken.count = open.count = 0;
		for (int i = 0; i < total; i++)
		{
			RowIndex row = open.rows[i];
			bool holds = (condition.values[row] != 0) & !condition.nulls[row];

			taken.rows[taken.count] = open.rows[open.count] = row;
			taken.count += holds;
			open.count += !holds;
		}
		if (!copy_branch(list_nth(step->arguments, when + 1), batch, &taken, step->result))
			return false;
	}
	return copy_branch(llast(step->arguments), batch, &open, step->result);
}

static bool
eval_coalesce(BatchExpr *step, const Batch *batch, const Selection *selection)
{
	Selection open = *selection;
	ListCell *cell;

	column_fill(step->result, batch->nrows, 0, true);
	foreach(cell, step->arguments)
	{
		int total = open.count;

		if (!copy_branch(lfirst(cell), batch, &open, step->result))
			return false;
		open.count = 0;
		for (int i = 0; i < total; i++)
		{
			open.rows[open.count] = open.rows[i];
			open.count += step->result.nulls[open.rows[i]];
		}
	}
	return true;
}

/* Returns false if a kernel gave up. */
static bool
eval_step(BatchExpr *step, const Batch *batch, const Selection *selection, Column *result)
{
	*result = step->kind == STEP_COLUMN ? batch->columns[step->column] : step->result;
	switch (step->kind)
	{
		case STEP_NULL_TEST:
		case STEP_KERNEL:
		case STEP_NOT:
			return eval_unary_or_binary(step, batch, selection);
		case STEP_AND:
		case STEP_OR:
			return eval_connective(step, batch, selection);
		case STEP_CASE:
			return eval_case(step, batch, selection);
		case STEP_COALESCE:
			return eval_coalesce(step, batch, selection);
		case STEP_CORE:
			return core_expr_eval(step->core, batch, selection, step->result);
		default:
			return true;
	}
}

Column
batch_expr_eval(BatchExpr *expr, const Batch *batch, const Selection *selection)
{
	Column result;

	if (!eval_step(expr, batch, selection, &result) && expr->kind != STEP_CORE)
		core_expr_eval(expr->core, batch, selection, result);
	return result;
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
