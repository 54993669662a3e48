/*
 * arguments.c
 *	  The keys, arguments and filters of a node, each evaluated once for a batch of its input.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "aggregate/accumulators/arguments.h"

static Argument *
find_or_add(Arguments *arguments, Expr *expr, Argument *filter, bool as_decimals)
{
	ArgumentGroup *group = filter ? &filter->filtered : &arguments->unfiltered;
	Argument *argument;
	ListCell *cell;

	foreach(cell, group->members)
	{
		argument = lfirst(cell);
		if (equal(argument->expr, expr))
		{
			argument->as_decimals &= as_decimals;
			return argument;
		}
	}

	argument = palloc0(sizeof(Argument));
	argument->expr = expr;
	argument->type = column_type(exprType((Node *) expr));
	argument->as_decimals = as_decimals;
	if (filter)
		argument->values.nulls = palloc(BATCH_ROWS * sizeof(bool));
	group->members = lappend(group->members, argument);
	return argument;
}

Argument *
arguments_add(Arguments *arguments, Expr *expr, Argument *filter)
{
	return expr ? find_or_add(arguments, expr, filter, false) : NULL;
}

Argument *
arguments_add_decimals(Arguments *arguments, Expr *expr, Argument *filter)
{
	return find_or_add(arguments, expr, filter, true);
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
compile_group(Evaluator *evaluator, ArgumentGroup *group)
{
	Bitmapset *as_decimals = NULL;
	List *exprs = NIL;

	foreach_ptr(Argument, argument, group->members)
	{
		exprs = lappend(exprs, argument->expr);
		if (argument->as_decimals)
			as_decimals = bms_add_member(as_decimals, foreach_current_index(argument));
		if (argument->passed)
			compile_group(evaluator, &argument->filtered);
	}
	group->compiled = batch_expr_compile_all(evaluator, exprs, as_decimals);
	group->results = palloc(list_length(exprs) * sizeof(Column));
}

void
arguments_compile(Arguments *arguments)
{
	compile_group(arguments->evaluator, &arguments->unfiltered);
}

static void
evaluate_filtered(ArgumentGroup *group, const Batch *batch, const Selection *passed)
{
	batch_expr_eval_all(group->compiled, batch, passed, group->results);
	foreach_ptr(Argument, argument, group->members)
	{
		Column *values = &argument->values;
		Column result = group->results[foreach_current_index(argument)];

		values->values = result.values;
		memset(values->nulls, true, batch->nrows);
		for (int i = 0; i < passed->count; i++)
			values->nulls[passed->rows[i]] = result.nulls[passed->rows[i]];
	}
}

void
arguments_evaluate(Arguments *arguments, const Batch *batch, const Selection *all_rows)
{
	ArgumentGroup *group = &arguments->unfiltered;

	batch_expr_eval_all(group->compiled, batch, all_rows, group->results);
	foreach_ptr(Argument, argument, group->members)
	{
		argument->values = group->results[foreach_current_index(argument)];
		if (argument->passed == NULL)
			continue;
		select_true(argument->passed, all_rows, argument->values);
		evaluate_filtered(&argument->filtered, batch, argument->passed);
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

	foreach_ptr(Argument, argument, row)
		types[foreach_current_index(argument)] = argument->type;
	return types;
}

void
row_columns(List *row, Column *columns)
{
	foreach_ptr(Argument, argument, row)
		columns[foreach_current_index(argument)] = argument->values;
}
