/*
 * join_columns.h
 *	  The columns that a query block joins on, grouped by equality, with their statistics.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_JOIN_COLUMNS_H
#define SKEWSALT_PLANNER_ESTIMATE_JOIN_COLUMNS_H

#include "nodes/pathnodes.h"

/* A hot key of a table with fewer rows cannot make a plan slow. */
#define MIN_SKEWED_ROWS 1000

/* Columns that joins compare with one another, directly or not.  Outer joins count too. */
typedef struct JoinClass
{
	int id;	  /* its place in the list of classes */
	Oid type; /* one for all integers, and one for text and varchar */
	int16 length;
	bool by_value;
	Relids relids;
	List *columns; /* JoinColumn */
	List *values;  /* TracedValue, see trace.h */
} JoinClass;

typedef struct JoinColumn
{
	Var *var;
	RelOptInfo *rel;
	JoinClass *class;
	int position; /* in its class */
	bool is_unique;
	struct AttStatsSlot *common_values; /* see common_values_of() */

	/* These are set by examine_join_column(). */
	bool examined;
	double distinct;
	double hottest_share; /* zero if no key is hot */
	double cold_share;	  /* of an average key that the statistics do not list */
} JoinColumn;

/* Returns a JoinClass for each class.  Every column that could be hot has been examined. */
extern List *find_join_classes(PlannerInfo *root);

extern void examine_join_column(PlannerInfo *root, JoinColumn *column);

/* Its most common values.  There are none if the user may not see them. */
extern const struct AttStatsSlot *common_values_of(PlannerInfo *root, JoinColumn *column);

/* The first column of the class that belongs to one of the rels, or NULL. */
extern JoinColumn *class_column_in(const JoinClass *class, Relids relids);

extern JoinClass *class_of_column(List *classes, const Var *var);

/* The class whose columns the clause equates, or NULL. */
extern JoinClass *class_of_clause(List *classes, const RestrictInfo *clause);

/* Whether pricing a key as an average one would be far wrong. */
extern bool share_misleads(double share, double distinct);

/*
 * The rows of an expression's hottest key but NULL, after its rel's filters.  0 if none misleads.
 */
extern double hottest_key_rows(PlannerInfo *root, Node *expr);

#endif
