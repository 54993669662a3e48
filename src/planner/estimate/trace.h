/*
 * trace.h
 *	  What the files that follow hot keys through a block's tables and joins share.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_TRACE_H
#define SKEWSALT_PLANNER_ESTIMATE_TRACE_H

#include "planner/estimate/join_columns.h"

/* row_peek.c.  A row is an array of Const pointers by column number, with NULL for the unknown. */
extern Const **make_unknown_row(const RelOptInfo *rel);

extern Const *column_value(const Var *column, Datum value);

/* A rel's filters, ready to be tried. */
typedef struct RowFilters RowFilters;

extern RowFilters *prepare_row_filters(PlannerInfo *root, RelOptInfo *rel);
extern bool filters_read(const RowFilters *filters, const Var *column);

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

/* hot_trace.c.  What one column of a class holds of a value. */
typedef struct ValueCount
{
	double share; /* of its table, as the statistics have it */
	double rows;  /* that pass its rel's filters */
} ValueCount;

typedef struct TracedValue
{
	int id; /* its place in the block's list */
	JoinClass *class;
	Datum datum;
	List *implications;
	ValueCount counts[FLEXIBLE_ARRAY_MEMBER]; /* by JoinColumn.position */
} TracedValue;

/* Returns a TracedValue for each value that the user may see, and lists each in its class. */
extern List *trace_hot_keys(PlannerInfo *root, List *classes);

/*
 * The value that another class has in every row of these rels' join that holds the given one, as a
 * hot order has one customer.  NULL if there is none, or it is not known.
 */
extern const TracedValue *implied_value(const TracedValue *value, const JoinClass *class,
										Relids relids);

/* join_rows.c.  A table or a join, and its rows for each traced value. */
typedef struct KeyProfile
{
	Relids relids;
	double rows;
	double *value_rows; /* by TracedValue.id */
	List *unique_keys;
	double raised_by; /* its rows over core's, through its inputs too; zero for a table */
} KeyProfile;

/* What is known of a block's joins. */
typedef struct TracedBlock
{
	PlannerInfo *root;
	List *classes; /* JoinClass */
	List *values;  /* TracedValue */
} TracedBlock;

extern KeyProfile profile_base_rel(const TracedBlock *block, RelOptInfo *rel);

/* The join's rows are still core's estimate.  The outer side is sjinfo's left one. */
extern KeyProfile profile_join(const TracedBlock *block, const RelOptInfo *join,
							   const KeyProfile *outer, const KeyProfile *inner,
							   SpecialJoinInfo *sjinfo, List *clauses);

#endif
