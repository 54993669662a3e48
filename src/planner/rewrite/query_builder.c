/*
 * query_builder.c
 *	  Makes the simple SELECTs that a rewrite wraps around parts of the user's query.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "planner/rewrite/query_builder.h"

RangeTblEntry *
make_subquery_entry(Query *subquery, const char *alias)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = subquery;
	entry->inFromCl = true;
	entry->eref = makeAlias(alias, NIL);
	foreach_ptr(const TargetEntry, output, subquery->targetList)
	{
		if (!output->resjunk)
			entry->eref->colnames =
				lappend(entry->eref->colnames,
						makeString(pstrdup(output->resname ? output->resname : "?column?")));
	}
	return entry;
}

Query *
make_select_from(Query *subquery, const char *alias)
{
	Query *query = makeNode(Query);
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = 1;
	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->rtable = list_make1(make_subquery_entry(subquery, alias));
	query->jointree = makeFromExpr(list_make1(reference), NULL);
	return query;
}

Var *
first_entry_column(const Query *query, int column)
{
	return makeVarFromTargetEntry(
		1, get_tle_by_resno(rt_fetch(1, query->rtable)->subquery->targetList, (AttrNumber) column));
}

TargetEntry *
add_output(Query *query, void *expr, char *name)
{
	TargetEntry *output =
		makeTargetEntry(expr, (AttrNumber) (list_length(query->targetList) + 1), name, false);

	query->targetList = lappend(query->targetList, output);
	return output;
}

void
fence_query(Query *query)
{
	if (query->limitOffset == NULL && query->limitCount == NULL)
	{
		query->limitOffset = (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
												Int64GetDatum(0), false, true);
		query->limitOption = LIMIT_OPTION_COUNT;
	}
}

Expr *
make_null_test(Node *value, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = (Expr *) value;
	test->nulltesttype = type;
	test->location = -1;
	return (Expr *) test;
}

Expr *
make_case_when(Expr *condition, Expr *value)
{
	CaseExpr *result = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = value;
	result->casetype = exprType((Node *) value);
	result->casecollid = exprCollation((Node *) value);
	result->args = list_make1(when);
	result->defresult = (Expr *) makeNullConst(result->casetype, -1, result->casecollid);
	when->location = result->location = -1;
	return (Expr *) result;
}
