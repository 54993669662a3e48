/*
 * steps.c
 *	  Runs each step of an expression over exactly the rows for which core would evaluate it.
 */
#include "postgres.h"

#include "access/detoast.h"

#include "batch/decimal.h"
#include "expr/expr_step.h"

/* Core reads text by the character, where a kernel reads it by the word. */
#define CORE_READING_FACTOR 4

#define SAMPLED_ROWS 8

#define BYTE_COST 0.25

/* In plain bytes that could be read for the same cost. */
#define TOASTED_BYTE_WEIGHT 4
#define TOAST_FETCH_WEIGHT 8192

/* Of any input in this process.  An invariant is computed again after each. */
static uint64 rescans;

void
batch_exprs_expire(void)
{
	rescans++;
}

static inline uint64
weight_of(Datum value)
{
	Bytes bytes;

	if (decimal_is_packed(value))
		return 0;
	if (likely(read_bytes(value, &bytes)))
		return bytes.length;
	return (uint64) toast_raw_datum_size(value) * TOASTED_BYTE_WEIGHT +
		   (VARATT_IS_EXTERNAL(DatumGetPointer(value)) ? TOAST_FETCH_WEIGHT : 0);
}

double
reading_cost(Column values, const Selection *rows, bool sample)
{
	int stride = sample ? rows->count / SAMPLED_ROWS + 1 : 1;
	uint64 weight = 0;
	int weighed = 0;

	for (int i = 0; i < rows->count; i += stride, weighed++)
	{
		if (!values.nulls[rows->rows[i]])
			weight += weight_of(values.values[rows->rows[i]]);
	}
	return BYTE_COST * (double) weight * rows->count / Max(weighed, 1);
}

/* It is the caller's until ntemporaries is set back. */
static Column
take_temporary(Pass *pass)
{
	Evaluator *evaluator = pass->expr->evaluator;

	if (pass->ntemporaries == list_length(evaluator->temporaries))
	{
		MemoryContext caller = MemoryContextSwitchTo(evaluator->memory);
		Column column = column_create();

		evaluator->temporaries = lappend(evaluator->temporaries, palloc_copy(column));
		MemoryContextSwitchTo(caller);
	}
	return *(Column *) list_nth(evaluator->temporaries, pass->ntemporaries++);
}

static void
copy_selection(Selection *to, const Selection *from)
{
	to->count = from->count;
	memcpy(to->rows, from->rows, from->count * sizeof(RowIndex));
}

/* Counts work before it is done, and returns whether it may be. */
static bool
charge(Pass *pass, double work)
{
	pass->expr->work += work;
	return pass->expr->work <= pass->expr->work_limit;
}

static double
argument_cost(const Pass *pass, const Step *step, int position, const Operand *arguments,
			  const Selection *rows)
{
	Column values = arguments[position].column;

	if (step_argument(step, position)->type.length != -1)
		return 0;
	if (operand_is_uniform(arguments[position]))
		return values.nulls[0] ? 0 : BYTE_COST * (double) weight_of(values.values[0]) * rows->count;
	return reading_cost(values, rows, pass->expr->work_limit == NO_WORK_LIMIT);
}

static double
arguments_cost(const Pass *pass, const Step *step, const Operand *arguments, const Selection *rows)
{
	double cost = 0;

	for (int i = 0; i < list_length(step->arguments); i++)
		cost += argument_cost(pass, step, i, arguments, rows);
	return cost;
}

static bool
run_core(Pass *pass, Step *step, const Operand *inputs, const Selection *rows, Column result)
{
	double reading = CORE_READING_FACTOR * arguments_cost(pass, step, inputs, rows);

	return charge(pass, CORE_COST * rows->count + reading) &&
		   core_expr_eval(step->core, inputs, rows, result, pass->may_stop);
}

static bool
eval_arguments(Pass *pass, Step *step, const Scope *scope, Operand *arguments)
{
	for (int i = 0; i < list_length(step->arguments); i++)
	{
		if (!eval_step(pass, step_argument(step, i), scope, &arguments[i]))
			return false;
	}
	return true;
}

/* Sets the result's nulls as a strict function has them, and leaves the call the other rows. */
static void
skip_nulls(KernelCall *call, int narguments, int nrows, Selection *remaining)
{
	const Selection *rows = call->rows;
	Operand a = call->arguments[0];
	Operand b = call->arguments[1];
	Operand c = call->arguments[2];
	bool *nulls = call->result.nulls;
	bool may_be_null = false;
	int count = 0;

	for (int i = 0; i < narguments && !may_be_null; i++)
		may_be_null = memchr(call->arguments[i].column.nulls, true,
							 operand_is_uniform(call->arguments[i]) ? 1 : nrows) != NULL;
	call->dense = !may_be_null && rows->count == nrows;
	if (call->dense)
		memset(nulls, false, nrows);
	for (int i = 0, total = may_be_null || call->dense ? 0 : rows->count; i < total; i++)
		nulls[rows->rows[i]] = false;
	if (!may_be_null)
		return;

	foreach_selected(row, rows)
	{
		bool isnull =
			(int) operand_is_null(a, row) | operand_is_null(b, row) | operand_is_null(c, row);

		nulls[row] = isnull;
		remaining->rows[count] = row;
		count += !isnull;
	}
	remaining->count = count;
	call->rows = remaining;
}

/* Apart from eval_kernel(), so that its selections are not on the stack of each level. */
static pg_noinline bool
run_kernel(Pass *pass, Step *step, const KernelCall *prepared)
{
	KernelCall call = *prepared;
	Evaluator *evaluator = pass->expr->evaluator;
	Selection remaining;
	Selection declined;

	skip_nulls(&call, list_length(step->arguments), pass->batch->nrows, &remaining);
	declined.count = 0;
	call.declined = &declined;
	if (call.rows->count == 0)
		return true;
	if (step->kernel->prepare && !step->kernel->prepare(&call))
		copy_selection(&declined, call.rows);
	else
		step->kernel->run(&call);
	if (declined.count == 0)
		return true;

	if (evaluator->undecided)
	{
		foreach_selected(row, &declined)
			evaluator->undecided[row] = call.result.nulls[row] = true;
		return true;
	}

	if (step->core == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(evaluator->memory);

		step->core = core_expr_over_arguments(evaluator, step->call);
		MemoryContextSwitchTo(caller);
	}
	return run_core(pass, step, call.arguments, &declined, call.result);
}

static bool
eval_kernel(Pass *pass, Step *step, const Scope *scope, Column result)
{
	KernelCall call = {.rows = scope->rows,
					   .result = result,
					   .result_length = step->type.length,
					   .variant = step->kernel->variant,
					   .arena = pass->expr->evaluator->scratch,
					   .cache = &step->kernel_cache,
					   .cache_memory = pass->expr->evaluator->memory};

	if (!eval_arguments(pass, step, scope, call.arguments) ||
		!charge(pass, arguments_cost(pass, step, call.arguments, scope->rows)))
		return false;
	for (int i = list_length(step->arguments); i < MAX_KERNEL_ARGUMENTS; i++)
		call.arguments[i] = call.arguments[0];
	return run_kernel(pass, step, &call);
}

static bool
eval_core(Pass *pass, Step *step, const Scope *scope, Column result)
{
	Operand *inputs = arena_alloc(pass->expr->evaluator->scratch,
								  list_length(step->arguments) * sizeof(Operand), MAXIMUM_ALIGNOF);

	return eval_arguments(pass, step, scope, inputs) &&
		   run_core(pass, step, inputs, scope->rows, result);
}

static bool
eval_in_list(Pass *pass, Step *step, const Scope *scope, Column result)
{
	Operand arguments[2] = {0};
	Column values;

	if (!eval_arguments(pass, step, scope, arguments))
		return false;
	in_list_load(step->list, step_argument(step, 1)->value, step_argument(step, 1)->version);
	if (!charge(pass, in_list_cost(step->list, scope->count) +
						  argument_cost(pass, step, 0, arguments, scope->rows)))
		return false;

	values = arguments[0].column;
	if (step_argument(step, 0)->may_be_packed)
	{
		values = take_temporary(pass);
		copy_rows(values, arguments[0], scope->rows);
		decimals_to_numerics(values, scope->rows, pass->expr->evaluator->scratch);
	}
	in_list_test(step->list, values, scope->rows, result);
	return true;
}

static bool
eval_unary(Pass *pass, Step *step, const Scope *scope, Column result)
{
	const Selection *rows = scope->rows;
	Operand argument;

	if (!eval_step(pass, step_argument(step, 0), scope, &argument))
		return false;
	if (step->kind == STEP_PACK)
	{
		decimals_pack(result, argument.column, rows);
		return true;
	}
	foreach_selected(row, rows)
	{
		bool isnull = operand_is_null(argument, row);

		result.values[row] = step->kind == STEP_NOT ? operand_value(argument, row) == 0 : isnull;
		result.nulls[row] = step->kind == STEP_NOT && isnull;
	}
	return true;
}

/* As in core, a row meets no argument after the one that decides it. */
static pg_noinline bool
eval_connective(Pass *pass, Step *step, const Scope *enclosing, Column result)
{
	bool deciding = step->kind == STEP_OR;
	int ntemporaries = pass->ntemporaries;
	Selection open;
	Scope scope;

	copy_selection(&open, enclosing->rows);
	scope = enter_scope(pass, &open, enclosing);
	for (int position = 0; position < list_length(step->arguments) && open.count > 0; position++)
	{
		Operand argument;
		int count = 0;

		if (!eval_step(pass, step_argument(step, position), &scope, &argument))
			return false;
		for (int i = 0; i < scope.count; i++)
		{
			RowIndex row = open.rows[i];
			bool isnull = operand_is_null(argument, row);
			bool decides = ((operand_value(argument, row) != 0) == deciding) & !isnull;

			result.values[row] = decides == deciding;
			result.nulls[row] = ((result.nulls[row] & (position > 0)) | isnull) & !decides;
			open.rows[count] = row;
			count += !decides;
		}
		scope.count = open.count = count;
		pass->ntemporaries = ntemporaries;
	}
	return true;
}

static bool
eval_branch(Pass *pass, Step *branch, const Scope *scope, Column result)
{
	int ntemporaries = pass->ntemporaries;
	Operand values;

	if (scope->count == 0)
		return true;
	if (!eval_step(pass, branch, scope, &values))
		return false;
	copy_rows(result, values, scope->rows);
	pass->ntemporaries = ntemporaries;
	return true;
}

/* An argument of COALESCE is both a condition, that it is not NULL, and that condition's result. */
static pg_noinline bool
eval_case(Pass *pass, Step *step, const Scope *enclosing, Column result)
{
	bool coalesces = step->kind == STEP_COALESCE;
	int ntemporaries = pass->ntemporaries;
	Selection open;
	Selection taken;
	Scope scope;

	copy_selection(&open, enclosing->rows);
	scope = enter_scope(pass, &open, enclosing);
	for (int when = 0; when + 1 < list_length(step->arguments) && open.count > 0;
		 when += 2 - coalesces)
	{
		Operand condition;
		Scope branch;
		int ntaken = 0;

		if (!eval_step(pass, step_argument(step, when), &scope, &condition))
			return false;
		for (int i = 0; i < scope.count; i++)
		{
			RowIndex row = open.rows[i];

			taken.rows[ntaken] = open.rows[i - ntaken] = row;
			ntaken += ((int) coalesces | (operand_value(condition, row) != 0)) &
					  !operand_is_null(condition, row);
		}
		pass->ntemporaries = ntemporaries;

		taken.count = ntaken;
		branch = enter_scope(pass, &taken, &scope);
		if (coalesces)
			copy_rows(result, condition, &taken);
		else if (!eval_branch(pass, step_argument(step, when + 1), &branch, result))
			return false;
		scope.count = open.count = scope.count - ntaken;
	}
	return eval_branch(pass, llast(step->arguments), &scope, result);
}

NullableDatum *
uniform_value(Pass *pass, Step *step)
{
	NullableDatum *argument;

	switch (step->kind)
	{
		case STEP_CONSTANT:
			return &step->value;
		case STEP_INVARIANT:
			if (!step->has_value || (step->known_for != pass->call &&
									 (step->reads_parameter || step->rescans != rescans)))
			{
				step->version += core_expr_refresh(step->core, &step->value, !step->has_value);
				step->rescans = rescans;
			}
			step->has_value = true;
			step->known_for = pass->call;
			return &step->value;
		case STEP_PACK:
			argument = uniform_value(pass, step_argument(step, 0));
			if (argument == NULL)
				return NULL;
			step->value = *argument;
			if (!argument->isnull)
				step->value.value = decimal_pack(argument->value);
			return &step->value;
		default:
			return NULL;
	}
}

static bool
eval_into(Pass *pass, Step *step, const Scope *scope, Column result)
{
	switch (step->kind)
	{
		case STEP_KERNEL:
			return eval_kernel(pass, step, scope, result);
		case STEP_CORE:
			return eval_core(pass, step, scope, result);
		case STEP_IN_LIST:
			return eval_in_list(pass, step, scope, result);
		case STEP_AND:
		case STEP_OR:
			return eval_connective(pass, step, scope, result);
		case STEP_CASE:
		case STEP_COALESCE:
			return eval_case(pass, step, scope, result);
		default:
			return eval_unary(pass, step, scope, result);
	}
}

bool
eval_step(Pass *pass, Step *step, const Scope *scope, Operand *result)
{
	NullableDatum *uniform = uniform_value(pass, step);
	const Scope *widest = scope;
	int ntemporaries;

	if (uniform || step->kind == STEP_COLUMN)
	{
		*result =
			uniform ? uniform_operand(uniform) : column_operand(pass->batch->columns[step->column]);
		return true;
	}

	*result = column_operand(step->result.values ? step->result : take_temporary(pass));
	for (const Scope *outer = scope; outer && step->result.values; outer = outer->enclosing)
	{
		if (outer->id == step->known_for)
			return true;
		if (outer->count == scope->count)
			widest = outer;
	}

	ntemporaries = pass->ntemporaries;
	if (!charge(pass, STEP_COST * scope->count) || !eval_into(pass, step, scope, result->column))
		return false;
	pass->ntemporaries = ntemporaries;
	step->known_for = widest->id;
	return true;
}
