/*
 * join_output.c
 *	  Makes a join's scan tuples from pairs of rows, or from the rows of one side.
 */
#include "postgres.h"

#include "join/matcher.h"

static int
count_input_columns(const JoinOutput *output)
{
	return output->inputs[BUILD]->first_column + output->inputs[BUILD]->ncolumns;
}

JoinOutput *
join_output_create(PlanState *node, const JoinPlan *plan, JoinInput *const *inputs,
				   const Bitmapset *parent_columns)
{
	JoinOutput *output = palloc0(sizeof(JoinOutput));
	TupleDesc scan_type = ((ScanState *) node)->ss_ScanTupleSlot->tts_tupleDescriptor;
	Evaluator *evaluator;

	output->inputs = inputs;
	output->values = arena_create();
	evaluator = evaluator_create(node, scan_type, 1, output->values);
	output->conditions = batch_exprs_compile(evaluator, plan->conditions);
	output->filters = batch_exprs_compile(evaluator, plan->filters);
	output->computed = batch_exprs_compile(evaluator, plan->computed);

	output->condition_columns = referenced_columns((Node *) plan->conditions);
	output->output_columns = bms_add_members(
		referenced_columns((Node *) list_make2(plan->filters, plan->computed)), parent_columns);
	for (int computed = count_input_columns(output); computed < scan_type->natts; computed++)
	{
		output->output_columns = bms_del_member(output->output_columns, computed);
		output->computes_references |= !TupleDescAttr(scan_type, computed)->attbyval;
	}

	output->batch = batch_create_view(scan_type->natts);
	return output;
}

Bitmapset *
join_output_start(JoinOutput *output)
{
	int first_build = output->inputs[BUILD]->first_column;
	Bitmapset *read = bms_union(output->condition_columns, output->output_columns);
	Bitmapset *build_columns = NULL;

	if (output->own == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(output));

		output->own = batch_create_view(output->batch->ncolumns);
		for (int c = -1; (c = bms_next_member(read, c)) >= 0;)
			output->own->columns[c] = column_create();
		MemoryContextSwitchTo(caller);
	}
	for (int c = first_build - 1; (c = bms_next_member(read, c)) >= 0;)
		build_columns = bms_add_member(build_columns, c - first_build);
	return build_columns;
}

/* If each probe row is in one pair, as is usual after a key filter, its columns are not copied. */
static void
gather_pairs(JoinOutput *output, const Bitmapset *columns, const JoinTable *table,
			 const Pairs *pairs)
{
	const JoinInput *probe = output->inputs[PROBE];
	int first_build = output->inputs[BUILD]->first_column;
	bool borrows = pairs->count == probe->all.count &&
				   memcmp(pairs->probe, probe->all.rows, pairs->count * sizeof(RowIndex)) == 0;
	int c = -1;

	while ((c = bms_next_member(columns, c)) >= 0)
	{
		Column column = output->own->columns[c];

		if (c >= first_build)
			join_table_gather(table, c - first_build, pairs->build, pairs->count,
							  pairs->has_null_row, column);
		else if (borrows)
			column = probe->rows->columns[c];
		else
			column_gather(column, probe->rows->columns[c], pairs->probe, pairs->count);
		output->batch->columns[c] = column;
	}
	output->batch->nrows = pairs->count;
}

void
join_output_check(JoinOutput *output, const JoinTable *table, Pairs *pairs)
{
	Selection passed;

	if (output->conditions == NIL)
		return;
	gather_pairs(output, output->condition_columns, table, pairs);
	select_all(&passed, pairs->count);
	batch_filter(output->conditions, output->batch, &passed);
	if (passed.count == pairs->count)
		return;

	for (int i = 0; i < passed.count; i++)
	{
		pairs->probe[i] = pairs->probe[passed.rows[i]];
		pairs->build[i] = pairs->build[passed.rows[i]];
	}
	pairs->count = passed.count;
}

static void
filter_and_compute(JoinOutput *output)
{
	Batch *batch = output->batch;
	Selection passed;
	int c = -1;

	if (output->filters == NIL && output->computed == NIL)
		return;

	select_all(&passed, batch->nrows);
	batch_filter(output->filters, batch, &passed);
	while (passed.count < batch->nrows && (c = bms_next_member(output->output_columns, c)) >= 0)
	{
		column_gather(output->own->columns[c], batch->columns[c], passed.rows, passed.count);
		batch->columns[c] = output->own->columns[c];
	}
	batch->nrows = passed.count;

	select_all(&passed, batch->nrows);
	foreach_ptr(BatchExpr, expr, output->computed)
		batch->columns[count_input_columns(output) + foreach_current_index(expr)] =
			batch_expr_eval(expr, batch, &passed);
}

void
join_output_pairs(JoinOutput *output, const JoinTable *table, const Pairs *pairs)
{
	gather_pairs(output, output->output_columns, table, pairs);
	filter_and_compute(output);
}

void
join_output_alone(JoinOutput *output, Side side, const RowIndex *rows, int count)
{
	const JoinInput *input = output->inputs[side];
	int c = -1;

	while ((c = bms_next_member(output->output_columns, c)) >= 0)
	{
		int column = c - input->first_column;

		output->batch->columns[c] = output->own->columns[c];
		if (column >= 0 && column < input->ncolumns)
			column_gather(output->batch->columns[c], input->rows->columns[column], rows, count);
		else
			column_fill(output->batch->columns[c], count, 0, true);
	}
	output->batch->nrows = count;
	filter_and_compute(output);
}
