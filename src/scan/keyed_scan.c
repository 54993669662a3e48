/*
 * keyed_scan.c
 *	  Chooses how a scan that is handed keys reads its table: through an index, or as planned.
 *
 * The planner could only guess how many keys a join would have, and which.  Here they are known, so
 * each btree that starts with them is priced, against the cost of the planned scan.  Any join above
 * may supply them, if its filters reach this far.
 *
 * The plan names no index, so it depends on none.  They are found and checked as the planner would
 * have, and one that is locked is passed over.  An index only narrows the rows: all of the scan's
 * conditions are still applied in their order, and so are the joins'.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/relation.h"
#include "catalog/index.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "expr/effects.h"
#include "expr/expr.h"
#include "scan/keyed_scan.h"
#include "scan/scan_source.h"
#include "settings.h"

/* A scan that costs less is over before an index could be chosen. */
#define MIN_WHOLE_COST (4000 * cpu_tuple_cost)

/* In SharedScan.choice, which otherwise has an index's OID above the position of a source. */
#define NOT_CHOSEN 0
#define CHOSE_WHOLE 1

typedef struct EnrolledScan
{
	PlanState *node;
	List *const *filters;
} EnrolledScan;

/* A scan, in terms of its table's columns. */
typedef struct TableScan
{
	PlanState *node;
	Relation table;
	List *filters; /* SentFilter */
	List *outputs;
	List *conditions;
	int nindexed; /* so many of the first are those of the planned scan's own index */
} TableScan;

typedef struct Estimate
{
	Cost cost;
	int nkeys;
	int nhot;
} Estimate;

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

static bool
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
	return !may_fail(value) && pull_paramids((Expr *) value) == NULL;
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

/* The scan's outputs and conditions over the index's columns, or NIL if it lacks one. */
static List *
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

static double
all_visible_share(Relation table)
{
	return Min((double) table->rd_rel->relallvisible / Max(table->rd_rel->relpages, 1), 1);
}

/* Returns NULL unless the index starts with keys, apart from columns that a condition fixes. */
static IndexWay *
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

static bool
list_keys(IndexWay *way, bool must_succeed)
{
	way->list = key_list_get(way->source, way->columns, way->ncolumns, way->nsearched,
							 must_succeed ? MaxAllocHugeSize :
											key_list_memory() * (way->source->is_bounded ? 4 : 1));
	way->wanted = way->list ? key_list_prune(way->list, way->table, way->columns) : NULL;
	return way->list != NULL;
}

/* What the statistics say of a column. */
typedef struct ColumnStats
{
	AttStatsSlot common;
	double usual_share; /* of the rows, that a value has which is not among those */
	double correlation;
} ColumnStats;

static ColumnStats
read_stats(Relation table, AttrNumber attno, double tuples)
{
	HeapTuple tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(RelationGetRelid(table)),
									  Int16GetDatum(attno), BoolGetDatum(false));
	ColumnStats stats = {.usual_share = 1.0 / DEFAULT_NUM_DISTINCT};
	Form_pg_statistic form;
	AttStatsSlot slot;
	double rest;

	if (!HeapTupleIsValid(tuple))
		return stats;
	form = (Form_pg_statistic) GETSTRUCT(tuple);
	if (get_attstatsslot(&slot, tuple, STATISTIC_KIND_CORRELATION, InvalidOid,
						 ATTSTATSSLOT_NUMBERS))
		stats.correlation = slot.numbers[0];
	(void) get_attstatsslot(&stats.common, tuple, STATISTIC_KIND_MCV, InvalidOid,
							ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);

	rest = 1 - form->stanullfrac;
	for (int i = 0; i < stats.common.nnumbers; i++)
		rest -= stats.common.numbers[i];
	stats.usual_share = Max(rest, 0) / Max((form->stadistinct < 0 ? -form->stadistinct * tuples :
																	form->stadistinct) -
											   stats.common.nvalues,
										   1);
	ReleaseSysCache(tuple);
	return stats;
}

/* The entries that the searches will find, and those of the hottest key. */
static double
count_entries(const IndexWay *way, double tuples, const ColumnStats *first, Estimate *estimate,
			  double *hottest)
{
	const KeyList *list = way->list;
	double nvalues = 0; /* of the first column */
	double share = 0;
	double narrowing = 1;

	for (int search = 0, last = -1; search < list->nsearches; search++)
	{
		if (!way->wanted[search])
			continue;
		estimate->nkeys++;
		nvalues += last < 0 || key_list_common_columns(list, last, search) == 0;
		last = search;
	}
	for (int i = 0; i < first->common.nvalues; i++)
	{
		if (key_list_find(list, first->common.values[i]) < 0)
			continue;
		share += first->common.numbers[i];
		*hottest = Max(*hottest, first->common.numbers[i] * tuples);
		estimate->nhot += first->common.numbers[i] >= skewsalt_hot_threshold;
		nvalues--;
	}
	share = Min(share + Max(nvalues, 0) * first->usual_share, 1);

	for (int c = 1; c < way->nsearched; c++)
		narrowing *= read_stats(way->table, way->columns[c].attno, tuples).usual_share;
	if (way->nsearched > 1)
		share *= Min(narrowing * estimate->nkeys / Max(nvalues, 1), 1);
	if (way->index->rd_index->indisunique &&
		way->nsearched == IndexRelationGetNumberOfKeyAttributes(way->index))
		return Min(share * tuples, estimate->nkeys);
	return share * tuples;
}

/* A plan's cost may be one participant's, and may count on batches.  An index's is neither. */
static Cost
whole_cost(const TableScan *scan)
{
	const Plan *plan = scan->node->plan;
	Form_pg_class table = scan->table->rd_rel;
	Cost row_cost = cpu_tuple_cost + list_length(plan->qual) * cpu_operator_cost;

	return Max(plan->total_cost, IsA(plan, SeqScan) ?
									 table->relpages * seq_page_cost + table->reltuples * row_cost :
									 0);
}

static Estimate
estimate_way(const TableScan *scan, const IndexWay *way)
{
	const Plan *plan = scan->node->plan;
	Form_pg_class table = way->table->rd_rel;
	Form_pg_class index = way->index->rd_rel;
	double tuples = Max(Max(table->reltuples, plan->plan_rows), 1);
	double passing = Max(plan->plan_rows, 1) / tuples;
	ColumnStats stats = read_stats(way->table, way->columns[0].attno, tuples);
	Estimate estimate = {0};
	double hottest = 0;
	double found = count_entries(way, tuples, &stats, &estimate, &hottest);
	double order = stats.correlation * stats.correlation;
	double entries = found;
	double fetched;
	double pages;

	/* Each of the scan's conditions is taken to remove its even part of the rows. */
	if (scan->conditions != NIL)
		entries *= pow(passing,
					   (double) (way->nscan_keys - way->nsearched) / list_length(scan->conditions));
	if (way->one_row_each)
		entries = Min(entries, estimate.nkeys / passing);
	else if (plan->parallel_aware)
		entries *= Max(hottest * way->source->participants / Max(found, 1), 1);

	fetched = way->covers ? entries * (1 - all_visible_share(way->table)) : entries;
	pages = Min(fetched * (1 - order + order * table->relpages / tuples) + estimate.nkeys, fetched);
	if (!way->covers && !way->one_row_each)
		pages = Min(pages, Max(table->relpages, 1) * ceil(fetched / keyed_reader_capacity()));

	estimate.cost =
		estimate.nkeys * SEARCH_COST + fetched * HEAP_ROW_COST +
		entries * (ENTRY_COST + seq_page_cost * index->relpages / Max(index->reltuples, tuples)) +
		pages * (table->relpages > effective_cache_size ? random_page_cost : seq_page_cost);
	return estimate;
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

/* Returns NULL for an index that the planner would not use either, or that we would wait for. */
static Relation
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

/* The sources, from the nearest join's.  A shared scan needs keys that all participants have. */
static List *
list_sources(const PlanState *node, List *filters)
{
	List *sources = NIL;

	foreach_ptr(SentFilter, sent, filters)
	{
		KeySource *source = sent->filter->source;

		if (source && (source->participants > 0 || !node->plan->parallel_aware))
			sources = list_append_unique_ptr(sources, source);
	}
	return sources;
}

static bool
is_worth_listing(const KeySource *source)
{
	if (skewsalt_debug_loop_rows >= 0)
		return source->nrows <= (uint64) skewsalt_debug_loop_rows;
	return (double) source->nrows * LISTING_COST <= MAX_LISTING_SHARE * source->whole_cost;
}

static void
report_choice(KeySource *source, const TableScan *scan, Oid index, Estimate estimate)
{
	ScanChoices *choices = source->choices;

	choices->by_index += OidIsValid(index);
	choices->whole += !OidIsValid(index);
	choices->index = OidIsValid(index) && estimate.nkeys > 0 ? index : choices->index;
	choices->keys += estimate.nkeys;
	choices->hot_keys += estimate.nhot;
	choices->index_cost += estimate.cost;
	choices->whole_cost += whole_cost(scan);
	if (OidIsValid(index))
		source->saving +=
			scan->node->plan->total_cost * (1 - estimate.cost / Max(whole_cost(scan), 1));
}

/* Finds the cheapest index, whatever the planned scan costs.  Returns NULL if there is none. */
static KeySource *
find_cheapest(const TableScan *scan, List *sources, Oid *best_index, Estimate *best)
{
	KeySource *best_source = NULL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(scan->table))
	{
		Relation index = open_index(scan, lfirst_oid(cell));

		foreach_ptr(KeySource, source, index ? sources : NIL)
		{
			IndexWay *way = match_index(scan, index, source);
			Estimate estimate = {.cost = HUGE_VAL};

			if (way == NULL)
				continue;
			if (is_worth_listing(source) && list_keys(way, false))
				estimate = estimate_way(scan, way);
			if (best_source == NULL || estimate.cost < best->cost)
			{
				best_source = source;
				*best_index = lfirst_oid(cell);
				*best = estimate;
			}
		}
		if (index)
			index_close(index, NoLock);
	}
	return best_source;
}

/* The first participant to make up its mind chooses for all. */
static uint64
agree_on_choice(const TableScan *scan, List *sources, SharedScan *shared)
{
	uint64 agreed = shared ? pg_atomic_read_u64(&shared->choice) : NOT_CHOSEN;
	uint64 choice = CHOSE_WHOLE;
	Oid index = InvalidOid;
	Estimate estimate = {0};
	KeySource *source;

	if (agreed != NOT_CHOSEN)
		return agreed;

	source = find_cheapest(scan, sources, &index, &estimate);
	if (estimate.cost >= (skewsalt_debug_loop_rows >= 0 ? HUGE_VAL : whole_cost(scan)))
		index = InvalidOid;
	for (int i = 0; i < list_length(sources) && OidIsValid(index); i++)
		choice = list_nth(sources, i) == source ? (uint64) index << 32 | i : choice;

	if (shared && !pg_atomic_compare_exchange_u64(&shared->choice, &agreed, choice))
		return agreed;
	if (source && isinf(estimate.cost))
		estimate = (Estimate){.cost = (double) source->nrows * SEARCH_COST,
							  .nkeys = (int) Min(source->nrows, INT_MAX)};
	if (source)
		report_choice(source, scan, index, estimate);
	return choice;
}

static SharedScan *
find_shared_state(const PlanState *node, const KeySource *source)
{
	for (int i = 0; i < list_length(source->scans) && node->plan->parallel_aware; i++)
	{
		if (((EnrolledScan *) list_nth(source->scans, i))->node == node)
			return &source->shared[i];
	}
	return NULL;
}

bool
keyed_scan_choose(PlanState *node, List *filters, KeyedScan *keyed)
{
	List *sources = list_sources(node, filters);
	KeySource *source = sources ? linitial(sources) : NULL;
	Oid index = source ? source->required_index : InvalidOid;
	SharedScan *shared;
	TableScan scan;
	IndexWay *way = NULL;
	List *exprs;

	if (source == NULL ||
		(!OidIsValid(index) && node->plan->total_cost < MIN_WHOLE_COST &&
		 skewsalt_debug_loop_rows < 0) ||
		!describe_scan(node, filters, &scan))
		return false;

	shared = find_shared_state(node, source);
	if (!OidIsValid(index))
	{
		uint64 choice = agree_on_choice(&scan, sources, shared);

		if (choice == CHOSE_WHOLE)
			return false;
		index = (Oid) (choice >> 32);
		source = list_nth(sources, (int) (uint32) choice);
	}

	way = match_index(&scan, index_open(index, AccessShareLock), source);
	if (way == NULL || !list_keys(way, true))
		elog(ERROR, "could not look up a join's keys in index %u", index);
	if (OidIsValid(source->required_index))
		report_choice(source, &scan, index, estimate_way(&scan, way));

	exprs = way->covers ? over_index_columns(&scan, way->index) :
						  list_make2(scan.outputs, scan.conditions);
	*keyed =
		(KeyedScan){.reader = keyed_reader_create(way, node, shared ? &shared->next_search : NULL),
					.row_type = RelationGetDescr(way->covers ? way->index : scan.table),
					.outputs = linitial(exprs),
					.conditions = lsecond(exprs)};
	return true;
}

void
keyed_scan_enroll(PlanState *node, List *const *filters, KeySource *source)
{
	EnrolledScan *scan;

	foreach_ptr(EnrolledScan, known, source->scans)
	{
		if (known->node == node)
			return;
	}
	scan = palloc(sizeof(EnrolledScan));
	*scan = (EnrolledScan){node, filters};
	source->scans = lappend(source->scans, scan);
	source->whole_cost += node->plan->total_cost;
}

/* A partition's index goes by the name of the index that it is part of. */
char *
shown_index_name(Oid index)
{
	while (get_rel_relispartition(index))
		index = get_partition_parent(index, true);
	return get_rel_name(index);
}

List *
keyed_scan_index_names(KeySource *source)
{
	List *names = NIL;
	List *texts = NIL;
	ListCell *cell;

	foreach_ptr(EnrolledScan, enrolled, source->scans)
	{
		TableScan scan;

		if (!describe_scan(enrolled->node, *enrolled->filters, &scan))
			continue;
		foreach(cell, RelationGetIndexList(scan.table))
		{
			Relation index = open_index(&scan, lfirst_oid(cell));

			if (index && match_index(&scan, index, source))
				names = list_append_unique(names, makeString(shown_index_name(lfirst_oid(cell))));
			if (index)
				index_close(index, NoLock);
		}
	}
	foreach(cell, names)
		texts = lappend(texts, strVal(lfirst(cell)));
	return texts;
}
