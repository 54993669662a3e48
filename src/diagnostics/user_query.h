/*
 * user_query.h
 *	  Parses, plans and starts a statement that a function got as text.
 */
#ifndef SKEWSALT_DIAGNOSTICS_USER_QUERY_H
#define SKEWSALT_DIAGNOSTICS_USER_QUERY_H

#include "executor/execdesc.h"
#include "nodes/parsenodes.h"

/* Accepts one statement that has a plan, and returns the Querys that rules make of it. */
extern List *parse_user_query(const char *text);

extern PlannedStmt *plan_user_query(Query *query, const char *text);

/* Starting checks the user's privileges.  The rows are discarded. */
extern QueryDesc *start_user_query(PlannedStmt *plan, const char *text, int instrument_options,
								   int executor_flags);
extern void run_user_query(QueryDesc *running);
extern void end_user_query(QueryDesc *running);

#endif
