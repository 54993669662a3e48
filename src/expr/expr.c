/*
 * expr.c
 *	  Evaluates expressions over a batch.
 *
 * Each step runs over exactly the rows for which core would evaluate its expression.  By-reference
 * values on the way to a result go in a scratch arena.  If they fill it, the rows are evaluated
 * again, fewer at a time.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "batch/decimal.h"
#include "expr/expr_step.h"
#include "expr/work.h"

/* Core reads text by the character, where a kernel reads it by the word. */
#define CORE_READING_FACTOR 4

/* One evaluation of some of a batch's rows. */
typedef struct Pass
{
	BatchExpr *expr;
	const Batch *batch;
	uint64 call;	  /* the first scope of this batch */
	int ntemporaries; /* that are in use */
	bool may_stop;
} Pass;

/*
 * The rows that reach some part of an expression.  They are among those of the enclosing scope, so
 * a shared step that ran there need not run again.
 */
typedef struct Scope
{
	const Selection *rows;
	int count; /* of the rows, which a CASE brings up to date only after each branch */
	uint64 id;
	const struct Scope *enclosing;
} Scope;

/* Of any input in this process.  An invariant is computed again after each. */
static uint64 rescans;

/* These return false if the scratch arena is full, or the work would pass its limit. */
static bool eval_step(Pass *pass, Step *step, const Scope *scope, Operand *result);

Evaluator *
evaluator_create(PlanState *node, TupleDesc row_type, int first_attno, Arena *values)
{
	Evaluator *evaluator = palloc0(sizeof(Evaluator));
	TupleTableSlot *slot = ExecInitExtraTupleSlot(node->state, row_type, &TTSOpsVirtual);

	evaluator->node = node;
	evaluator->econtext = CreateExprContext(node->state);
	evaluator->econtext->ecxt_scantuple = ExecStoreAllNullTuple(slot);
	evaluator->first_attno = first_attno;
	evaluator->values = values;
	evaluator->memory = CurrentMemoryContext;
	evaluator->scratch = arena_create();
	return evaluator;
}

static Scope
enter_scope(Pass *pass, const Selection *rows, const Scope *enclosing)
{
	return (Scope){rows, rows->count, ++pass->expr->last_scope, enclosing};
}

/* It is the caller's until ntemporaries is set back. */
static Column
take_temporary(Pass *pass)
{
	Evaluator *evaluator = pass->expr->evaluator;

	if (pass->ntemporaries == list_length(evaluator->temporaries))
	{
		MemoryContext caller = MemoryContextSwitchTo(evaluator->memory);
		Column *column = palloc(sizeof(Column));

		*column = column_create();
		evaluator->temporaries = lappend(evaluator->temporaries, column);
		MemoryContextSwitchTo(caller);
	}
	return *(Column *) list_nth(evaluator->temporaries, pass->ntemporaries++);
}

static void
copy_rows(Column to, Operand from, const Selection *rows)
{
	for (int i = 0; i < rows->count; i++)
	{
		RowIndex row = rows->rows[i];

		to.values[row] = operand_value(from, row);
		to.nulls[row] = operand_is_null(from, row);
	}
}

static void
fill_rows(Column to, NullableDatum value, const Selection *rows)
{
	copy_rows(to, uniform_operand(&value), rows);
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
	if (step_argument(step, position)->type.length != -1)
		return 0;
	return reading_cost(arguments[position], rows, pass->expr->work_limit == NO_WORK_LIMIT);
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
skip_nulls(KernelCall *call, int narguments, Selection *remaining)
{
	const Selection *rows = call->rows;
	Operand a = call->arguments[0];
	Operand b = call->arguments[1];
	Operand c = call->arguments[2];
	bool *nulls = call->result.nulls;
	int count = 0;

	for (int i = 0; i < narguments && call->dense; i++)
		call->dense = memchr(call->arguments[i].column.nulls, true,
							 operand_is_uniform(call->arguments[i]) ? 1 : rows->count) == NULL;
	if (call->dense)
	{
		memset(nulls, false, rows->count);
		return;
	}

	for (int i = 0; i < rows->count; i++)
	{
		RowIndex row = rows->rows[i];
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

	skip_nulls(&call, list_length(step->arguments), &remaining);
	declined.count = 0;
	call.declined = &declined;
	if (call.rows->count > 0)
		step->kernel->run(&call);
	if (declined.count == 0)
		return true;

	if (evaluator->undecided)
	{
		for (int i = 0; i < declined.count; i++)
			evaluator->undecided[declined.rows[i]] = true;
		fill_rows(call.result, (NullableDatum){.isnull = true}, &declined);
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
					   .dense = scope->count == pass->batch->nrows,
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
	for (int i = 0; i < rows->count; i++)
	{
		RowIndex row = rows->rows[i];
		bool isnull = operand_is_null(argument, row);

		result.values[row] = step->kind == STEP_NOT ? operand_value(argument, row) == 0 : isnull;
		result.nulls[row] = step->kind == STEP_NOT && isnull;
	}
	return true;
}

static void
copy_selection(Selection *to, const Selection *from)
{
	to->count = from->count;
	memcpy(to->rows, from->rows, from->count * sizeof(RowIndex));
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

static pg_noinline bool
eval_case(Pass *pass, Step *step, const Scope *enclosing, Column result)
{
	int ntemporaries = pass->ntemporaries;
	Selection open;
	Selection taken;
	Scope scope;

	copy_selection(&open, enclosing->rows);
	scope = enter_scope(pass, &open, enclosing);
	for (int when = 0; when + 1 < list_length(step->arguments) && open.count > 0; when += 2)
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
			ntaken += (int) (operand_value(condition, row) != 0) & !operand_is_null(condition, row);
		}
		pass->ntemporaries = ntemporaries;

		taken.count = ntaken;
		branch = enter_scope(pass, &taken, &scope);
		if (!eval_branch(pass, step_argument(step, when + 1), &branch, result))
			return false;
		scope.count = open.count = scope.count - ntaken;
	}
	return eval_branch(pass, llast(step->arguments), &scope, result);
}

static pg_noinline bool
eval_coalesce(Pass *pass, Step *step, const Scope *enclosing, Column result)
{
	Selection open;
	Scope scope;

	copy_selection(&open, enclosing->rows);
	scope = enter_scope(pass, &open, enclosing);
	for (int position = 0; position < list_length(step->arguments); position++)
	{
		int count = 0;

		if (!eval_branch(pass, step_argument(step, position), &scope, result))
			return false;
		for (int i = 0; i < scope.count; i++)
		{
			open.rows[count] = open.rows[i];
			count += result.nulls[open.rows[i]];
		}
		scope.count = open.count = count;
	}
	return true;
}

/* For a step that has the same value in every row.  Returns NULL for any other. */
static NullableDatum *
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
			return eval_case(pass, step, scope, result);
		case STEP_COALESCE:
			return eval_coalesce(pass, step, scope, result);
		default:
			return eval_unary(pass, step, scope, result);
	}
}

/* The scope must have some row. */
static bool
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

static bool
outlasts_batch(const Step *step)
{
	return step->kind == STEP_CONSTANT ||
		   (step->kind == STEP_INVARIANT && core_expr_borrows_value(step->core));
}

/* Moves an output's values out of the scratch arena, and to where its owner keeps them. */
static void
keep_output(const Output *output, Operand from, const Selection *rows, Evaluator *evaluator)
{
	Arena *values = evaluator->values;
	ColumnType type = output->step->type;
	bool may_be_packed = output->step->may_be_packed;
	Column to = output->copy;

	if (operand_is_uniform(from))
	{
		NullableDatum value = {operand_value(from, 0), operand_is_null(from, 0)};

		if (!value.isnull && !outlasts_batch(output->step) &&
			!(may_be_packed && decimal_is_packed(value.value)))
			value.value = arena_copy(values, value.value, type);
		fill_rows(to, value, rows);
		return;
	}

	for (int i = 0; i < rows->count; i++)
	{
		RowIndex row = rows->rows[i];
		Datum value = from.column.values[row];

		to.nulls[row] = from.column.nulls[row];
		if (from.column.nulls[row])
			to.values[row] = 0;
		else if (may_be_packed && decimal_is_packed(value))
			to.values[row] = output->as_decimals ? value : decimal_to_numeric(value, values);
		else if (unlikely(arena_overflows(values)))
			to.nulls[row] = true;
		else
			to.values[row] = arena_take(values, evaluator->scratch, value, type);
	}
}

static bool
eval_chunk(BatchExpr *expr, const Batch *batch, const Selection *rows, uint64 call)
{
	Pass pass = {expr, batch, call, .may_stop = rows->count > 1};
	Scope scope = enter_scope(&pass, rows, NULL);

	if (expr->evaluator->scratch->used > 0)
		arena_reset(expr->evaluator->scratch);
	for (int i = 0; i < expr->noutputs; i++)
	{
		Output *output = &expr->outputs[i];
		Operand result;

		pass.ntemporaries = 0;
		if (!eval_step(&pass, output->step, &scope, &result))
			return false;
		if (output->copy.values)
			keep_output(output, result, rows, expr->evaluator);
	}
	return true;
}

/* The owner will discard the batch, so its remaining rows need only be valid. */
static bool
abandon_rows(BatchExpr *expr, const Selection *rows)
{
	bool has_references = false;

	for (int i = 0; i < expr->noutputs; i++)
		has_references |= expr->outputs[i].copy.values && !expr->outputs[i].step->type.by_value;
	if (!has_references || !arena_overflows(expr->evaluator->values))
		return false;

	for (int i = 0; i < expr->noutputs; i++)
	{
		Output *output = &expr->outputs[i];

		if (output->step->kind != STEP_COLUMN)
			fill_rows(output->copy.values ? output->copy : output->step->result,
					  (NullableDatum){.isnull = true}, rows);
	}
	return true;
}

/* Returns false if it gave up at the limit. */
static bool
eval_in_chunks(BatchExpr *expr, const Batch *batch, const Selection *selection, double work_limit)
{
	uint64 call = ++expr->last_scope;
	Selection chunk;

	expr->work = 0;
	expr->work_limit = work_limit;
	for (int done = 0; done < selection->count;)
	{
		CHECK_FOR_INTERRUPTS();
		chunk.count = Min(expr->chunk_rows, selection->count - done);
		memcpy(chunk.rows, selection->rows + done, chunk.count * sizeof(RowIndex));
		if (!abandon_rows(expr, &chunk) && !eval_chunk(expr, batch, &chunk, call))
		{
			if (expr->work > work_limit)
				return false;
			expr->chunk_rows = Max(chunk.count / 4, 1);
			continue;
		}
		done += chunk.count;
		if (expr->evaluator->scratch->used < BATCH_VALUE_BYTES / 2)
			expr->chunk_rows = Min(expr->chunk_rows * 2, BATCH_ROWS);
	}
	return true;
}

static Column
output_column(const Output *output, const Batch *batch)
{
	if (output->step->kind == STEP_COLUMN)
		return batch->columns[output->step->column];
	return output->copy.values ? output->copy : output->step->result;
}

void
batch_expr_eval_all(BatchExpr *exprs, const Batch *batch, const Selection *selection,
					Column *results)
{
	eval_in_chunks(exprs, batch, selection, NO_WORK_LIMIT);
	for (int i = 0; i < exprs->noutputs; i++)
		results[i] = output_column(&exprs->outputs[i], batch);
}

Column
batch_expr_eval(BatchExpr *expr, const Batch *batch, const Selection *selection)
{
	Column result = {0};

	Assert(expr->noutputs == 1);
	batch_expr_eval_all(expr, batch, selection, &result);
	return result;
}

Column
batch_expr_eval_safely(BatchExpr *expr, const Batch *batch, const Selection *selection,
					   bool *undecided)
{
	Column result;

	expr->evaluator->undecided = undecided;
	result = batch_expr_eval(expr, batch, selection);
	expr->evaluator->undecided = NULL;
	return result;
}

bool
batch_expr_try_select(BatchExpr *condition, const Batch *batch, Selection *selection,
					  double work_limit, double *work)
{
	bool finished = eval_in_chunks(condition, batch, selection, work_limit);

	if (finished)
		select_true(selection, selection, output_column(condition->outputs, batch));
	*work = condition->work;
	return finished;
}

void
batch_filter(List *conditions, const Batch *batch, Selection *selection)
{
	ListCell *cell;

	foreach(cell, conditions)
		select_true(selection, selection, batch_expr_eval(lfirst(cell), batch, selection));
}

bool
batch_expr_is_harmless(const BatchExpr *expr)
{
	foreach_ptr(Step, step, expr->invariants)
	{
		if (!step->has_value)
			return false;
	}
	return expr->is_harmless;
}

void
batch_expr_rescan(BatchExpr *expr)
{
	foreach_ptr(Step, step, expr->invariants)
		step->has_value = false;
}

void
batch_exprs_expire(void)
{
	rescans++;
}
