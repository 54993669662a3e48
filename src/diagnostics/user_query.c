/*
 * user_query.c
 *	  Parses, plans and runs a statement that a function got as text.
 *
 * SPI would do the same, but it hides the plan state and its instrumentation.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "diagnostics/user_query.h"
#include "planner/context/subtransaction.h"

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
	if (!IsA(statement, SelectStmt) && !IsA(statement, InsertStmt) && !IsA(statement, UpdateStmt) &&
		!IsA(statement, DeleteStmt) && !IsA(statement, MergeStmt) &&
		!IsA(statement, CreateTableAsStmt) && !IsA(statement, RefreshMatViewStmt))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s is not a query", GetCommandTagName(CreateCommandTag(statement))),
				errhint("If it contains a query, pass that alone."));
}

/* COPY and DECLARE plan their query as it stands. */
static void
unwrap_query(UserQuery *statement, RawStmt *raw)
{
	statement->cursor_options = CURSOR_OPT_PARALLEL_OK;
	if (IsA(raw->stmt, CopyStmt) && ((CopyStmt *) raw->stmt)->query)
		raw->stmt = ((CopyStmt *) raw->stmt)->query;
	else if (IsA(raw->stmt, DeclareCursorStmt))
	{
		statement->cursor_options = ((DeclareCursorStmt *) raw->stmt)->options;
		raw->stmt = ((DeclareCursorStmt *) raw->stmt)->query;
	}
	check_has_plan(raw->stmt);
}

void
resume_caller(const UserQuery *statement)
{
	if (!OidIsValid(statement->caller))
		return;
	AtEOXact_GUC(false, statement->settings_level);
	SetUserIdAndSecContext(statement->caller, statement->caller_security);
}

/* The stored query reads its tables with the owner's rights, so it is for the owner alone. */
static Query *
query_to_refresh(UserQuery *statement, RangeVar *name)
{
	Oid relid =
		RangeVarGetRelidExtended(name, AccessShareLock, 0, RangeVarCallbackOwnsRelation, NULL);
	Relation view;
	Query *query;

	if (get_rel_relkind(relid) != RELKIND_MATVIEW)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a materialized view", name->relname));
	view = table_open(relid, NoLock);
	query = copyObject(linitial_node(Query, view->rd_rules->rules[0]->actions));

	/* As REFRESH does, since planning can call the owner's functions.  An error undoes it too. */
	GetUserIdAndSecContext(&statement->caller, &statement->caller_security);
	SetUserIdAndSecContext(view->rd_rel->relowner,
						   statement->caller_security | SECURITY_RESTRICTED_OPERATION);
	statement->settings_level = NewGUCNestLevel();
	RestrictSearchPath();

	table_close(view, NoLock);
	AcquireRewriteLocks(query, true, false);
	return query;
}

/* SELECT INTO, CREATE TABLE AS EXECUTE and a rule's NOTIFY show only after analysis. */
static void
unwrap_utilities(UserQuery *statement)
{
	ListCell *cell;

	foreach(cell, statement->queries)
	{
		Node *utility = lfirst_node(Query, cell)->utilityStmt;
		Query *inner;

		if (utility == NULL)
			continue;
		check_has_plan(utility);
		inner = IsA(utility, CreateTableAsStmt) ?
					castNode(Query, ((CreateTableAsStmt *) utility)->query) :
					query_to_refresh(statement, castNode(RefreshMatViewStmt, utility)->relation);
		if (inner->utilityStmt)
			check_has_plan(inner->utilityStmt);
		lfirst(cell) = linitial(QueryRewrite(inner));
		statement->stores_rows = true;
	}
}

/* Core never makes an empty list, and other extensions rely on that. */
static ParamListInfo
null_parameters(const UserQuery *statement)
{
	ParamListInfo params = statement->nparams > 0 ? makeParamList(statement->nparams) : NULL;

	for (int i = 0; i < statement->nparams; i++)
		params->params[i] = (ParamExternData){
			.isnull = true, .pflags = PARAM_FLAG_CONST, .ptype = statement->param_types[i]};
	return params;
}

static ParamListInfo
read_parameters(const UserQuery *statement, ArrayType *array)
{
	ParamListInfo params = null_parameters(statement);
	Datum *texts;
	bool *nulls;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &texts, &nulls, &count);
	if (count != statement->nparams)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("query has %d parameter, but \"parameters\" has %d",
							  "query has %d parameters, but \"parameters\" has %d",
							  statement->nparams, statement->nparams, count));
	for (int i = 0; i < count; i++)
	{
		ParamExternData *param = &params->params[i];
		Oid input;
		Oid input_argument;

		getTypeInputInfo(param->ptype, &input, &input_argument);
		param->isnull = nulls[i];
		param->value = OidInputFunctionCall(input, nulls[i] ? NULL : TextDatumGetCString(texts[i]),
											input_argument, -1);
	}
	return params;
}

UserQuery *
parse_user_query(FunctionCallInfo fcinfo)
{
	char *source = text_to_cstring(PG_GETARG_TEXT_PP(0));
	ErrorContextCallback callback = {error_context_stack, point_into_text, source};
	UserQuery *statement = palloc0(sizeof(UserQuery));
	bool was_read_only = XactReadOnly;
	List *parsed;

	/* Reading a value checks its domain, which can call any function.  An abort undoes this too. */
	XactReadOnly = true;
	error_context_stack = &callback;
	parsed = pg_parse_query(source);
	if (list_length(parsed) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("query must be one statement, not %d", list_length(parsed)));
	unwrap_query(statement, linitial(parsed));

	statement->text = source;
	statement->queries = pg_analyze_and_rewrite_varparams(
		linitial(parsed), source, &statement->param_types, &statement->nparams, NULL);
	error_context_stack = callback.previous;

	unwrap_utilities(statement);
	if (PG_NARGS() > 1)
		statement->params = read_parameters(statement, PG_GETARG_ARRAYTYPE_P(1));
	XactReadOnly = was_read_only;
	return statement;
}

Query *
reading_query(const UserQuery *statement, const char *verb)
{
	Query *query = list_length(statement->queries) == 1 ? linitial(statement->queries) : NULL;

	if (!query || query->commandType != CMD_SELECT || query->hasModifyingCTE || query->rowMarks ||
		statement->stores_rows)
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot %s a statement that writes or locks rows", verb),
				errhint("skewsalt.advise() plans a statement without running it."));
	if (statement->nparams > 0 && statement->params == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
				errmsg("cannot %s a query without the values of its parameters", verb),
				errhint("Pass them in an array of text, as the second argument."));
	return query;
}

PlannedStmt *
plan_user_query(const UserQuery *statement, Query *query, ParamListInfo params)
{
	PlannedStmt *plan = pg_plan_query(query, statement->text, statement->cursor_options, params);

	plan->queryId = 0;
	return plan;
}

QueryDesc *
start_user_query(const UserQuery *statement, PlannedStmt *plan, DestReceiver *rows,
				 int instrument_options, int eflags)
{
	/* The executor prunes partitions as it starts, so even a generic plan needs values. */
	ParamListInfo params = statement->params ? statement->params : null_parameters(statement);
	QueryDesc *started = CreateQueryDesc(plan, statement->text, GetActiveSnapshot(),
										 InvalidSnapshot, rows, params, NULL, instrument_options);

	ExecutorStart(started, eflags);
	return started;
}

void
set_locally(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

QueryDesc *
run_user_query(const UserQuery *statement, const Query *query, DestReceiver *rows,
			   int instrument_options, instr_time *began)
{
	bool is_generic = plan_cache_mode == PLAN_CACHE_MODE_FORCE_GENERIC_PLAN;
	PlannedStmt *plan;
	QueryDesc *running;

	XactReadOnly = true;
	set_locally("skewsalt.control_rate", "0");
	INSTR_TIME_SET_CURRENT(*began);
	plan = plan_user_query(statement, copyObjectImpl(query), is_generic ? NULL : statement->params);
	if (is_generic)
		INSTR_TIME_SET_CURRENT(*began);

	running = start_user_query(statement, plan, rows, instrument_options, 0);
	run_executor_to_end(running);
	ExecutorFinish(running);
	return running;
}

void
end_user_query(QueryDesc *running)
{
	ExecutorEnd(running);
	FreeQueryDesc(running);
}

/* It is always rolled back, since a read-only subtransaction may change temporary tables. */
void
call_without_trace(void (*function)(void *), void *argument)
{
	ErrorData *error = call_in_subtransaction(function, argument, false);

	if (error)
		ReThrowError(error);
}
