/*
 * fetch_paths.c
 *	  Finds the way to fetch all the rows of a block that wants only the first few.
 *
 * By the time that core has chosen a path it has freed those that lost, and one that loses for the
 * average key may be the only hope for a rare one.  So we keep our own, as the rels are planned.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "expr/expr.h"
#include "planner/analysis/other_extensions.h"
#include "planner/analysis/path_tree.h"
#include "planner/context/statement.h"
#include "planner/cost/margins.h"
#include "planner/earlystop/early_stop_paths.h"
#include "settings.h"

Fetches *
fetches_of(PlannerInfo *root)
{
	return form_state(&root->query_pathkeys, sizeof(Fetches));
}

bool
wants_first_rows(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return (query->limitCount ||
			(root->tuple_fraction == 1 && query->targetList == NIL && !query->limitOffset)) &&
		   (query->groupClause || !(query->hasAggs || root->hasHavingQual)) &&
		   !query->groupingSets && !query->hasWindowFuncs && !query->hasTargetSRFs &&
		   !query->setOperations && !current_statement->is_hinted && !scans_are_pinned();
}

List *
paths_by_indexes(PlannerInfo *root, RelOptInfo *rel, List *indexes)
{
	RelOptInfo saved = *rel;
	List *wanted_order = root->query_pathkeys;
	List *paths;

	/* To work out the indexes' orders would take half of the time. */
	root->query_pathkeys = NIL;
	rel->indexlist = indexes;
	rel->pathlist = NIL;
	rel->consider_parallel = false;
	create_index_paths(root, rel);
	paths = rel->pathlist;
	root->query_pathkeys = wanted_order;
	rel->indexlist = saved.indexlist;
	rel->pathlist = saved.pathlist;
	rel->consider_parallel = saved.consider_parallel;
	return paths;
}

IndexPath *
as_btree_scan(Path *path)
{
	if (IsA(path, BitmapHeapPath))
		path = ((BitmapHeapPath *) path)->bitmapqual;
	return IsA(path, IndexPath) && ((IndexPath *) path)->indexinfo->relam == BTREE_AM_OID &&
				   enable_indexscan ?
			   (IndexPath *) path :
			   NULL;
}

bool
scan_has_filter(const IndexPath *scan)
{
	foreach_node(RestrictInfo, condition, scan->indexinfo->indrestrictinfo)
	{
		if (!condition->pseudoconstant &&
			!is_redundant_with_indexclauses(condition, scan->indexclauses))
			return true;
	}
	return false;
}

/* Core has left out the partitions that cannot match, and the levels between. */
static List *
partition_paths(const RelOptInfo *rel)
{
	foreach_ptr(Path, path, rel->pathlist)
	{
		if (IsA(path, AppendPath) || IsA(path, MergeAppendPath))
			return input_paths(path);
	}
	return NIL;
}

Path *
scan_partitions(PlannerInfo *root, RelOptInfo *rel, Relids outer, TableScanner scan)
{
	const RangeTblEntry *rte = root->simple_rte_array[rel->relid];
	List *scans = NIL;

	if (!rte->inh)
		return rte->rtekind == RTE_RELATION && !rte->tablesample && !rel->fdwroutine ?
				   scan(root, rel, outer) :
				   NULL;

	foreach_ptr(Path, child, partition_paths(rel))
	{
		Path *path = scan_partitions(root, child->parent, outer, scan);

		if (path == NULL ||
			(scans && !bms_equal(PATH_REQ_OUTER(path), PATH_REQ_OUTER((Path *) linitial(scans)))))
			return NULL;
		scans = lappend(scans, path);
	}
	if (scans == NIL)
		return NULL;
	return (Path *) create_append_path(root, rel, scans, NIL, NIL,
									   PATH_REQ_OUTER((Path *) linitial(scans)), 0, false, -1);
}

/* The cheapest by other indexes than these.  A bitmap could not be stopped while it is made. */
static Path *
find_selective_scan(const List *paths, const List *walked)
{
	foreach_ptr(Path, path, paths)
	{
		IndexPath *scan = as_btree_scan(path);

		if (path->param_info || (scan && list_member_ptr(walked, scan->indexinfo)))
			continue;
		if (scan && (scan->indexclauses || scan->indexinfo->indpred))
			return &scan->path; /* core never frees an IndexPath */
		if (IsA(path, BitmapHeapPath))
			return palloc_copy(*(BitmapHeapPath *) path);
	}
	return NULL;
}

/* A rare key's rows are soonest found by an index, even if the average key's are not. */
static Path *
fetch_from_table(PlannerInfo *root, RelOptInfo *rel, Relids outer)
{
	List *walked = NIL;
	Cost dearest = 0;
	Path *scan;

	foreach_ptr(Path, path, rel->pathlist)
	{
		int presorted = 0;

		(void) pathkeys_count_contained_in(root->sort_pathkeys, path->pathkeys, &presorted);
		if (presorted > 0 && IsA(path, IndexPath))
			walked = lappend(walked, ((IndexPath *) path)->indexinfo);
		dearest = Max(dearest, path->total_cost);
	}

	scan = find_selective_scan(rel->pathlist, walked);
	if (scan == NULL && dearest < TRIVIAL_COST && !IS_OTHER_REL(rel) && !skewsalt_debug_turn_rows)
		return NULL;
	if (scan == NULL)
		scan = find_selective_scan(
			paths_by_indexes(root, rel, list_difference_ptr(rel->indexlist, walked)), NIL);
	return scan ? scan : create_seqscan_path(root, rel, NULL, 0);
}

/* Whether an index gives just the wanted rows in the wanted order, so that nothing can go wrong. */
static bool
has_exact_index(const PlannerInfo *root, const RelOptInfo *rel)
{
	foreach_ptr(IndexPath, scan, rel->pathlist)
	{
		if (IsA(scan, IndexPath) && !scan_has_filter(scan) &&
			(root->sort_pathkeys ? pathkeys_contained_in(root->sort_pathkeys, scan->path.pathkeys) :
								   list_length(rel->pathlist) == 1))
			return true;
	}
	return false;
}

/* Whether the statistics say outright that a walk would reject few rows. */
static bool
is_dense(const RelOptInfo *rel)
{
	int nfilters = 0;

	if (rel->rows < DENSE_SHARE * rel->tuples || skewsalt_debug_turn_rows)
		return false;
	foreach_node(RestrictInfo, condition, rel->baserestrictinfo)
	{
		const OpExpr *test = (OpExpr *) condition->clause;

		if (!IsA(test, NullTest) &&
			!(nfilters++ == 0 && IsA(test, OpExpr) && as_column(linitial(test->args)) &&
			  IsA(llast(test->args), Const)))
			return false;
	}
	return true;
}

void
note_table_fetch(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	Fetches *fetches;

	if (root->tuple_fraction <= 0 || rel->baserestrictinfo == NIL || !wants_first_rows(root) ||
		is_grouped(root->parse) || !bms_equal(rel->relids, root->all_baserels) ||
		IS_DUMMY_REL(rel) || has_exact_index(root, rel) || (!rte->inh && is_dense(rel)))
		return;
	fetches = fetches_of(root);
	fetches->whole = scan_partitions(root, rel, NULL, fetch_from_table);
	fetches->feed = make_list_feed(root, rel);
}

static void
keep_cheaper(Path **kept, Path *path)
{
	if (path && (*kept == NULL || compare_path_costs(path, *kept, TOTAL_COST) < 0))
		*kept = path;
}

/* GEQO frees the rels of its trials, which it makes in another context. */
void
note_join_fetch(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
				RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra)
{
	Fetches *fetches;

	if (root->tuple_fraction <= 0 || !wants_first_rows(root) || is_grouped(root->parse) ||
		!bms_is_subset(root->all_baserels, joinrel->relids) ||
		CurrentMemoryContext != root->planner_cxt)
		return;

	fetches = fetches_of(root);
	foreach_ptr(Path, path, joinrel->pathlist)
	{
		if ((IsA(path, NestPath) || IsA(path, HashPath) || IsA(path, MergePath)) &&
			path->param_info == NULL &&
			(root->sort_pathkeys == NIL || path->pathkeys == NIL ||
			 linitial(path->pathkeys) != linitial(root->sort_pathkeys)))
		{
			keep_cheaper(&fetches->whole, copy_with_input(path, 0, linitial(input_paths(path))));
			break;
		}
	}
	keep_cheaper(&fetches->feed,
				 make_join_feed(root, joinrel, outer_rel, inner_rel, jointype, extra));
}
