/*
 * query_builder.c
 *	  Makes the simple SELECTs that a rewrite wraps around parts of the user's query.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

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

RangeTblRef *
make_reference(int rtindex)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = rtindex;
	return reference;
}

Query *
make_select_from(Query *subquery, const char *alias)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->rtable = list_make1(make_subquery_entry(subquery, alias));
	query->jointree = makeFromExpr(list_make1(make_reference(1)), NULL);
	return query;
}

void
add_join(Query *block, JoinType type, RangeTblEntry *entry, Node *condition)
{
	RangeTblEntry *join_entry = makeNode(RangeTblEntry);
	JoinExpr *join = makeNode(JoinExpr);

	join->jointype = join_entry->jointype = type;
	join->larg = (Node *) makeFromExpr(block->jointree->fromlist, NULL);
	join->rarg = (Node *) make_reference(list_length(block->rtable) + 1);
	join->quals = condition;
	join->rtindex = list_length(block->rtable) + 2;
	join_entry->rtekind = RTE_JOIN;
	join_entry->eref = makeAlias("unnamed_join", NIL);

	block->rtable = lappend(lappend(block->rtable, entry), join_entry);
	block->jointree->fromlist = list_make1(join);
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

Const *
make_integer(Oid type, int64 value)
{
	return makeConst(type, -1, InvalidOid, get_typlen(type), Int64GetDatum(value), false, true);
}

Expr *
make_less_than(void *left, void *right)
{
	return make_opclause(lookup_type_cache(exprType(left), TYPECACHE_LT_OPR)->lt_opr, BOOLOID,
						 false, left, right, InvalidOid, InvalidOid);
}

Expr *
make_aggregate(Oid function, Oid type, const void *argument)
{
	Aggref *call = makeNode(Aggref);

	call->aggfnoid = function;
	call->aggtype = type;
	call->aggstar = argument == NULL;
	call->aggkind = AGGKIND_NORMAL;
	call->aggsplit = AGGSPLIT_SIMPLE;
	call->aggno = call->aggtransno = call->location = -1;
	if (argument)
	{
		call->aggargtypes = list_make1_oid(exprType(argument));
		call->args = list_make1(makeTargetEntry(copyObjectImpl(argument), 1, NULL, false));
	}
	return (Expr *) call;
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
