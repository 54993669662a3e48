/*
 * user_query.c
 *	  Parses, plans and starts a statement that a function got as text.
 *
 * SPI would do the same, but it hides the plan state and its instrumentation.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "diagnostics/user_query.h"

/* An error's position counts in the given text, not in the statement that passed it. */
static void
point_into_text(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

static void
check_has_plan(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_SelectStmt:
		case T_InsertStmt:
		case T_UpdateStmt:
		case T_DeleteStmt:
		case T_MergeStmt:
			return;
		default:
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s is not a query", GetCommandTagName(CreateCommandTag(statement))),
					errhint("If it contains a query, pass that alone."));
	}
}

List *
parse_user_query(const char *text)
{
	ErrorContextCallback callback = {error_context_stack, point_into_text,
									 unconstify(char *, text)};
	List *statements;
	List *queries;
	ListCell *cell;

	error_context_stack = &callback;
	statements = pg_parse_query(text);
	if (list_length(statements) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("query must be one statement, not %d", list_length(statements)));
	check_has_plan(linitial_node(RawStmt, statements)->stmt);

	queries = pg_analyze_and_rewrite_fixedparams(linitial(statements), text, NULL, 0, NULL);
	error_context_stack = callback.previous;

	/* SELECT INTO and a rule's NOTIFY show only now. */
	foreach(cell, queries)
	{
		Query *query = lfirst(cell);

		if (query->commandType == CMD_UTILITY)
			check_has_plan(query->utilityStmt);
	}
	return queries;
}

PlannedStmt *
plan_user_query(Query *query, const char *text)
{
	return pg_plan_query(query, text, CURSOR_OPT_PARALLEL_OK, NULL);
}

QueryDesc *
start_user_query(PlannedStmt *plan, const char *text, int instrument_options, int executor_flags)
{
	QueryDesc *running = CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot,
										 None_Receiver, NULL, NULL, instrument_options);

	ExecutorStart(running, executor_flags);
	return running;
}

void
run_user_query(QueryDesc *running)
{
	run_executor_to_end(running);
	ExecutorFinish(running);
}

void
end_user_query(QueryDesc *running)
{
	ExecutorEnd(running);
	FreeQueryDesc(running);
}
