/*
 * row_peek.c
 *	  Reads a few of a table's rows while planning, and tries the query's filters on them.
 *
 * This comes before the executor's checks, and its outcome shows in EXPLAIN's estimates.  So it
 * reads only what the current user could select, and no table under row-level security.
 *
 * It must raise no error that the query would not.  So it tries only operators and functions that
 * cannot fail.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/stratnum.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "compat.h"
#include "expr/effects.h"
#include "expr/expr.h"
#include "planner/estimate/trace.h"
#include "stats/visibility.h"

/* A peek gives up past this many rows, and scans a table with no index up to this many pages. */
#define MAX_PEEK_ROWS 16
#define MAX_SCANNED_PAGES 16

/* It also gives up past this many index entries with no visible row.  Each costs a page's read. */
#define MAX_DEAD_ENTRIES 8

struct RowFilters
{
	PlannerInfo *root;
	List *filters;		/* RestrictInfo */
	Bitmapset *columns; /* of the tests, as pull_varattnos() numbers them */
	List *tests; /* for each, an expression with its constants folded, or NULL if it is unsafe */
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
may_try(RestrictInfo *filter)
{
	return !has_effects((Node *) filter, EFFECTS_MAY_FAIL | EFFECT_OVERSIZE);
}

/* Whether the test has the commonest form, "column operator constant". */
static bool
is_plain_comparison(Node *test)
{
	List *operands = IsA(test, OpExpr) ? ((OpExpr *) test)->args : NIL;

	return list_length(operands) == 2 && as_column(linitial(operands)) &&
		   IsA(lsecond(operands), Const) && !((Const *) lsecond(operands))->constisnull &&
		   OidIsValid(((OpExpr *) test)->opfuncid);
}

RowFilters *
prepare_row_filters(PlannerInfo *root, RelOptInfo *rel)
{
	RowFilters *prepared =
		palloc_copy((RowFilters){.root = root, .filters = rel->baserestrictinfo});

	foreach_node(RestrictInfo, info, rel->baserestrictinfo)
	{
		Node *test = (Node *) info->clause;

		/* A placeholder may hold a column of another table. */
		if (!bms_is_empty(rel->lateral_relids) || !may_try(info))
			test = NULL;
		else if (!is_plain_comparison(test))
			test = estimate_expression_value(root, test);
		prepared->tests = lappend(prepared->tests, test);
	}
	pull_varattnos((Node *) prepared->tests, rel->relid, &prepared->columns);
	return prepared;
}

bool
filters_read(const RowFilters *filters, const Var *column)
{
	return bms_is_member(column->varattno - FirstLowInvalidHeapAttributeNumber, filters->columns);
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

/* Calls the operator itself, as core's estimators do, which spares the executor's set-up. */
static Node *
try_comparison(OpExpr *test, Const **row)
{
	LOCAL_FCINFO(call, 2);
	const Const *value = row[as_column(linitial(test->args))->varattno];
	FmgrInfo function;
	Datum result;

	if (value == NULL)
		return NULL;
	fmgr_info(test->opfuncid, &function);
	fmgr_info_set_expr((Node *) test, &function);
	if (value->constisnull)
		return function.fn_strict ? makeBoolConst(false, true) : NULL;

	InitFunctionCallInfoData(*call, &function, 2, test->inputcollid, NULL, NULL);
	call->args[0] = (NullableDatum){.value = value->constvalue};
	call->args[1] = (NullableDatum){.value = lsecond_node(Const, test->args)->constvalue};
	result = FunctionCallInvoke(call);
	return makeBoolConst(DatumGetBool(result), call->isnull);
}

/* Returns a Const if the row decides the test. */
static Node *
try_test(PlannerInfo *root, Node *test, Const **row)
{
	Substitution substitution = {.row = row, .complete = true};

	if (is_plain_comparison(test))
		return try_comparison((OpExpr *) test, row);
	test = substitute_row(test, &substitution);
	return substitution.complete ? estimate_expression_value(root, test) : NULL;
}

double
chance_of_passing(const RowFilters *filters, Const **row)
{
	List *undecided = NIL;
	ListCell *filter;
	ListCell *test;

	forboth(filter, filters->filters, test, filters->tests)
	{
		Node *outcome = lfirst(test) ? try_test(filters->root, lfirst(test), row) : NULL;

		if (outcome == NULL || !IsA(outcome, Const))
			undecided = lappend(undecided, lfirst(filter));
		else if (((Const *) outcome)->constisnull || !DatumGetBool(((Const *) outcome)->constvalue))
			return 0;
	}
	return clauselist_selectivity(filters->root, undecided, 0, JOIN_INNER, NULL);
}

/* A serializable transaction would take a predicate lock on what it reads. */
static bool
may_read_now(const RangeTblEntry *table)
{
	return table->rtekind == RTE_RELATION && !table->inh && table->tablesample == NULL &&
		   (table->relkind == RELKIND_RELATION || table->relkind == RELKIND_MATVIEW) &&
		   ActiveSnapshotSet() && !IsolationIsSerializable();
}

static IndexOptInfo *
find_leading_index(const JoinColumn *column, Oid family)
{
	foreach_ptr(IndexOptInfo, index, column->rel->indexlist)
	{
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
	bool sees_all = may_see_column(table, InvalidAttrNumber);
	List *wanted = NIL;

	foreach_ptr(JoinClass, class, classes)
	{
		JoinColumn *column = class_column_in(class, rel->relids);

		if (column)
			vars = lappend(vars, column->var);
	}
	foreach_ptr(Var, var, vars)
	{
		if (var->varno == (int) rel->relid && var->varattno > 0 &&
			(sees_all || may_see_column(table, var->varattno)))
			wanted = list_append_unique_int(wanted, var->varattno);
	}
	return wanted;
}

static Const **
copy_row(const RelOptInfo *rel, List *wanted, HeapTuple tuple, TupleDesc descriptor)
{
	Const **row = make_unknown_row(rel);

	foreach_int(attnum, wanted)
	{
		Form_pg_attribute column = TupleDescAttr(descriptor, attnum - 1);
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

/*
 * Returns NULL at the end, or once *dead_entries is past its limit.  The scan goes backward, as a
 * row's latest version tends to lie after its old ones.
 */
static HeapTuple
next_visible_row(SysScanDesc scan, int *dead_entries)
{
	if (scan->iscan == NULL)
		return systable_getnext(scan);
	while (*dead_entries <= MAX_DEAD_ENTRIES &&
		   index_getnext_tid(scan->iscan, BackwardScanDirection) != NULL)
	{
		if (index_fetch_heap(scan->iscan, scan->slot))
			return ExecFetchSlotHeapTuple(scan->slot, false, NULL);
		(*dead_entries)++;
	}
	return NULL;
}

/* Returns false if there are too many rows, live or dead, or they may not be read. */
static bool
read_rows(PlannerInfo *root, List *classes, const RelOptInfo *rel, const IndexOptInfo *index,
		  ScanKey key, List **rows)
{
	const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	List *wanted = may_read_now(entry) ? wanted_columns(classes, rel, entry->relid) : NIL;
	bool found = false;
	Relation table;

	if (!list_member_int(wanted, key->sk_attno))
		return false;

	table = table_open(entry->relid, NoLock);
	if (!RELATION_IS_OTHER_TEMP(table) && table->rd_rel->relam == HEAP_TABLE_AM_OID)
	{
		SysScanDesc scan = systable_beginscan(table, index ? index->indexoid : InvalidOid,
											  index != NULL, GetActiveSnapshot(), 1, key);
		bool is_unique = index && index->unique && index->immediate && index->nkeycolumns == 1;
		int enough_rows = is_unique ? 1 : MAX_PEEK_ROWS + 1;
		int dead_entries = 0;
		HeapTuple tuple;

		*rows = NIL;
		while (list_length(*rows) < enough_rows &&
			   (tuple = next_visible_row(scan, &dead_entries)) != NULL)
			*rows = lappend(*rows, copy_row(rel, wanted, tuple, RelationGetDescr(table)));
		found = list_length(*rows) <= MAX_PEEK_ROWS && dead_entries <= MAX_DEAD_ENTRIES;
		systable_endscan(scan);
	}
	table_close(table, NoLock);
	return found;
}

bool
peek_at_rows(PlannerInfo *root, List *classes, const JoinColumn *column, Datum value, List **rows)
{
	const TypeCacheEntry *type = lookup_type_cache(getBaseType(column->var->vartype),
												   TYPECACHE_BTREE_OPFAMILY | TYPECACHE_EQ_OPR);
	IndexOptInfo *index = find_leading_index(column, type->btree_opf);
	Oid value_type = column->class->type == INT8OID ? INT8OID : type->btree_opintype;
	Oid equality = get_opfamily_member(type->btree_opf, type->btree_opintype, value_type,
									   BTEqualStrategyNumber);
	ScanKeyData key;

	/* A record or an array has no equality if its parts have none, whatever its family offers. */
	if (!OidIsValid(equality) || !OidIsValid(type->eq_opr) ||
		(index == NULL && column->rel->pages > MAX_SCANNED_PAGES))
		return false;

	ScanKeyEntryInitialize(&key, 0, column->var->varattno, BTEqualStrategyNumber, value_type,
						   index ? index->indexcollations[0] : column->var->varcollid,
						   get_opcode(equality), value);
	return read_rows(root, classes, column->rel, index, &key, rows);
}

static bool
pins_row(const RestrictInfo *filter, const IndexOptInfo *index)
{
	const OpExpr *test = (OpExpr *) filter->clause;

	return index->unique && index->nkeycolumns == 1 && index->relam == BTREE_AM_OID &&
		   index->indpred == NIL && !index->hypothetical && index->indexkeys[0] > 0 &&
		   list_member_oid(filter->mergeopfamilies, index->opfamily[0]) &&
		   is_plain_comparison((Node *) test) && test->inputcollid == index->indexcollations[0] &&
		   as_column(linitial(test->args))->varattno == index->indexkeys[0];
}

static OpExpr *
find_pinning_filter(const RelOptInfo *rel, IndexOptInfo **index)
{
	foreach_ptr(RestrictInfo, filter, rel->baserestrictinfo)
	{
		foreach_ptr(IndexOptInfo, each, rel->indexlist)
		{
			if (!pins_row(filter, each) || !may_try(filter))
				continue;
			*index = each;
			return (OpExpr *) filter->clause;
		}
	}
	return NULL;
}

bool
peek_at_pinned_row(PlannerInfo *root, List *classes, const RelOptInfo *rel, Const ***row)
{
	IndexOptInfo *index = NULL;
	OpExpr *test = find_pinning_filter(rel, &index);
	Oid column_type;
	Oid value_type;
	ScanKeyData key;
	List *rows;

	if (test == NULL)
		return false;
	op_input_types(test->opno, &column_type, &value_type);
	if (column_type != index->opcintype[0])
		return false;

	ScanKeyEntryInitialize(&key, 0, (AttrNumber) index->indexkeys[0], BTEqualStrategyNumber,
						   value_type, test->inputcollid, test->opfuncid,
						   lsecond_node(Const, test->args)->constvalue);

	/* A deferred constraint may have let in a second row. */
	if (!read_rows(root, classes, rel, index, &key, &rows) || list_length(rows) > 1)
		return false;
	*row = rows ? linitial(rows) : NULL;
	return true;
}
