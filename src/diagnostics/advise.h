/*
 * advise.h
 *	  The parts of skewsalt.advise(): the planner's verdicts, and how they are put to the user.
 */
#ifndef SKEWSALT_DIAGNOSTICS_ADVISE_H
#define SKEWSALT_DIAGNOSTICS_ADVISE_H

#include "utils/hsearch.h"

#include "diagnostics/user_query.h"
#include "planner/context/statement.h"

typedef struct LoggedVerdict
{
	Verdict verdict;
	double rows;		/* expected of a join, or of another operation's input */
	bool hides_hot_key; /* it seemed too small, but a hot key would make it large enough */
} LoggedVerdict;

typedef struct VerdictLog
{
	const char *source;
	Query *query; /* as it was before planning */
	PlannedStmt *plan;
	HTAB *verdicts;
	List *heard_roots;

	/* Of the plan that was kept. */
	PlannerInfo *root; /* of the outermost query block; NULL if core's planner did not run */
	Refusal refusal;   /* why the whole statement was left to core, if it was */
	Refusal uncached;  /* why a correlated subquery has no verdict */
	bool has_second_plan;
	struct VerdictLog *earlier; /* a cursor is planned twice, and may get the first plan */
} VerdictLog;

/* docs/troubleshooting.md lists each name.  Both are NULL if nothing is amiss. */
typedef struct Reason
{
	const char *name;
	const char *advice;
} Reason;

/* verdict_log.c */
extern const PlannerClient verdict_log_client;
extern VerdictLog *plan_with_log(const UserQuery *statement, Query *query);

/*
 * The verdict on an upper rel or on a subquery's root, or the most favourable on joining a and b in
 * a root.  NULL if there is none.
 */
extern const LoggedVerdict *find_verdict(const VerdictLog *log, void *subject, Relids a, Relids b);

/* reasons.c.  A query is searched for functions to blame. */
extern const Reason adaptive_reason, hot_window_reason, second_plan_reason, distributed_reason,
	inactive_reason;
extern const char *advice_with_costs(Reason reason, const Verdict *verdict);
extern Reason reason_not_cached(const VerdictLog *log, PlannerInfo *root, bool has_hot_key);
extern Reason set_operation_reason(const VerdictLog *log);
extern Reason refusal_reason(Refusal refusal, Query *query);
extern Reason reason_not_chosen(const LoggedVerdict *logged, Query *query);
extern Reason reason_not_reduced(const Verdict *verdict, Query *query);
extern Reason reason_for_no_workers(const Verdict *verdict, const Path *path, Query *query);

#endif
