/*
 * reasons.h
 *	  The reasons that skewsalt.advise() gives, and what to do about each.
 */
#ifndef SKEWSALT_DIAGNOSTICS_REASONS_H
#define SKEWSALT_DIAGNOSTICS_REASONS_H

#include "planner/verdict.h"

/* docs/troubleshooting.md lists each name.  Both are NULL if nothing is amiss. */
typedef struct Reason
{
	const char *name;
	const char *advice;
} Reason;

extern const Reason hot_window_reason;
extern const Reason hot_nested_loop_reason;
extern const Reason hot_subquery_reason;
extern const Reason set_operation_reason;

/* What kept a salted node out of the query's plan or, if it was chosen, what holds it back. */
extern Reason reason_for_verdict(const Verdict *verdict, bool chosen, Query *query);

#endif
