/*
 * row_peek.h
 *	  Reads a few of a table's rows while planning, and tries the query's filters on them.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_ROW_PEEK_H
#define SKEWSALT_PLANNER_ESTIMATE_ROW_PEEK_H

#include "planner/estimate/join_columns.h"

/*
 * A row is an array of Const pointers by column number, with NULL for a column that is not known.
 */
extern Const **make_unknown_row(const RelOptInfo *rel);

extern Const *column_value(const Var *column, Datum value);

/* A rel's filters, ready to be tried. */
typedef struct RowFilters RowFilters;

extern RowFilters *prepare_row_filters(PlannerInfo *root, RelOptInfo *rel);

/* The chance that the row passes.  A filter that cannot be tried counts as its selectivity. */
extern double chance_of_passing(const RowFilters *filters, Const **row);

/*
 * Finds the rows in which the column has this value.  Returns false if that would be slow, if there
 * are many, or if the user may not read them.  The rows hold the columns that the user may read, of
 * those that the query uses in filters and joins.
 */
extern bool peek_at_rows(PlannerInfo *root, List *classes, const JoinColumn *column, Datum value,
						 List **rows);

/* The same for the row that a filter "unique column = constant" names.  NULL if there is none. */
extern bool peek_at_pinned_row(PlannerInfo *root, List *classes, const RelOptInfo *rel,
							   Const ***row);

#endif
