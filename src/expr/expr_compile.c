/*
 * expr_compile.c
 *	  Turns expressions into steps.
 *
 * A function with a kernel becomes a step, and so do the boolean and conditional operators.  Core
 * evaluates the rest, and takes any such steps below it as its inputs, so a function without a
 * kernel slows neither its arguments nor its callers.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "batch/keys.h"
#include "expr/call_effects.h"
#include "expr/expr_step.h"

/* Core takes what lies deeper, since each level of steps needs some kilobytes. */
#define MAX_DEPTH 64

/* How many of the latest subexpressions are searched for an equal one. */
#define MAX_SHAREABLE 64

/* The longest list, for an operator other than equality, that becomes a step for each element. */
#define MAX_SPELLED_OUT 8

#define HARMFUL_EFFECTS (EFFECTS_MAY_FAIL | EFFECT_OVERSIZE)

typedef struct Shareable
{
	Expr *expr;
	Step *step;
} Shareable;

typedef struct Compiler
{
	Evaluator *evaluator;
	BatchExpr *result;
	List *shareable; /* Shareable, the latest first */
	int depth;
	bool runs_subplan; /* somewhere in the present output */
} Compiler;

static Step *compile(Compiler *compiler, Expr *expr);

Expr *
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

static bool
varies_by_row(Node *node, void *unused)
{
	return node != NULL && (IsA(node, Var) || IsA(node, SubPlan) ||
							expression_tree_walker(node, varies_by_row, NULL));
}

/* Whether it computes a by-reference value for each row, and so might fill the scratch arena. */
static bool
computes_references(Node *node, void *unused)
{
	if (!varies_by_row(node, NULL))
		return false;
	if (!IsA(node, List) && !IsA(node, CaseWhen) && as_column(node) == NULL &&
		!get_typbyval(exprType(node)))
		return true;
	return expression_tree_walker(node, computes_references, NULL);
}

static Step *
make_step(StepKind kind, Oid type, List *arguments)
{
	Step *step = palloc0(sizeof(Step));

	step->kind = kind;
	step->type = column_type(type);
	step->arguments = arguments;
	step->may_be_packed = type == NUMERICOID && (kind == STEP_KERNEL || kind == STEP_PACK);
	foreach_ptr(Step, argument, kind == STEP_CASE || kind == STEP_COALESCE ? arguments : NIL)
		step->may_be_packed |= argument->may_be_packed;
	return step;
}

static List *
compile_list(Compiler *compiler, List *exprs)
{
	List *steps = NIL;

	foreach_ptr(Expr, expr, exprs)
		steps = lappend(steps, compile(compiler, expr));
	return steps;
}

static Step *
compile_column(Compiler *compiler, AttrNumber attno, Oid type)
{
	Step *step = make_step(STEP_COLUMN, type, NIL);

	step->column = attno - compiler->evaluator->first_attno;
	return step;
}

static Step *
compile_invariant(Compiler *compiler, Expr *expr)
{
	Step *step = make_step(STEP_CONSTANT, exprType((Node *) expr), NIL);
	Const *constant = IsA(expr, Const) ? (Const *) expr : NULL;

	if (constant && (constant->constisnull || step->type.length != -1 ||
					 !VARATT_IS_EXTERNAL(DatumGetPointer(constant->constvalue))))
	{
		step->value = (NullableDatum){constant->constvalue, constant->constisnull};
		if (step->type.by_value)
			step->value.value = sign_extend(step->value.value, step->type.length);
		return step;
	}

	step->kind = STEP_INVARIANT;
	step->value.isnull = true;
	step->reads_parameter = !bms_is_empty(exec_param_ids(expr));
	step->core = core_expr_over_columns(compiler->evaluator, expr);
	compiler->result->invariants = lappend(compiler->result->invariants, step);
	return step;
}

/* Leaves the whole expression to core. */
static Step *
compile_opaque(Compiler *compiler, Expr *expr)
{
	TupleDesc row_type = compiler->evaluator->econtext->ecxt_scantuple->tts_tupleDescriptor;
	Bitmapset *columns = referenced_columns((Node *) expr);
	List *inputs = NIL;
	Step *step;

	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		inputs = lappend(inputs, compile_column(compiler, (AttrNumber) (column + 1),
												TupleDescAttr(row_type, column)->atttypid));
	step = make_step(STEP_CORE, exprType((Node *) expr), inputs);
	step->core = core_expr_over_columns(compiler->evaluator, expr);
	compiler->result->is_harmless = false;
	return step;
}

static const Kernel *
kernel_of(Expr *expr)
{
	switch (nodeTag(expr))
	{
		case T_OpExpr:
		case T_NullIfExpr:
			return find_kernel(((OpExpr *) expr)->opfuncid, ((OpExpr *) expr)->inputcollid);
		case T_FuncExpr:
			return find_kernel(((FuncExpr *) expr)->funcid, ((FuncExpr *) expr)->inputcollid);
		case T_CoerceViaIO:
			if (exprType((Node *) ((CoerceViaIO *) expr)->arg) != TEXTOID)
				return NULL;
			return find_input_kernel(((CoerceViaIO *) expr)->resulttype);
		default:
			return NULL;
	}
}

static List *
call_arguments(Expr *call)
{
	if (IsA(call, CoerceViaIO))
		return list_make1(((CoerceViaIO *) call)->arg);
	return IsA(call, FuncExpr) ? ((FuncExpr *) call)->args : ((OpExpr *) call)->args;
}

static bool
fails_only_in_kernels(Expr *expr, int depth)
{
	expr = without_relabeling(expr);
	if (!may_fail((Node *) expr))
		return true;
	if (depth > MAX_DEPTH || !varies_by_row((Node *) expr, NULL) ||
		!(IsA(expr, CoalesceExpr) || kernel_of(expr)))
		return false;
	foreach_ptr(Expr, argument,
				IsA(expr, CoalesceExpr) ? ((CoalesceExpr *) expr)->args : call_arguments(expr))
	{
		if (!fails_only_in_kernels(argument, depth + 1))
			return false;
	}
	return true;
}

bool
can_eval_safely(Expr *expr)
{
	return !contain_subplans((Node *) expr) && fails_only_in_kernels(expr, 0);
}

static Step *
packed_step(Step *numeric)
{
	if (numeric->packed == NULL && numeric->kind != STEP_KERNEL)
		numeric->packed = make_step(STEP_PACK, NUMERICOID, list_make1(numeric));
	return numeric->packed ? numeric->packed : numeric;
}

/* For a call that has a kernel, and whose arguments are already compiled. */
static Step *
kernel_step(Compiler *compiler, Expr *call, List *arguments)
{
	Step *step = make_step(STEP_KERNEL, exprType((Node *) call), arguments);
	List *exprs = call_arguments(call);
	ListCell *cell;

	step->kernel = kernel_of(call);
	step->call = call;
	if (!IsA(call, CoerceViaIO))
		check_execute_permission(OBJECT_FUNCTION, step->kernel->function);

	/* A kernel's function is core's own, and could reveal a value only by failing. */
	if (call_effects((Node *) call) & HARMFUL_EFFECTS)
		compiler->result->is_harmless = false;

	foreach(cell, arguments)
	{
		if (exprType(list_nth(exprs, foreach_current_index(cell))) == NUMERICOID)
			lfirst(cell) = packed_step(lfirst(cell));
	}
	return step;
}

static Expr *
make_test(Oid function, Oid collation, List *arguments)
{
	return (Expr *) makeFuncExpr(function, BOOLOID, arguments, InvalidOid, collation,
								 COERCE_EXPLICIT_CALL);
}

/* A comparison with each element of a short constant array. */
static Step *
spell_out_list(Compiler *compiler, ScalarArrayOpExpr *test)
{
	Const *list = lsecond(test->args);
	List *comparisons = NIL;
	ArrayIterator iterator;
	ArrayType *array;
	ColumnType type;
	NullableDatum value;
	Step *scalar;
	int count;

	if (!IsA(list, Const) || list->constisnull || !find_kernel(test->opfuncid, test->inputcollid))
		return NULL;
	array = DatumGetArrayTypeP(list->constvalue);
	count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	if (count == 0 || count > MAX_SPELLED_OUT)
		return NULL;

	scalar = compile(compiler, linitial(test->args));
	type = column_type(ARR_ELEMTYPE(array));
	iterator = array_create_iterator(array, 0, NULL);
	while (array_iterate(iterator, &value.value, &value.isnull))
	{
		Const *element = makeConst(ARR_ELEMTYPE(array), -1, InvalidOid, type.length, value.value,
								   value.isnull, type.by_value);
		Expr *call =
			make_test(test->opfuncid, test->inputcollid, list_make2(linitial(test->args), element));

		comparisons =
			lappend(comparisons,
					kernel_step(compiler, call,
								list_make2(scalar, compile_invariant(compiler, (Expr *) element))));
	}
	return make_step(test->useOr ? STEP_OR : STEP_AND, BOOLOID, comparisons);
}

static Step *
compile_list_test(Compiler *compiler, ScalarArrayOpExpr *test)
{
	InList *list = varies_by_row(lsecond(test->args), NULL) ? NULL : in_list_create(test);
	Step *step;

	if (list == NULL)
		return spell_out_list(compiler, test);
	step = make_step(STEP_IN_LIST, BOOLOID, compile_list(compiler, test->args));
	step->list = list;
	return step;
}

/* Whether a condition of CASE x WHEN y is a kernel's comparison of x itself with y. */
static bool
compares_subject(Expr *condition)
{
	return IsA(condition, OpExpr) && kernel_of(condition) &&
		   IsA(without_relabeling(linitial(call_arguments(condition))), CaseTestExpr);
}

static Step *
compile_case(Compiler *compiler, CaseExpr *expr)
{
	List *arguments = NIL;
	Step *subject;

	foreach_node(CaseWhen, when, expr->args)
	{
		if (expr->arg && !compares_subject(when->expr))
			return NULL;
	}

	subject = expr->arg ? compile(compiler, expr->arg) : NULL;
	foreach_node(CaseWhen, when, expr->args)
	{
		Step *condition =
			compile(compiler, subject ? lsecond(call_arguments(when->expr)) : when->expr);

		if (subject)
			condition = kernel_step(compiler, when->expr, list_make2(subject, condition));
		arguments = lappend(lappend(arguments, condition), compile(compiler, when->result));
	}
	return make_step(STEP_CASE, expr->casetype,
					 lappend(arguments, compile(compiler, expr->defresult)));
}

/* As CASE WHEN a = b THEN NULL ELSE a END. */
static Step *
compile_nullif(Compiler *compiler, NullIfExpr *expr)
{
	List *arguments = compile_list(compiler, expr->args);
	Step *first = linitial(arguments);
	Step *equal =
		kernel_step(compiler, make_test(expr->opfuncid, expr->inputcollid, expr->args), arguments);
	Step *null =
		compile_invariant(compiler, (Expr *) makeNullConst(expr->opresulttype, -1, InvalidOid));

	return make_step(STEP_CASE, expr->opresulttype, list_make3(equal, null, first));
}

static Step *
compile_null_test(Compiler *compiler, NullTest *test)
{
	Step *step = make_step(STEP_IS_NULL, BOOLOID, list_make1(compile(compiler, test->arg)));

	return test->nulltesttype == IS_NULL ? step : make_step(STEP_NOT, BOOLOID, list_make1(step));
}

/* Whether core always evaluates all of a node's arguments, so that steps may compute them first. */
static bool
evaluates_all_arguments(Expr *expr)
{
	switch (nodeTag(expr))
	{
		case T_ArrayExpr:
		case T_BooleanTest:
		case T_CoerceViaIO:
		case T_DistinctExpr:
		case T_FuncExpr:
		case T_MinMaxExpr:
		case T_NullIfExpr:
		case T_OpExpr:
		case T_RelabelType:
		case T_ScalarArrayOpExpr:
			return true;
		default:
			return false;
	}
}

/* A part of an expression that core evaluates, with the steps below it as its inputs. */
typedef struct Region
{
	Compiler *compiler;
	List *inputs; /* Var */
	List *steps;
} Region;

static Node *cut_region(Node *node, Region *region);

static Node *
take_into_region(Node *node, Region *region)
{
	if (call_effects(node) & (HARMFUL_EFFECTS | EFFECT_LEAK))
		region->compiler->result->is_harmless = false;
	return expression_tree_mutator(node, cut_region, region);
}

static Node *
cut_region(Node *node, Region *region)
{
	Step *step;

	if (node == NULL || IsA(node, Const))
		return node;
	if (IsA(node, List))
		return expression_tree_mutator(node, cut_region, region);
	if (evaluates_all_arguments((Expr *) node) && !IsA(node, ScalarArrayOpExpr) &&
		!kernel_of((Expr *) node) && varies_by_row(node, NULL))
		return take_into_region(node, region);

	step = compile(region->compiler, (Expr *) node);
	foreach_ptr(Step, input, region->steps)
	{
		if (input == step)
			return list_nth(region->inputs, foreach_current_index(input));
	}
	region->steps = lappend(region->steps, step);
	return (Node *) core_input(&region->inputs, node);
}

static Step *
compile_region(Compiler *compiler, Expr *expr)
{
	Region region = {compiler};
	Expr *top = (Expr *) take_into_region((Node *) expr, &region);
	Step *step = make_step(STEP_CORE, exprType((Node *) expr), region.steps);

	step->core = core_expr_over_inputs(compiler->evaluator, top, region.inputs);
	return step;
}

/* Returns NULL if the node needs core. */
static Step *
compile_operator(Compiler *compiler, Expr *expr)
{
	static const StepKind boolean_steps[] = {
		[AND_EXPR] = STEP_AND, [OR_EXPR] = STEP_OR, [NOT_EXPR] = STEP_NOT};

	switch (nodeTag(expr))
	{
		case T_BoolExpr:
			return make_step(boolean_steps[((BoolExpr *) expr)->boolop], BOOLOID,
							 compile_list(compiler, ((BoolExpr *) expr)->args));
		case T_CaseExpr:
			return compile_case(compiler, (CaseExpr *) expr);
		case T_CoalesceExpr:
			return make_step(STEP_COALESCE, ((CoalesceExpr *) expr)->coalescetype,
							 compile_list(compiler, ((CoalesceExpr *) expr)->args));
		case T_NullIfExpr:
			return kernel_of(expr) ? compile_nullif(compiler, (NullIfExpr *) expr) : NULL;
		case T_NullTest:
			return ((NullTest *) expr)->argisrow ? NULL :
												   compile_null_test(compiler, (NullTest *) expr);
		case T_ScalarArrayOpExpr:
			return compile_list_test(compiler, (ScalarArrayOpExpr *) expr);
		default:
			if (kernel_of(expr) == NULL)
				return NULL;
			return kernel_step(compiler, expr, compile_list(compiler, call_arguments(expr)));
	}
}

static Step *
compile_new(Compiler *compiler, Expr *expr)
{
	Step *step;

	if (IsA(expr, Var))
		return compile_column(compiler, ((Var *) expr)->varattno, ((Var *) expr)->vartype);
	if (!varies_by_row((Node *) expr, NULL))
		return compile_invariant(compiler, expr);

	/* Rows are evaluated again if they fill the scratch arena, but a SubPlan must run only once. */
	if (compiler->depth > MAX_DEPTH ||
		(compiler->runs_subplan && !IsA(expr, BoolExpr) &&
		 (contain_subplans((Node *) expr) || computes_references((Node *) expr, NULL))))
		return compile_opaque(compiler, expr);

	compiler->depth++;
	step = compile_operator(compiler, expr);
	if (step == NULL)
		step = evaluates_all_arguments(expr) ? compile_region(compiler, expr) :
											   compile_opaque(compiler, expr);
	compiler->depth--;
	return step;
}

static Step *
compile(Compiler *compiler, Expr *expr)
{
	Shareable *found = NULL;
	ListCell *cell;

	expr = without_relabeling(expr);
	if (IsA(expr, Const) || (compiler->runs_subplan && contain_subplans((Node *) expr)))
		return compile_new(compiler, expr);

	foreach(cell, compiler->shareable)
	{
		if (equal(((Shareable *) lfirst(cell))->expr, expr))
		{
			found = lfirst(cell);
			compiler->shareable = foreach_delete_current(compiler->shareable, cell);
			break;
		}
	}
	if (found == NULL)
	{
		found = palloc_copy((Shareable){expr, compile_new(compiler, expr)});
	}
	compiler->shareable = list_truncate(lcons(found, compiler->shareable), MAX_SHAREABLE);
	return found->step;
}

static bool
needs_column(const Step *step)
{
	if (step->kind == STEP_PACK)
		return step_argument(step, 0)->kind == STEP_COLUMN || needs_column(step_argument(step, 0));
	return step->kind != STEP_COLUMN && step->kind != STEP_CONSTANT && step->kind != STEP_INVARIANT;
}

/* Gives a column to each step that is used twice, so that it can keep its result. */
static void
count_use(Step *step)
{
	if (++step->uses == 1)
	{
		foreach_ptr(Step, argument, step->arguments)
			count_use(argument);
	}
	else if (step->result.values == NULL && needs_column(step))
		step->result = column_create();
}

static void
connect_output(Output *output)
{
	if (output->as_decimals && output->step->packed)
		output->step = output->step->packed;
	count_use(output->step);
	if (output->step->kind == STEP_COLUMN)
		return;
	if (output->step->type.by_value && needs_column(output->step))
		count_use(output->step);
	else
		output->copy = column_create();
}

BatchExpr *
batch_expr_compile_all(Evaluator *evaluator, List *exprs, const Bitmapset *as_decimals)
{
	BatchExpr *result = palloc0(sizeof(BatchExpr));
	Compiler compiler = {evaluator, result};

	result->evaluator = evaluator;
	result->outputs = palloc0(list_length(exprs) * sizeof(Output));
	result->is_harmless = true;
	result->chunk_rows = BATCH_ROWS;
	foreach_ptr(Node, expr, exprs)
	{
		Output *output = &result->outputs[result->noutputs++];

		compiler.runs_subplan = contain_subplans(expr);
		output->step = compile(&compiler, (Expr *) expr);
		output->as_decimals = bms_is_member(foreach_current_index(expr), as_decimals);
	}
	for (int i = 0; i < result->noutputs; i++)
		connect_output(&result->outputs[i]);
	return result;
}

BatchExpr *
batch_expr_compile(Evaluator *evaluator, Expr *expr)
{
	return batch_expr_compile_all(evaluator, list_make1(expr), NULL);
}

List *
batch_exprs_compile(Evaluator *evaluator, List *exprs)
{
	List *compiled = NIL;

	foreach_ptr(Expr, expr, exprs)
		compiled = lappend(compiled, batch_expr_compile(evaluator, expr));
	return compiled;
}
