/*
 * keyed_paths.c
 *	  Tells whether a scan that is handed keys can do what a nested loop's inner side does.
 *
 * The scan finds its index for itself (scan/index_way.c).  If it found none, it would read the
 * whole table for the loop's few rows, so these tests follow its own.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "expr/effects.h"
#include "expr/expr.h"
#include "planner/analysis/other_extensions.h"
#include "planner/analysis/reruns.h"
#include "planner/context/statement.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"
#include "planner/estimate/estimates.h"
#include "planner/join/loop_paths.h"
#include "scan/keyed_costs.h"
#include "settings.h"

bool
may_offer_keys(void)
{
	return skewsalt_enable_keyed_scan && (enable_indexscan || enable_bitmapscan) &&
		   !scans_are_pinned();
}

bool
has_row_security(const PlannerInfo *root)
{
	return root->parse->hasRowSecurity ||
		   (root->parent_root && has_row_security(root->parent_root));
}

static List *
scan_expressions(const RelOptInfo *rel)
{
	return list_make2(extract_actual_clauses(rel->baserestrictinfo, false), rel->reltarget->exprs);
}

static bool
table_may_fail(PlannerInfo *root, const RelOptInfo *rel)
{
	return has_effects_in_plan(root,
							   (Node *) list_make3(rel->baserestrictinfo, rel->reltarget->exprs,
												   root->simple_rte_array[rel->relid]),
							   EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
}

bool
rel_may_fail(PlannerInfo *root, RelOptInfo *rel)
{
	for (int relid = -1; (relid = bms_next_member(rel->relids, relid)) >= 0;)
	{
		const RelOptInfo *base = root->simple_rel_array[relid];

		if (base && table_fact(root, base, TABLE_MAY_FAIL, table_may_fail))
			return true;
	}
	return false;
}

static bool
is_read_in_batches(PlannerInfo *root, const RelOptInfo *rel)
{
	Node *exprs = (Node *) scan_expressions(rel);
	Relation table = table_open(root->simple_rte_array[rel->relid]->relid, NoLock);
	bool is_heap = table->rd_tableam == GetHeapamTableAmRoutine();
	Bitmapset *columns = NULL;

	table_close(table, NoLock);
	pull_varattnos(exprs, rel->relid, &columns);
	return is_heap &&
		   (columns == NULL ||
			bms_next_member(columns, -1) + FirstLowInvalidHeapAttributeNumber > 0) &&
		   extract_actual_clauses(rel->baserestrictinfo, true) == NIL && !contain_subplans(exprs) &&
		   !contain_volatile_functions(exprs);
}

/* An index's clause that compares one of its plain columns, as it was written. */
static OpExpr *
plain_comparison(const IndexPath *path, const IndexClause *clause)
{
	return !clause->lossy && is_opclause(clause->rinfo->clause) &&
				   path->indexinfo->indexkeys[clause->indexcol] > 0 ?
			   (OpExpr *) linitial_node(RestrictInfo, clause->indexquals)->clause :
			   NULL;
}

/* How a loop's inner path finds its rows. */
typedef struct Search
{
	int nkeys;		/* that it searches by, up to the first column that it leaves open */
	bool has_range; /* it narrows those rows by a clause that we would not search by */
} Search;

/*
 * The join may have other members of an equivalence class than the loop, perhaps of other types.  A
 * partition shares only the names of its columns with its parent.
 */
static bool
has_key_for(PlannerInfo *root, const JoinSpec *spec, const IndexOptInfo *index, int column)
{
	const char *name = get_attname(root->simple_rte_array[index->rel->relid]->relid,
								   (AttrNumber) index->indexkeys[column], false);

	foreach_node(OpExpr, key, spec->key_clauses)
	{
		const Var *var = as_column(lsecond(key->args));

		if (var && var->varattno == get_attnum(root->simple_rte_array[var->varno]->relid, name) &&
			op_in_opfamily(key->opno, index->opfamily[column]) &&
			key_kind(key->opno, key->inputcollid) != KEY_GENERAL)
			return true;
	}
	return false;
}

/* Returns no keys if we cannot do the same. */
static Search
describe_index_search(PlannerInfo *root, const JoinSpec *spec, const IndexPath *path)
{
	const IndexOptInfo *index = path->indexinfo;
	Search search = {0};
	int nfixed = 0;

	if (index->relam != BTREE_AM_OID ||
		!table_fact(root, index->rel, TABLE_IS_READ_IN_BATCHES, is_read_in_batches))
		return search;
	foreach_node(IndexClause, clause, path->indexclauses)
	{
		OpExpr *comparison = plain_comparison(path, clause);
		bool is_join = !bms_is_subset(clause->rinfo->clause_relids, index->rel->relids);

		if (comparison == NULL || (!is_join && !is_known_value(lsecond(comparison->args))))
			search.has_range = true;
		else if (get_op_opfamily_strategy(comparison->opno, index->opfamily[clause->indexcol]) !=
				 BTEqualStrategyNumber)
			search.has_range |= is_join;
		else if ((is_join && !has_key_for(root, spec, index, clause->indexcol)) ||
				 (has_row_security(root) && !get_func_leakproof(get_opcode(comparison->opno))))
			return (Search){0};
		else if (clause->indexcol == nfixed)
		{
			nfixed++;
			search.nkeys += is_join;
		}
	}
	return search;
}

static IndexPath *
index_path_of(Path *lookup)
{
	if (IsA(lookup, BitmapHeapPath))
		lookup = ((BitmapHeapPath *) lookup)->bitmapqual;
	return IsA(lookup, IndexPath) ? (IndexPath *) lookup : NULL;
}

/* Of partitions, the one with the fewest keys counts.  The loop too reads some of them whole. */
static Search
describe_search(PlannerInfo *root, const JoinSpec *spec, Path *lookup)
{
	Search search = {.nkeys = IsA(lookup, AppendPath) ? INT_MAX : 0};

	if (index_path_of(lookup))
		return describe_index_search(root, spec, index_path_of(lookup));
	foreach_ptr(Path, member, IsA(lookup, AppendPath) ? ((AppendPath *) lookup)->subpaths : NIL)
	{
		Search own = IsA(member, AppendPath) ? (Search){0} : describe_search(root, spec, member);

		search.nkeys = member->pathtype == T_SeqScan ? search.nkeys : Min(search.nkeys, own.nkeys);
		search.has_range |= own.has_range;
	}
	return search;
}

/* The scan is weighed by its cost, which is only a guess if a parameter decides what it reads. */
static bool
is_foreseeable(Path *scan)
{
	const IndexPath *path = index_path_of(scan);

	foreach_ptr(Path, member, IsA(scan, AppendPath) ? ((AppendPath *) scan)->subpaths : NIL)
	{
		if (IsA(member, AppendPath) || !is_foreseeable(member))
			return false;
	}
	if (path == NULL)
		return scan->pathtype == T_SeqScan || IsA(scan, AppendPath);
	foreach_node(IndexClause, clause, path->indexclauses)
	{
		if (!plain_comparison(path, clause) ||
			!IsA(lsecond(plain_comparison(path, clause)->args), Const))
			return false;
	}
	return path->indexinfo->relam == BTREE_AM_OID && path->indexinfo->indexprs == NIL;
}

/* The scan reads all of a key's rows.  A loop may skip some, by a range or after a first match. */
static bool
loop_may_skip_many(PlannerInfo *root, const JoinSpec *spec, Search search)
{
	bool stops_later = join_rules(spec->type).sides[BUILD].matches_once &&
					   (spec->conditions != NIL || search.nkeys < list_length(spec->key_clauses));

	/* A further condition may be what prunes the partitions. */
	if (spec->rels[PROBE]->part_scheme && spec->bounds != NIL)
		return true;
	if (!search.has_range && !stops_later)
		return false;
	foreach_ptr(Node, key, join_keys(spec->key_clauses, PROBE))
	{
		if (hottest_key_rows(root, key) > 0)
			return true;
	}
	return spec->pairs > FEW_MATCHES * spec->input_rows[BUILD];
}

static double
count_listable_keys(const JoinSpec *spec)
{
	double key_bytes = 0;

	foreach_ptr(Node, key, join_keys(spec->key_clauses, BUILD))
		key_bytes += sizeof(Datum) + get_typavgwidth(exprType(key), exprTypmod(key));
	return (double) key_list_memory() / key_bytes;
}

/* A shared join takes no portions.  Keys too many to list must repay the whole scan. */
static bool
keys_fit(const JoinSpec *spec, const Path *scan)
{
	return count_listable_keys(spec) * random_page_cost >= scan->total_cost;
}

/* Whether the build side is a table so small that all its keys could be listed. */
static bool
has_few_keys(const JoinSpec *spec)
{
	const RelOptInfo *rel = spec->rels[BUILD];

	return IS_SIMPLE_REL(rel) && rel->rtekind == RTE_RELATION && rel->tuples > 0 &&
		   rel->tuples <= count_listable_keys(spec);
}

Path *
scan_for_keys(PlannerInfo *root, JoinSpec *spec, Path *lookup, Cost affordable, bool may_be_partial)
{
	RelOptInfo *rel = spec->rels[PROBE];
	InputPaths paths = input_paths_of(rel);
	Path *scan = may_be_partial && paths.partial && keys_fit(spec, paths.partial) ? paths.partial :
				 paths.parallel_safe ? paths.parallel_safe :
									   paths.complete;
	bool is_table = !IsA(lookup, AppendPath);
	Search search;

	if (!may_offer_keys() || !IS_SIMPLE_REL(rel) || rel->rtekind != RTE_RELATION)
		return NULL;
	search = describe_search(root, spec, lookup);
	if (search.nkeys == 0)
		return NULL;
	if (skewsalt_debug_loop_rows < 0 && loop_may_skip_many(root, spec, search) &&
		(scan->total_cost > affordable || (search.has_range && spec->bounds == NIL)))
		return NULL;

	/* Through the loop's own index, what can fail sees the rows that it would have seen. */
	if (rel_may_fail(root, rel) && skewsalt_debug_loop_rows < 0)
	{
		if (!is_table || search.has_range || search.nkeys != list_length(spec->key_clauses))
			return NULL;
		spec->required_index = index_path_of(lookup)->indexinfo->indexoid;
		scan = create_seqscan_path(
			root, rel, NULL,
			may_be_partial && has_few_keys(spec) ? Max(scan->parallel_workers, 1) : 0);
	}
	else if (is_table && !is_foreseeable(scan))
		scan = create_seqscan_path(root, rel, NULL, scan->parallel_workers);
	return is_foreseeable(scan) && !is_disabled_path(scan) ? scan : NULL;
}

static bool
scans_plain_table(PlannerInfo *root, const Path *scan)
{
	RelOptInfo *rel = scan->parent;

	return IS_SIMPLE_REL(rel) && rel->rtekind == RTE_RELATION && !IsA(scan, CustomPath) &&
		   !IsA(scan, GatherPath) && !rel_may_fail(root, rel);
}

/* In such a block another order of joins is mostly refused, after it has been planned. */
static bool
block_may_fail(PlannerInfo *root)
{
	static const char key = 0;
	struct
	{
		PlannerInfo *root;
		bool may_fail;
	} *last = form_state(&key, sizeof(*last));

	if (last->root != root)
		last->may_fail =
			has_effects_in_plan(root, (Node *) root->parse->jointree, EFFECTS_ANY_ERROR);
	last->root = root;
	return last->may_fail;
}

/* As estimate_way() in the executor, but for distinct keys that lie anywhere in the table. */
Cost
cost_by_keys(PlannerInfo *root, const JoinSpec *spec, const Path *scan, double *rows)
{
	RelOptInfo *rel = spec->rels[PROBE];
	double nkeys = spec->input_rows[BUILD];
	double sharers = count_sharers(scan);
	Cost best = HUGE_VAL;

	if (rel->ppilist == NIL || scan->parent != rel || spec->replaces_loop ||
		spec->key_clauses == NIL || !may_offer_keys() ||
		nkeys * LISTING_COST > MAX_LISTING_SHARE * scan->total_cost ||
		nkeys > count_listable_keys(spec) || block_may_fail(root) || !scans_plain_table(root, scan))
		return best;

	/* The pairs are those of average keys, but the join's rows have been corrected for hot ones. */
	*rows = Max(spec->pairs, spec->rows * nkeys / spec->rels[BUILD]->rows);
	*rows = Min(Max(*rows, 1), rel->rows);
	foreach_ptr(Path, lookup, rel->pathlist)
	{
		const IndexPath *path = index_path_of(lookup);
		double entries;
		double fetched;
		Search search;

		if (path == NULL || lookup->param_info == NULL ||
			!bms_is_subset(PATH_REQ_OUTER(lookup), spec->rels[BUILD]->relids))
			continue;
		search = describe_index_search(root, spec, path);
		entries = Max(Min(path->indexselectivity * nkeys, 1), *rows / rel->rows) * rel->tuples;
		fetched = lookup->pathtype == T_IndexOnlyScan ? entries * (1 - rel->allvisfrac) : entries;
		if (search.nkeys > 0 && !search.has_range)
			best = Min(best, lookup_cost(nkeys, entries, fetched,
										 Min(fetched, rel->pages * sharers), rel->pages) +
								 nkeys * LISTING_COST + entries * rel->baserestrictcost.per_tuple);
	}
	return best / sharers;
}

/* Only the error guard cares.  The look must be cheap, so the probe side's rows must be common. */
bool
should_look_first(PlannerInfo *root, const SaltedJoinPath *join)
{
	const JoinSpec *spec = &join->spec;
	const Path *probe = linitial(join->path.custom_paths);

	return !spec->replaces_loop && join->path.path.parallel_workers == 0 &&
		   !join_rules(spec->type).sides[BUILD].preserved && probe->rows >= probe->total_cost &&
		   !may_run_again(root) && scans_plain_table(root, probe) &&
		   rel_may_fail(root, spec->rels[BUILD]);
}
