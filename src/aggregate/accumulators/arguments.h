/*
 * arguments.h
 *	  The keys, arguments and filters of a node, each evaluated once for a batch of its input.
 */
#ifndef SKEWSALT_AGGREGATE_ACCUMULATORS_ARGUMENTS_H
#define SKEWSALT_AGGREGATE_ACCUMULATORS_ARGUMENTS_H

#include "expr/expr.h"

/* The arguments that have one filter, or none.  They are evaluated together. */
typedef struct ArgumentGroup
{
	List *members; /* Argument */
	BatchExpr *compiled;
	Column *results;
} ArgumentGroup;

typedef struct Argument
{
	Expr *expr;
	ColumnType type;
	bool as_decimals; /* all of its readers take decimals: see batch/decimal.h */

	Column values; /* for the current batch */

	/* If it is used as a filter. */
	Selection *passed; /* the rows where it is true */
	ArgumentGroup filtered;
} Argument;

typedef struct Arguments
{
	Evaluator *evaluator;
	ArgumentGroup unfiltered;
} Arguments;

/*
 * These return an equal argument if there is one, and NULL for a NULL expression.  Where the filter
 * is not true, the value is NULL.
 */
extern Argument *arguments_add(Arguments *arguments, Expr *expr, Argument *filter);
extern Argument *arguments_add_decimals(Arguments *arguments, Expr *expr, Argument *filter);
extern Argument *arguments_add_filter(Arguments *arguments, Expr *condition);

/* An argument that is not evaluated: whoever makes it sets its values. */
extern Argument *supplied_argument(Oid type);

/* Compile them once all have been added. */
extern void arguments_compile(Arguments *arguments);
extern void arguments_evaluate(Arguments *arguments, const Batch *batch, const Selection *all_rows);

/*
 * A list of arguments describes a row.  This finds an argument's position in it, and appends the
 * argument if need be.  NULL has the position NO_COLUMN.
 */
#define NO_COLUMN (-1)
extern int row_position(List **row, Argument *argument);

extern ColumnType *row_types(List *row, int spare);
extern void row_columns(List *row, Column *columns);

#endif
