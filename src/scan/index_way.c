/*
 * index_way.c
 *	  Finds the ways in which a table's indexes can look up a join's keys.
 *
 * The plan names no index, so it depends on none.  They are found and checked as the planner would
 * have, and one that is locked is passed over.  An index only narrows the rows: all of the scan's
 * conditions are still applied in their order, and so are the joins'.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relation.h"
#include "catalog/index.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "expr/effects.h"
#include "scan/index_way.h"
#include "scan/scan_source.h"

/* Returns true if it meets a Var that the map, which may be NULL, has no column for. */
static bool
renumber_columns(Node *node, AttrNumber *map)
{
	Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, renumber_columns, map);
	if (map && var->varattno > 0)
		var->varattno = map[var->varattno - 1];
	var->varno = 1;
	return var->varattno <= 0;
}

bool
describe_scan(PlanState *node, List *filters, TableScan *scan)
{
	Plan *plan = node->plan;
	Relation index = NULL;
	List *indexed = NIL;
	List *own;

	if (IsA(plan, BitmapHeapScan))
		indexed = ((BitmapHeapScan *) plan)->bitmapqualorig;
	else if (IsA(plan, IndexScan))
	{
		indexed = ((IndexScan *) plan)->indexqualorig;
		index = ((IndexScanState *) node)->iss_RelationDesc;
	}
	else if (IsA(plan, IndexOnlyScan))
	{
		indexed = ((IndexOnlyScan *) plan)->recheckqual;
		index = ((IndexOnlyScanState *) node)->ioss_RelationDesc;
	}

	own = copyObject(list_make3(
		with_identity_as_columns(get_tlist_exprs(plan->targetlist, true),
								 RelationGetDescr(((ScanState *) node)->ss_currentRelation)->natts),
		indexed, plan->qual));
	if (contain_subplans((Node *) own) || has_effects((Node *) indexed, EFFECTS_ROW_ERROR) ||
		renumber_columns((Node *) own,
						 index && IsA(plan, IndexOnlyScan) ? index->rd_index->indkey.values : NULL))
		return false;

	/* The plan leaves out the conditions that a partial index implies. */
	indexed = list_concat(index ? RelationGetIndexPredicate(index) : NIL, lsecond(own));
	*scan = (TableScan){.node = node,
						.table = ((ScanState *) node)->ss_currentRelation,
						.filters = filters,
						.outputs = linitial(own),
						.conditions = list_concat_copy(indexed, lthird(own)),
						.nindexed = list_length(indexed)};
	return !renumber_columns((Node *) indexed, NULL);
}

/* As in core's planner, a comparison that may leak must not see rows that row security hides. */
static bool
may_search_by(const IndexWay *way, int column, Oid opno)
{
	return op_in_opfamily(opno, way->index->rd_opfamily[column]) &&
		   (!way->source->hides_rows || get_func_leakproof(get_opcode(opno)));
}

static void
add_scan_key(IndexWay *way, int column, Oid opno, Expr *argument)
{
	int strategy;
	Oid left_type;
	Oid right_type;

	get_op_opfamily_properties(opno, way->index->rd_opfamily[column], false, &strategy, &left_type,
							   &right_type);
	way->arguments[way->nscan_keys] = argument;
	ScanKeyEntryInitialize(&way->scan_keys[way->nscan_keys++], 0, (AttrNumber) (column + 1),
						   strategy, right_type, way->index->rd_indcollation[column],
						   get_opcode(opno), 0);
}

bool
is_known_value(Node *value)
{
	return !may_fail(value) && exec_param_ids(value) == NULL;
}

/* Adds the conditions that compare the column with a value.  Returns whether one fixes it. */
static bool
match_conditions(const TableScan *scan, IndexWay *way, int column)
{
	bool is_fixed = false;

	for (int i = 0;
		 i < list_length(scan->conditions) && way->nscan_keys - way->nsearched < INDEX_MAX_KEYS;
		 i++)
	{
		OpExpr *condition = list_nth(scan->conditions, i);
		Oid collation = way->index->rd_indcollation[column];

		for (int side = 0; side < 2 && is_opclause(condition) && list_length(condition->args) == 2;
			 side++)
		{
			Var *var = as_column(list_nth(condition->args, side));
			Node *value = list_nth(condition->args, 1 - side);
			Oid opno = side == 0 ? condition->opno : get_commutator(condition->opno);

			if (var == NULL || var->varattno != way->index->rd_index->indkey.values[column] ||
				contain_var_clause(value) || !may_search_by(way, column, opno) ||
				(OidIsValid(collation) && collation != condition->inputcollid))
				continue;

			/* The planned scan might never have computed it. */
			if (i >= scan->nindexed && !is_known_value(value))
				continue;
			add_scan_key(way, column, opno, (Expr *) value);
			is_fixed |= way->scan_keys[way->nscan_keys - 1].sk_strategy == BTEqualStrategyNumber;
		}
	}
	return is_fixed;
}

static bool
is_listed(const IndexWay *way, int key)
{
	for (int c = 0; c < way->ncolumns; c++)
	{
		if (way->columns[c].key == key)
			return true;
	}
	return false;
}

/* Sets the next of the way's columns, if the filter is on a further one of its source's keys. */
static bool
propose_column(const TableScan *scan, IndexWay *way, const SentFilter *sent)
{
	Var *var = as_column(list_nth(scan->outputs, sent->column));
	int key;

	if (sent->filter->source != way->source || way->ncolumns == INDEX_MAX_KEYS)
		return false;
	key = (int) (sent->filter->build_key - way->source->columns);
	way->columns[way->ncolumns] =
		(ListedColumn){.key = key, .attno = var->varattno, .type = column_type(var->vartype)};
	return !is_listed(way, key);
}

/* The join's equality is a builtin that no collation affects, so any deterministic one will do. */
static bool
match_key(const TableScan *scan, IndexWay *way, int column)
{
	Relation index = way->index;
	Oid type = index->rd_opcintype[column];
	Oid collation = index->rd_indcollation[column];

	foreach_ptr(SentFilter, sent, scan->filters)
	{
		ListedColumn *listed = &way->columns[way->ncolumns];

		if (!propose_column(scan, way, sent) ||
			listed->attno != index->rd_index->indkey.values[column] ||
			!may_search_by(way, column, key_operator(way->source, listed->key)) ||
			(OidIsValid(collation) && !get_collation_isdeterministic(collation)))
			continue;

		if (sent->filter->build_key->kind != KEY_WORD)
			listed->compare = index_getprocinfo(index, (AttrNumber) (column + 1), BTORDER_PROC);
		listed->collation = collation;
		add_scan_key(
			way, column,
			get_opfamily_member(index->rd_opfamily[column], type, type, BTEqualStrategyNumber),
			NULL);
		way->nsearched = ++way->ncolumns;
		return true;
	}
	return false;
}

List *
over_index_columns(const TableScan *scan, Relation index)
{
	TupleDesc table_type = RelationGetDescr(scan->table);
	AttrNumber *map = palloc0((table_type->natts + 2) * sizeof(AttrNumber)); /* ctid, tableoid */
	List *exprs = copyObject(list_make2(scan->outputs, scan->conditions));

	for (int i = 0; i < RelationGetNumberOfAttributes(index); i++)
	{
		AttrNumber attno = index->rd_index->indkey.values[i];

		/* A name, for one, is stored as a cstring. */
		if (attno > 0 && TupleDescAttr(index->rd_att, i)->atttypid ==
							 TupleDescAttr(table_type, attno - 1)->atttypid)
			map[attno - 1] = (AttrNumber) (i + 1);
	}
	return renumber_columns((Node *) exprs, map) ? NIL : exprs;
}

double
all_visible_share(Relation table)
{
	return Min((double) table->rd_rel->relallvisible / Max(table->rd_rel->relpages, 1), 1);
}

IndexWay *
match_index(const TableScan *scan, Relation index, KeySource *source)
{
	IndexWay *way = palloc(sizeof(IndexWay));
	bool is_prefix = true;

	way->table = scan->table;
	way->index = index;
	way->source = source;
	way->ncolumns = way->nsearched = way->nscan_keys = 0;
	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
	{
		if (!(is_prefix && match_key(scan, way, column)))
			is_prefix &= match_conditions(scan, way, column);
		if (!is_prefix && way->nsearched == 0)
			break;
	}
	if (way->nsearched == 0)
	{
		pfree(way);
		return NULL;
	}

	/* The other keys may yet rule out a partition. */
	foreach_ptr(SentFilter, sent, scan->table->rd_rel->relispartition ? scan->filters : NIL)
		way->ncolumns += propose_column(scan, way, sent);

	way->covers = all_visible_share(scan->table) > 0.5 && over_index_columns(scan, index) != NIL;
	way->one_row_each = source->wants_one_row && way->nsearched == list_length(source->clauses);
	way->has_conditions = scan->conditions != NIL;
	return way;
}

/* A join has no use for a row whose key is NULL, which a partial index may leave out. */
static bool
has_all_wanted_rows(const TableScan *scan, Relation index)
{
	List *predicate = RelationGetIndexPredicate(index);
	List *known = list_copy(scan->conditions);

	foreach_ptr(SentFilter, sent, predicate ? scan->filters : NIL)
	{
		NullTest *test = makeNode(NullTest);

		test->arg = (Expr *) as_column(list_nth(scan->outputs, sent->column));
		test->nulltesttype = IS_NOT_NULL;
		known = sent->filter->source ? lappend(known, test) : known;
	}
	return predicate_implied_by(predicate, known, false);
}

Relation
open_index(const TableScan *scan, Oid id)
{
	Relation index;

	if (!ConditionalLockRelationOid(id, AccessShareLock))
		return NULL;
	index = try_relation_open(id, NoLock);
	if (index && index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
		!ReindexIsProcessingIndex(id) && !IgnoreSystemIndexes &&
		(!index->rd_index->indcheckxmin ||
		 TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
							   TransactionXmin)) &&
		has_all_wanted_rows(scan, index))
		return index;

	if (index)
		index_close(index, NoLock);
	UnlockRelationOid(id, AccessShareLock);
	return NULL;
}
