/*
 * row_lookup.c
 *	  Reads a few of a table's rows while planning, and tries the query's filters on them.
 *
 * This comes before the executor's checks, and its outcome shows in EXPLAIN's estimates.  So it
 * reads only what the current user could select, and no table under row-level security.
 *
 * It must raise no error that the query would not.  So it tries only the kinds of test that core's
 * estimators apply to values from the statistics, and functions that cannot fail.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "compat.h"
#include "stats/row_lookup.h"
#include "stats/visibility.h"

/* A lookup gives up past this many rows, and scans a table with no index up to this many pages. */
#define MAX_LOOKUP_ROWS 16
#define MAX_SCANNED_PAGES 16

struct RowFilters
{
	PlannerInfo *root;
	List *filters; /* RestrictInfo */
	List *tests;   /* for each, an expression with its constants folded, or NULL if it is unsafe */
};

typedef struct Substitution
{
	Const **row;
	bool complete;
} Substitution;

Const **
make_unknown_row(const RelOptInfo *rel)
{
	return palloc0((rel->max_attr + 1) * sizeof(Const *));
}

Const *
column_value(const Var *column, Datum value)
{
	return makeConst(column->vartype, column->vartypmod, column->varcollid,
					 get_typlen(column->vartype), value, false, get_typbyval(column->vartype));
}

static bool
cannot_fail(Oid function)
{
	return function == F_LOWER_TEXT || function == F_UPPER_TEXT ||
		   function == F_JSONB_OBJECT_FIELD || function == F_JSONB_OBJECT_FIELD_TEXT ||
		   get_func_leakproof(function);
}

static bool is_safe(Node *node);

/* Core has evaluated the right operand of such a test already, in order to estimate it. */
static bool
is_safe_operation(Oid opno, List *operands)
{
	Oid function = get_opcode(opno);

	if (list_length(operands) == 2 && !contain_var_clause(lsecond(operands)) &&
		OidIsValid(get_oprrest(opno)) && (opno < FirstGenbkiObjectId || cannot_fail(function)))
		return is_safe(linitial(operands));
	return cannot_fail(function) && is_safe((Node *) operands);
}

static bool
is_safe(Node *node)
{
	ListCell *cell;

	check_stack_depth();
	switch (node ? nodeTag(node) : T_Const)
	{
		case T_Const:
			return true;
		case T_Var:
			return ((Var *) node)->varattno > 0;
		case T_RelabelType:
			return is_safe((Node *) ((RelabelType *) node)->arg);
		case T_NullTest:
			return is_safe((Node *) ((NullTest *) node)->arg);
		case T_BooleanTest:
			return is_safe((Node *) ((BooleanTest *) node)->arg);
		case T_BoolExpr:
			return is_safe((Node *) ((BoolExpr *) node)->args);
		case T_FuncExpr:
			return cannot_fail(((FuncExpr *) node)->funcid) &&
				   is_safe((Node *) ((FuncExpr *) node)->args);
		case T_OpExpr:
			return is_safe_operation(((OpExpr *) node)->opno, ((OpExpr *) node)->args);
		case T_ScalarArrayOpExpr:
			return is_safe_operation(((ScalarArrayOpExpr *) node)->opno,
									 ((ScalarArrayOpExpr *) node)->args);
		case T_List:
			foreach(cell, (List *) node)
			{
				if (!is_safe(lfirst(cell)))
					return false;
			}
			return true;
		default:
			return false;
	}
}

RowFilters *
prepare_row_filters(PlannerInfo *root, RelOptInfo *rel)
{
	RowFilters *prepared = palloc(sizeof(RowFilters));
	ListCell *cell;

	*prepared = (RowFilters){.root = root, .filters = rel->baserestrictinfo};
	foreach(cell, rel->baserestrictinfo)
	{
		Node *test = (Node *) lfirst_node(RestrictInfo, cell)->clause;

		prepared->tests =
			lappend(prepared->tests, is_safe(test) ? estimate_expression_value(root, test) : NULL);
	}
	return prepared;
}

static Node *
substitute_row(Node *node, Substitution *substitution)
{
	Const *value;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, substitute_row, substitution);
	value = ((Var *) node)->varattno > 0 ? substitution->row[((Var *) node)->varattno] : NULL;
	substitution->complete &= value != NULL;
	return value ? (Node *) value : node;
}

double
chance_of_passing(const RowFilters *filters, Const **row)
{
	List *undecided = NIL;
	ListCell *filter;
	ListCell *test;

	forboth(filter, filters->filters, test, filters->tests)
	{
		Substitution substitution = {.row = row, .complete = lfirst(test) != NULL};
		Node *outcome = substitute_row(lfirst(test), &substitution);

		if (substitution.complete)
			outcome = estimate_expression_value(filters->root, outcome);
		if (!substitution.complete || !IsA(outcome, Const))
			undecided = lappend(undecided, lfirst(filter));
		else if (((Const *) outcome)->constisnull || !DatumGetBool(((Const *) outcome)->constvalue))
			return 0;
	}
	return clauselist_selectivity(filters->root, undecided, 0, JOIN_INNER, NULL);
}

/* A serializable transaction would take a predicate lock on what it reads. */
static bool
may_read_now(const RangeTblEntry *table, AttrNumber attnum)
{
	return table->rtekind == RTE_RELATION && !table->inh && table->tablesample == NULL &&
		   (table->relkind == RELKIND_RELATION || table->relkind == RELKIND_MATVIEW) &&
		   ActiveSnapshotSet() && !IsolationIsSerializable() &&
		   may_see_column(table->relid, attnum);
}

static IndexOptInfo *
find_leading_index(const JoinColumn *column, Oid family)
{
	ListCell *cell;

	foreach(cell, column->rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (index->relam == BTREE_AM_OID && index->indexkeys[0] == column->var->varattno &&
			index->opfamily[0] == family && index->indpred == NIL && !index->hypothetical)
			return index;
	}
	return NULL;
}

/* The column numbers of the rel's filters and joins that the user may read. */
static List *
wanted_columns(List *classes, const RelOptInfo *rel, Oid table)
{
	List *filters = extract_actual_clauses(rel->baserestrictinfo, false);
	List *vars = pull_var_clause((Node *) filters, PVC_RECURSE_PLACEHOLDERS);
	List *wanted = NIL;
	ListCell *cell;

	foreach(cell, classes)
	{
		JoinColumn *column = class_column_in(lfirst(cell), rel->relids);

		if (column)
			vars = lappend(vars, column->var);
	}
	foreach(cell, vars)
	{
		Var *var = lfirst(cell);

		if (var->varno == (int) rel->relid && var->varattno > 0 &&
			may_see_column(table, var->varattno))
			wanted = list_append_unique_int(wanted, var->varattno);
	}
	return wanted;
}

static Const **
copy_row(const RelOptInfo *rel, List *wanted, HeapTuple tuple, TupleDesc descriptor)
{
	Const **row = make_unknown_row(rel);
	ListCell *cell;

	foreach(cell, wanted)
	{
		Form_pg_attribute column = TupleDescAttr(descriptor, lfirst_int(cell) - 1);
		bool isnull;
		Datum value = heap_getattr(tuple, column->attnum, descriptor, &isnull);

		/* A value that is stored out of line may be of any size. */
		if (!isnull && column->attlen == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value)))
			continue;
		row[column->attnum] =
			makeConst(column->atttypid, column->atttypmod, column->attcollation, column->attlen,
					  isnull ? 0 : datumCopy(value, column->attbyval, column->attlen), isnull,
					  column->attbyval);
	}
	return row;
}

/* Returns false if there are too many rows. */
static bool
read_rows(const RelOptInfo *rel, Relation table, Oid index, ScanKey key, List *wanted, List **rows)
{
	SysScanDesc scan =
		systable_beginscan(table, index, OidIsValid(index), GetActiveSnapshot(), 1, key);
	HeapTuple tuple;

	*rows = NIL;
	while ((tuple = systable_getnext(scan)) != NULL && list_length(*rows) < MAX_LOOKUP_ROWS)
		*rows = lappend(*rows, copy_row(rel, wanted, tuple, RelationGetDescr(table)));
	systable_endscan(scan);
	return tuple == NULL;
}

bool
look_up_rows(PlannerInfo *root, List *classes, const JoinColumn *column, Datum value, List **rows)
{
	const RelOptInfo *rel = column->rel;
	const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	const TypeCacheEntry *type =
		lookup_type_cache(getBaseType(column->var->vartype), TYPECACHE_BTREE_OPFAMILY);
	IndexOptInfo *index = find_leading_index(column, type->btree_opf);
	Oid value_type = column->class->type == INT8OID ? INT8OID : type->btree_opintype;
	Oid equality = get_opfamily_member(type->btree_opf, type->btree_opintype, value_type,
									   BTEqualStrategyNumber);
	ScanKeyData key;
	Relation table;
	bool found;

	if (!OidIsValid(equality) || (index == NULL && rel->pages > MAX_SCANNED_PAGES) ||
		!may_read_now(entry, column->var->varattno))
		return false;

	ScanKeyEntryInitialize(&key, 0, column->var->varattno, BTEqualStrategyNumber, value_type,
						   index ? index->indexcollations[0] : column->var->varcollid,
						   get_opcode(equality), value);
	table = table_open(entry->relid, NoLock);
	found = !RELATION_IS_OTHER_TEMP(table) && table->rd_rel->relam == HEAP_TABLE_AM_OID &&
			read_rows(rel, table, index ? index->indexoid : InvalidOid, &key,
					  wanted_columns(classes, rel, entry->relid), rows);
	table_close(table, NoLock);
	return found;
}
