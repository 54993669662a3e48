/*
 * planning_log.h
 *	  Plans a query, and keeps the planner's verdicts and paths.
 */
#ifndef SKEWSALT_DIAGNOSTICS_PLANNING_LOG_H
#define SKEWSALT_DIAGNOSTICS_PLANNING_LOG_H

#include "nodes/plannodes.h"
#include "utils/hsearch.h"

#include "diagnostics/user_query.h"
#include "planner/context/statement.h"

typedef struct LoggedVerdict
{
	Verdict verdict;
	double rows;		/* expected of a join, or of another operation's input */
	bool hides_hot_key; /* it seemed too small, but a hot key would make it large enough */
} LoggedVerdict;

typedef struct PlanningLog
{
	Query *query; /* as it was before planning */
	PlannedStmt *plan;
	PlannerInfo *root; /* of the outermost query block; NULL if core's planner did not run */
	Refusal refusal;   /* why the whole statement was left to core, if it was */
	HTAB *joins;
	List *groupings; /* LoggedVerdict */
	MemoryContext context;
} PlanningLog;

extern const PlannerClient planning_log_client;

extern PlanningLog *plan_with_log(const UserQuery *statement, Query *query);

/* The most favourable verdict on joining the two, in either direction, or NULL. */
extern const LoggedVerdict *find_join_verdict(PlanningLog *log, PlannerInfo *root, Relids a,
											  Relids b);

/* The verdict on an upper rel, or NULL. */
extern const LoggedVerdict *find_grouping_verdict(PlanningLog *log, PlannerInfo *root,
												  RelOptInfo *rel);

#endif
