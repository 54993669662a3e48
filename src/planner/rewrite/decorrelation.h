/*
 * decorrelation.h
 *	  Turns a correlated scalar aggregate into a query for all its groups.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_DECORRELATION_H
#define SKEWSALT_PLANNER_REWRITE_DECORRELATION_H

#include "nodes/pathnodes.h"

/* An equality between the subquery's rows and the outer query's. */
typedef struct Correlation
{
	OpExpr *equality;
	int inner_side; /* 0 or 1 */
} Correlation;

/*
 * The query gives a column for each correlation, and then one for each aggregate.  The other fields
 * still hold Aggrefs and Vars of outer queries, as the subquery had them.
 */
typedef struct Decorrelation
{
	Query *groups;
	List *correlations; /* Correlation */
	List *aggregates;	/* Aggref */
	List *outputs;		/* TargetEntry */
	Node *having;
	bool needs_group; /* it had GROUP BY, so a key without rows gives no row */
} Decorrelation;

/* Has each subquery that decorrelate() may be asked about carry a copy of itself. */
extern void attach_subquery_copies(Query *statement);

/* Takes that copy from a block that is being planned.  Returns NULL if it has none. */
extern Query *detach_subquery_copy(Query *block);

/* Uses the copy up.  Returns NULL if its groups would not answer as the subquery does. */
extern Decorrelation *decorrelate(Query *copy);

/* The aggregate's column among the groups', from 0. */
extern int aggregate_position(const Decorrelation *parts, const Aggref *aggregate);

/* What a column of the groups would be for a key that has no rows. */
extern Const *value_for_no_rows(Node *column);

#endif
