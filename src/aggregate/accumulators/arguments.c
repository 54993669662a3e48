/*
 * arguments.c
 *	  The keys, arguments and filters of a node, each evaluated once for a batch of its input.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "aggregate/accumulators/arguments.h"

static Argument *
find_or_add(Arguments *group, Expr *expr, bool is_filtered)
{
	Argument *argument;

	foreach_ptr(Argument, member, group->members)
	{
		if (equal(member->expr, expr))
			return member;
	}

	argument = palloc_copy((Argument){expr, column_type(exprType((Node *) expr))});
	if (is_filtered)
		argument->values.nulls = palloc(BATCH_ROWS * sizeof(bool));
	group->members = lappend(group->members, argument);
	return argument;
}

Argument *
arguments_add(Arguments *arguments, Expr *expr, Argument *filter)
{
	Argument *argument =
		expr ? find_or_add(filter ? &filter->filtered : arguments, expr, filter != NULL) : NULL;

	if (argument)
		argument->readers++;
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
supplied_argument(Oid type, Oid collation)
{
	return palloc_copy((Argument){(Expr *) makeNullConst(type, -1, collation), column_type(type)});
}

void
arguments_compile(Evaluator *evaluator, Arguments *group)
{
	Bitmapset *as_decimals = NULL;
	List *exprs = NIL;

	foreach_ptr(Argument, argument, group->members)
	{
		exprs = lappend(exprs, argument->expr);
		if (argument->decimal_readers == argument->readers)
			as_decimals = bms_add_member(as_decimals, foreach_current_index(argument));
		if (argument->passed)
			arguments_compile(evaluator, &argument->filtered);
	}
	group->compiled = batch_expr_compile_all(evaluator, exprs, as_decimals);
	group->results = palloc(list_length(exprs) * sizeof(Column));
}

static void
evaluate_filtered(Arguments *group, const Batch *batch, const Selection *passed)
{
	batch_expr_eval_all(group->compiled, batch, passed, group->results);
	foreach_ptr(Argument, argument, group->members)
	{
		Column *values = &argument->values;
		Column result = group->results[foreach_current_index(argument)];

		values->values = result.values;
		memset(values->nulls, true, batch->nrows);
		foreach_selected(row, passed)
			values->nulls[row] = result.nulls[row];
	}
}

void
arguments_evaluate(Arguments *group, const Batch *batch, const Selection *all_rows)
{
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
	if (argument == NULL)
		return NO_COLUMN;
	foreach_ptr(Argument, column, *row)
	{
		if (column == argument)
			return foreach_current_index(column);
	}
	*row = lappend(*row, argument);
	return list_length(*row) - 1;
}

ColumnType *
row_types(List *row)
{
	ColumnType *types = palloc(list_length(row) * sizeof(ColumnType));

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

GroupShape
row_shape(List *row, List *operators)
{
	int nkeys = list_length(operators);
	GroupShape shape = {palloc(nkeys * sizeof(KeyColumn)), nkeys, row_types(row), list_length(row)};

	for (int i = 0; i < nkeys; i++)
		key_column_init(&shape.keys[i], list_nth_oid(operators, i),
						exprCollation((Node *) ((Argument *) list_nth(row, i))->expr), KEY_LEFT);
	return shape;
}
