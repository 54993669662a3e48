/*
 * arguments.c
 *	  The keys, arguments and filters of a node, each evaluated once for a batch of its input.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "aggregate/arguments.h"

Argument *
arguments_add(Arguments *arguments, Expr *expr, Argument *filter)
{
	Argument *argument;
	ListCell *cell;

	if (expr == NULL)
		return NULL;
	foreach(cell, arguments->all)
	{
		argument = lfirst(cell);
		if (argument->filter == filter && equal(argument->expr, expr))
			return argument;
	}

	argument = palloc0(sizeof(Argument));
	argument->expr = expr;
	argument->filter = filter;
	argument->type = column_type(exprType((Node *) expr));
	argument->compiled = batch_expr_compile(arguments->evaluator, expr);
	if (filter)
		argument->values.nulls = palloc(BATCH_ROWS * sizeof(bool));
	arguments->all = lappend(arguments->all, argument);
	return argument;
}

Argument *
arguments_add_filter(Arguments *arguments, Expr *condition)
{
	Argument *filter = arguments_add(arguments, condition, NULL);

	if (filter && filter->passed == NULL)
		filter->passed = palloc(sizeof(Selection));
	return filter;
}

Argument *
supplied_argument(Oid type)
{
	Argument *argument = palloc0(sizeof(Argument));

	argument->expr = (Expr *) makeNullConst(type, -1, InvalidOid);
	argument->type = column_type(type);
	return argument;
}

static void
evaluate_filtered(Argument *argument, const Batch *batch)
{
	const Selection *passed = argument->filter->passed;
	Column result = batch_expr_eval(argument->compiled, batch, passed);

	argument->values.values = result.values;
	memset(argument->values.nulls, true, batch->nrows);
	for (int i = 0; i < passed->count; i++)
		argument->values.nulls[passed->rows[i]] = result.nulls[passed->rows[i]];
}

void
arguments_evaluate(Arguments *arguments, const Batch *batch, const Selection *all_rows)
{
	ListCell *cell;

	foreach(cell, arguments->all)
	{
		Argument *argument = lfirst(cell);

		if (argument->filter)
			evaluate_filtered(argument, batch);
		else
			argument->values = batch_expr_eval(argument->compiled, batch, all_rows);
		if (argument->passed)
			select_true(argument->passed, all_rows, argument->values);
	}
}

int
row_position(List **row, Argument *argument)
{
	ListCell *cell;

	if (argument == NULL)
		return NO_COLUMN;
	foreach(cell, *row)
	{
		if (lfirst(cell) == argument)
			return foreach_current_index(cell);
	}
	*row = lappend(*row, argument);
	return list_length(*row) - 1;
}

/* Leaves room for that many more types. */
ColumnType *
row_types(List *row, int spare)
{
	ColumnType *types = palloc((list_length(row) + spare) * sizeof(ColumnType));
	ListCell *cell;

	foreach(cell, row)
		types[foreach_current_index(cell)] = ((Argument *) lfirst(cell))->type;
	return types;
}

void
row_columns(List *row, Column *columns)
{
	ListCell *cell;

	foreach(cell, row)
		columns[foreach_current_index(cell)] = ((Argument *) lfirst(cell))->values;
}
