/*
 * infallible.c
 *	  Tells whether evaluating something on rows that nobody asked about is harmless.
 *
 * The catalogs have no mark for a function that cannot fail.  LEAKPROOF implies it, and for the
 * rest we know core's commonest ones by name.  Whatever is not known may fail.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/parsenodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "rewrite/rewriteHandler.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "batch/batch.h"
#include "batch/infallible.h"
#include "compat.h"

/* Numerics do overflow, but only past 131,072 digits, and texts only past 1 GB. */
static const Oid total_functions[] = {
	F_NUMERIC_ADD,		F_NUMERIC_SUB,		  F_NUMERIC_MUL,
	F_NUMERIC_UMINUS,	F_ABS_NUMERIC,		  F_NUMERIC_INT2,
	F_NUMERIC_INT4,		F_NUMERIC_INT8,		  F_LOWER_TEXT,
	F_UPPER_TEXT,		F_LENGTH_TEXT,		  F_TEXT_BPCHAR,
	F_BTRIM_TEXT,		F_MD5_TEXT,			  F_DATE_TIMESTAMP,
	F_DATE_TIMESTAMPTZ, F_JSONB_OBJECT_FIELD, F_JSONB_OBJECT_FIELD_TEXT,
	F_JSONB_CONTAINS,	F_JSONB_EXISTS,		  F_TEXTCAT,
};

/* These fail only for a bad pattern, their second argument. */
static const Oid pattern_matches[] = {F_TEXTLIKE,	 F_TEXTNLIKE,  F_TEXTICLIKE,
									  F_TEXTICNLIKE, F_BPCHARLIKE, F_BPCHARNLIKE};

/* These fail only for a bad unit, their first argument. */
static const Oid unit_functions[] = {F_DATE_TRUNC_TEXT_TIMESTAMP, F_DATE_TRUNC_TEXT_TIMESTAMPTZ,
									 F_EXTRACT_TEXT_DATE, F_EXTRACT_TEXT_TIMESTAMP,
									 F_EXTRACT_TEXT_TIMESTAMPTZ};

/* These fail only for a divisor of 0 or -1. */
static const Oid integer_divisions[] = {F_INT2MOD, F_INT4MOD, F_INT8MOD,  F_INT2DIV,
										F_INT4DIV, F_INT8DIV, F_INT24DIV, F_INT84DIV};

static const char *const total_aggregates[] = {"count",	   "min",	  "max",
											   "bool_and", "bool_or", "every"};

/* Floats, intervals and money overflow, so these are total only for exact numbers. */
static const char *const numeric_aggregates[] = {"sum",			"avg",		"stddev",  "stddev_pop",
												 "stddev_samp", "variance", "var_pop", "var_samp"};

static bool
is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		if (strcmp(name, names[i]) == 0)
			return true;
	}
	return false;
}

static bool
is_exact_number(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
}

/* Comparing a container fails if its elements cannot be compared. */
static bool
is_container(Oid type)
{
	return type_is_array_domain(type) || type_is_rowtype(type);
}

static bool
is_total_aggregate(const Aggref *aggregate)
{
	Oid type = aggregate->aggargtypes ? linitial_oid(aggregate->aggargtypes) : InvalidOid;
	const char *name;

	if (aggregate->aggfnoid >= FirstGenbkiObjectId || aggregate->agglevelsup > 0 ||
		(OidIsValid(type) && is_container(type)))
		return false;
	name = get_func_name(aggregate->aggfnoid);
	return is_among(name, total_aggregates, lengthof(total_aggregates)) ||
		   (is_exact_number(type) &&
			is_among(name, numeric_aggregates, lengthof(numeric_aggregates)));
}

static bool
reads_rows(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN;
	return IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
		   IsA(node, WindowFunc) || IsA(node, SubLink) || IsA(node, SubPlan) ||
		   IsA(node, CaseTestExpr) || IsA(node, PlaceHolderVar) ||
		   expression_tree_walker(node, reads_rows, context);
}

static bool
is_safe_divisor(const Node *divisor)
{
	const Const *constant = (const Const *) divisor;

	return IsA(divisor, Const) && !constant->constisnull &&
		   (int64) sign_extend(constant->constvalue, constant->constlen) > 0;
}

static bool
ends_plainly(Datum pattern)
{
	const text *value = DatumGetTextPP(pattern);
	size_t length = VARSIZE_ANY_EXHDR(value);

	return length > 0 && VARDATA_ANY(value)[length - 1] != '\\';
}

static bool
all_end_plainly(ArrayType *patterns)
{
	ArrayIterator iterator = array_create_iterator(patterns, 0, NULL);
	Datum pattern;
	bool is_null;

	while (array_iterate(iterator, &pattern, &is_null))
	{
		if (!is_null && !ends_plainly(pattern))
			return false;
	}
	return true;
}

/*
 * A LIKE pattern that ends in a backslash fails only for the texts that match up to there.  So the
 * end of the pattern, or of each in an array, must be written in the query.
 */
static bool
is_safe_pattern(Node *pattern)
{
	ListCell *cell;

	check_stack_depth();
	switch (nodeTag(pattern))
	{
		case T_Const:
			if (((Const *) pattern)->constisnull)
				return false;
			if (type_is_array_domain(exprType(pattern)))
				return all_end_plainly(DatumGetArrayTypeP(((Const *) pattern)->constvalue));
			return ends_plainly(((Const *) pattern)->constvalue);
		case T_RelabelType:
			return is_safe_pattern((Node *) ((RelabelType *) pattern)->arg);
		case T_ArrayExpr:
			foreach(cell, ((ArrayExpr *) pattern)->elements)
			{
				if (!is_safe_pattern(lfirst(cell)))
					return false;
			}
			return true;
		case T_OpExpr:
			return get_opcode(((OpExpr *) pattern)->opno) == F_TEXTCAT &&
				   is_safe_pattern(lsecond(((OpExpr *) pattern)->args));
		default:
			return false;
	}
}

static bool
is_listed(Oid function, const Oid *functions, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		if (function == functions[i])
			return true;
	}
	return false;
}

static bool
is_total_function(Oid function, List *args)
{
	if (is_listed(function, pattern_matches, lengthof(pattern_matches)))
		return !reads_rows(lsecond(args), NULL) && is_safe_pattern(lsecond(args));
	if (is_listed(function, unit_functions, lengthof(unit_functions)))
		return !reads_rows(linitial(args), NULL);
	if (is_listed(function, integer_divisions, lengthof(integer_divisions)))
		return is_safe_divisor(lsecond(args));
	return is_listed(function, total_functions, lengthof(total_functions)) ||
		   get_func_leakproof(function);
}

/* Some comparisons are not marked LEAKPROOF, such as those of numerics, or a date and a time. */
bool
is_total_operator(Oid opno, List *args)
{
	if (is_total_function(get_opcode(opno), args))
		return true;
	return opno < FirstGenbkiObjectId && !is_container(exprType(linitial(args))) &&
		   (btree_meanings(opno) != NIL);
}

static bool
is_usable_collation(Oid collation, Oid function, const List *args)
{
	if (args == NIL || !type_is_collatable(exprType(linitial(args))))
		return true;
	if (function == F_STARTS_WITH ||
		is_listed(function, pattern_matches, lengthof(pattern_matches)))
		return OidIsValid(collation) && get_collation_isdeterministic(collation);
	return OidIsValid(collation);
}

/*
 * A call on texts whose collations conflict has none, and a search needs a deterministic one.  Core
 * reports either only when it meets a text that is not NULL.
 */
bool
has_unusable_collation(const Node *node)
{
	Oid function = InvalidOid;
	const List *args;

	switch (nodeTag(node))
	{
		case T_FuncExpr:
			function = ((const FuncExpr *) node)->funcid;
			args = ((const FuncExpr *) node)->args;
			break;
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			function = get_opcode(((const OpExpr *) node)->opno);
			args = ((const OpExpr *) node)->args;
			break;
		case T_ScalarArrayOpExpr:
			function = get_opcode(((const ScalarArrayOpExpr *) node)->opno);
			args = ((const ScalarArrayOpExpr *) node)->args;
			break;
		case T_MinMaxExpr:
			args = ((const MinMaxExpr *) node)->args;
			break;
		case T_Aggref:
			args = get_tlist_exprs(((const Aggref *) node)->args, false);
			break;
		default:
			return false;
	}
	return !is_usable_collation(exprInputCollation(node), function, args);
}

/* A virtual generated column is computed as it is read, though the query shows only a Var. */
static bool
table_may_fail(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	bool fails = table->rd_rel->relkind == RELKIND_FOREIGN_TABLE;

	for (int i = 0; i < RelationGetNumberOfAttributes(table) && !fails; i++)
	{
		char generated = TupleDescAttr(RelationGetDescr(table), i)->attgenerated;

		if (generated && generated != ATTRIBUTE_GENERATED_STORED)
			fails = may_fail(build_column_default(table, i + 1));
	}
	table_close(table, NoLock);
	return fails;
}

/* Which rows LIMIT or DISTINCT ON keep can differ from one plan to another. */
static bool
query_may_fail(const Query *query)
{
	ListCell *cell;

	if (query->limitCount || query->limitOffset || query->hasDistinctOn || query->hasRecursive ||
		query->hasTargetSRFs || query->rowMarks != NIL)
		return true;
	foreach(cell, query->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);

		if (rte->tablesample || rte->rtekind == RTE_FUNCTION || rte->rtekind == RTE_TABLEFUNC ||
			(rte->rtekind == RTE_CTE && rte->self_reference) ||
			(rte->rtekind == RTE_RELATION && table_may_fail(rte->relid)))
			return true;
	}
	return false;
}

/* Whether the node itself may fail, apart from its arguments. */
static bool
node_may_fail(Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			return !is_total_function(((FuncExpr *) node)->funcid, ((FuncExpr *) node)->args);
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return !is_total_operator(((OpExpr *) node)->opno, ((OpExpr *) node)->args);
		case T_ScalarArrayOpExpr:
			return !is_total_operator(((ScalarArrayOpExpr *) node)->opno,
									  ((ScalarArrayOpExpr *) node)->args);
		case T_MinMaxExpr:
			return is_container(exprType(node));
		case T_CoerceViaIO:
			return exprType(node) != TEXTOID;
		case T_Aggref:
			return !is_total_aggregate((Aggref *) node);
		case T_SubLink:
			return ((SubLink *) node)->subLinkType != EXISTS_SUBLINK &&
				   ((SubLink *) node)->subLinkType != ANY_SUBLINK &&
				   ((SubLink *) node)->subLinkType != ALL_SUBLINK;
		case T_Query:
			return query_may_fail((Query *) node);
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CollateExpr:
		case T_CommonTableExpr:
		case T_Const:
		case T_FieldSelect:
		case T_FromExpr:
		case T_JoinExpr:
		case T_List:
		case T_NullTest:
		case T_Param:
		case T_RangeTblRef:
		case T_RelabelType:
		case T_SetOperationStmt:
		case T_SortGroupClause:
		case T_TargetEntry:
		case T_Var:
			return false;
		default:
			return true;
	}
}

static bool
may_fail_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;

	/* A call that reads no row fails for every key or for none. */
	if ((IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, CoerceViaIO) ||
		 IsA(node, ArrayExpr) || IsA(node, ArrayCoerceExpr) || IsA(node, SQLValueFunction)) &&
		!reads_rows(node, NULL))
		return contain_volatile_functions(node);

	if (node_may_fail(node) || has_unusable_collation(node))
		return true;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, may_fail_walker, context, 0);
	return expression_tree_walker(node, may_fail_walker, context);
}

bool
may_fail(Node *node)
{
	return may_fail_walker(node, NULL);
}
