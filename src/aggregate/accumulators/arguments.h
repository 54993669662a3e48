/*
 * arguments.h
 *	  The keys, arguments and filters of a node, each evaluated once for a batch of its input.
 */
#ifndef SKEWSALT_AGGREGATE_ACCUMULATORS_ARGUMENTS_H
#define SKEWSALT_AGGREGATE_ACCUMULATORS_ARGUMENTS_H

#include "batch/group_table.h"
#include "expr/expr.h"

/* The arguments that have one filter, or none.  They are evaluated together. */
typedef struct Arguments
{
	List *members; /* Argument */
	BatchExpr *compiled;
	Column *results;
} Arguments;

typedef struct Argument
{
	Expr *expr;
	ColumnType type;
	int readers;
	int decimal_readers; /* if all are, its values may be packed: see batch/decimal.h */

	Column values; /* for the current batch */

	/* If it is used as a filter. */
	Selection *passed; /* the rows where it is true */
	Arguments filtered;
} Argument;

/*
 * These return an equal argument if there is one, and NULL for a NULL expression.  Where the filter
 * is not true, the value is NULL.
 */
extern Argument *arguments_add(Arguments *arguments, Expr *expr, Argument *filter);
extern Argument *arguments_add_filter(Arguments *arguments, Expr *condition);

/* An argument that is not evaluated: whoever makes it sets its values. */
extern Argument *supplied_argument(Oid type, Oid collation);

/* Compile them once all have been added. */
extern void arguments_compile(Evaluator *evaluator, Arguments *group);
extern void arguments_evaluate(Arguments *arguments, const Batch *batch, const Selection *all_rows);

/*
 * A list of arguments describes a row.  This finds an argument's position in it, and appends the
 * argument if need be.  NULL has the position NO_COLUMN.
 */
#define NO_COLUMN (-1)
extern int row_position(List **row, Argument *argument);

extern ColumnType *row_types(List *row);
extern void row_columns(List *row, Column *columns);

/* Its first columns are keys, one for each equality operator. */
extern GroupShape row_shape(List *row, List *operators);

#endif
