/*
 * expr.c
 *	  Evaluates expressions over a batch.
 *
 * By-reference values on the way to a result go in a scratch arena.  If they fill it, the rows are
 * evaluated again, fewer at a time.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "batch/decimal.h"
#include "expr/expr_step.h"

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

static void
fill_rows(Column to, NullableDatum value, const Selection *rows)
{
	copy_rows(to, uniform_operand(&value), rows);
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

	foreach_selected(row, rows)
	{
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

/* The commonest condition compares a column with a value, and needs no column of results. */
static bool
select_by_range(BatchExpr *condition, const Batch *batch, Selection *selection)
{
	Step *step = condition->outputs->step;
	Pass pass = {condition, batch, ++condition->last_scope};
	NullableDatum *bound;
	uint64 first;
	uint64 count;

	if (step->kind != STEP_KERNEL || selection->count == 0 ||
		!(step->kernel->flags & (KERNEL_COMPARES_WORDS | KERNEL_COMPARES_DAYS)) ||
		step_argument(step, 0)->kind != STEP_COLUMN)
		return false;
	bound = uniform_value(&pass, step_argument(step, 1));
	if (bound == NULL || bound->isnull || !kernel_range(step->kernel, bound->value, &first, &count))
		return false;
	condition->work = selection->count;
	select_in_range(selection, selection, batch->columns[step_argument(step, 0)->column], first,
					count);
	return true;
}

bool
batch_expr_try_select(BatchExpr *condition, const Batch *batch, Selection *selection,
					  double work_limit, double *work)
{
	bool finished = select_by_range(condition, batch, selection);

	if (!finished && (finished = eval_in_chunks(condition, batch, selection, work_limit)))
		select_true(selection, selection, output_column(condition->outputs, batch));
	*work = condition->work;
	return finished;
}

void
batch_filter(List *conditions, const Batch *batch, Selection *selection)
{
	double work;

	foreach_ptr(BatchExpr, condition, conditions)
		batch_expr_try_select(condition, batch, selection, NO_WORK_LIMIT, &work);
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
