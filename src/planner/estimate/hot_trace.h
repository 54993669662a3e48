/*
 * hot_trace.h
 *	  Follows the hot keys of a block's join columns through its tables and their filters.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_HOT_TRACE_H
#define SKEWSALT_PLANNER_ESTIMATE_HOT_TRACE_H

#include "planner/estimate/join_columns.h"

/* What one column of a class holds of a value. */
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
	ValueCount counts[FLEXIBLE_ARRAY_MEMBER]; /* in the order of the class's columns */
} TracedValue;

/* Returns a TracedValue for each value that the user may see, and lists each in its class. */
extern List *trace_hot_keys(PlannerInfo *root, List *classes);

extern const ValueCount *count_in_column(const TracedValue *value, const JoinColumn *column);

/*
 * The value that another class has in every row of these rels' join that holds the given one, as a
 * hot order has one customer.  NULL if there is none, or it is not known.
 */
extern const TracedValue *implied_value(const TracedValue *value, const JoinClass *class,
										Relids relids);

#endif
