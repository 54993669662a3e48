/*
 * query_builder.h
 *	  Makes the simple SELECTs that a rewrite wraps around parts of the user's query.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_QUERY_BUILDER_H
#define SKEWSALT_PLANNER_REWRITE_QUERY_BUILDER_H

#include "nodes/parsenodes.h"

/* The subquery keeps its references to outer blocks as they are, so the caller adjusts those. */
extern RangeTblEntry *make_subquery_entry(Query *subquery, const char *alias);

extern RangeTblRef *make_reference(int rtindex);

/* Joins all of the FROM clause with the entry.  That and the join go to the range table's end. */
extern void add_join(Query *block, JoinType type, RangeTblEntry *entry, Node *condition);

/* SELECT FROM (subquery) AS alias, with an empty target list. */
extern Query *make_select_from(Query *subquery, const char *alias);

/* A reference to an output of the subquery that is first in a range table.  column starts at 1. */
extern Var *first_entry_column(const Query *query, int column);

extern TargetEntry *add_output(Query *query, void *expr, char *name);

extern Const *make_integer(Oid type, int64 value);
extern Expr *make_less_than(void *left, void *right);

/* argument is NULL for count(*). */
extern Expr *make_aggregate(Oid function, Oid type, const void *argument);

/* Tests the value itself, and not the fields of a row. */
extern Expr *make_null_test(Node *value, NullTestType type);

/* CASE WHEN condition THEN value END */
extern Expr *make_case_when(Expr *condition, Expr *value);

#endif
