/*
 * reasons.h
 *	  The reasons that skewsalt.advise() gives, and what to do about each.
 */
#ifndef SKEWSALT_DIAGNOSTICS_REASONS_H
#define SKEWSALT_DIAGNOSTICS_REASONS_H

#include "diagnostics/planning_log.h"
#include "stats/hot_keys.h"

/* docs/troubleshooting.md lists each name.  Both are NULL if nothing is amiss. */
typedef struct Reason
{
	const char *name;
	const char *advice;
} Reason;

extern const Reason hot_window_reason;
extern const Reason hot_nested_loop_reason;
extern const Reason hot_subquery_reason;
extern const Reason distributed_reason;

extern Reason adaptive_reason(void);

/* Why a set operation is still in core's form. */
extern Reason set_operation_reason(const PlanningLog *log);

/* What kept a salted node out of the query's plan. */
extern Reason reason_not_chosen(const LoggedVerdict *logged, Query *query);

/* What left a join under the verdict's grouping to multiply its rows. */
extern Reason reason_not_reduced(const Verdict *verdict, Query *query);

/* What holds back the salted path that was chosen. */
extern Reason reason_held_back(const Verdict *verdict, const Path *path, bool in_workers,
							   Query *query);

/* The skew that the verdict's operation meets in these keys, which may be NIL. */
extern KeySkew skew_of_keys(const Verdict *verdict, List *keys);

#endif
