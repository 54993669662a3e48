/*
 * user_query.h
 *	  Parses, plans and runs a statement that a function got as text.
 */
#ifndef SKEWSALT_DIAGNOSTICS_USER_QUERY_H
#define SKEWSALT_DIAGNOSTICS_USER_QUERY_H

#include "executor/execdesc.h"
#include "fmgr.h"
#include "nodes/parsenodes.h"

typedef struct UserQuery
{
	const char *text;
	List *queries;	  /* the Querys that rules make of it */
	bool stores_rows; /* it is CREATE TABLE AS or REFRESH, and that is its query */
	int cursor_options;
	int nparams; /* its highest $n */
	Oid *param_types;
	ParamListInfo params; /* NULL unless the caller gave their values */

	/* Set while a REFRESH has made the view's owner the current user. */
	Oid caller;
	int caller_security;
	int settings_level;
} UserQuery;

/*
 * Takes one statement from a function's first argument, and any parameters from its second.  After
 * a REFRESH, which reading_query() refuses, the view's owner is the user until resume_caller().
 */
extern UserQuery *parse_user_query(FunctionCallInfo fcinfo);
extern void resume_caller(const UserQuery *statement);

/* The statement's one Query, if it can run and does not write.  verb is for the error. */
extern Query *reading_query(const UserQuery *statement, const char *verb);

/* No statistics count the plan's executions. */
extern PlannedStmt *plan_user_query(const UserQuery *statement, Query *query, ParamListInfo params);

/* This checks privileges.  The nodes can be inspected until end_user_query(). */
extern QueryDesc *start_user_query(const UserQuery *statement, PlannedStmt *plan,
								   DestReceiver *rows, int instrument_options, int eflags);

/* Calls a function, and undoes its settings and writes.  The rest are for such a function. */
extern void call_without_trace(void (*function)(void *), void *argument);
extern void set_locally(const char *name, const char *value);

/*
 * Plans the query and runs it read-only, and never as a control.  plan_cache_mode can ask for the
 * generic plan, and then *began follows the planning, which an application does only once.
 */
extern QueryDesc *run_user_query(const UserQuery *statement, const Query *query, DestReceiver *rows,
								 int instrument_options, instr_time *began);
extern void end_user_query(QueryDesc *running);

#endif
