/*
 * feed_paths.c
 *	  Makes the paths that read only the first rows of each key, for a Sort to choose from.
 *
 *		FROM subscriptions s JOIN posts p USING (community) WHERE s.reader = 42
 *		ORDER BY p.score DESC LIMIT 20
 *
 * This needs a btree on the key and then the order, and that nothing above the scan rejects a row.
 * So the table must be the block's only one, or the last to be joined.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_proc.h"
#include "optimizer/cost.h"
#include "optimizer/paramassign.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "earlystop/early_stop_plan.h"
#include "planner/analysis/row_locks.h"
#include "planner/cost/paths.h"
#include "planner/earlystop/early_stop_paths.h"
#include "planner/estimate/estimates.h"
#include "runtime/plan_fields.h"
#include "settings.h"

/* For a list and for a LIMIT that are parameters. */
#define USUAL_KEYS 10
#define USUAL_LIMIT 20

/* How an index has the rows that agree in its first columns. */
typedef struct KeyOrder
{
	int nkeys;
	ScanDirection direction;
	List *pathkeys; /* some or all of those that are wanted */
} KeyOrder;

static Plan *
create_feed(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
			List *children)
{
	return make_bounded_scan(root, &salted_feed_scan_methods, path, tlist, children);
}

static const CustomPathMethods feed_methods = {"SaltedFeed", create_feed};

static List *
order_after_keys(PlannerInfo *root, const IndexOptInfo *index, int nkeys, ScanDirection direction)
{
	IndexOptInfo rest = *index;
	List *pathkeys;
	int count;

	rest.indextlist = list_copy_tail(index->indextlist, nkeys);
	rest.nkeycolumns -= nkeys;
	rest.sortopfamily += nkeys;
	rest.opcintype += nkeys;
	rest.indexcollations += nkeys;
	rest.reverse_sort += nkeys;
	rest.nulls_first += nkeys;
	pathkeys = build_index_pathkeys(root, &rest, direction);
	(void) pathkeys_count_contained_in(root->sort_pathkeys, pathkeys, &count);
	return list_truncate(pathkeys, count);
}

/* A column that equals a constant has no pathkey, so the first fit has the fewest keys. */
static bool
find_key_order(PlannerInfo *root, const IndexOptInfo *index, KeyOrder *order)
{
	for (int nkeys = 1; index->relam == BTREE_AM_OID && nkeys < index->nkeycolumns; nkeys++)
	{
		for (int backward = 0; backward < 2; backward++)
		{
			ScanDirection direction = backward ? BackwardScanDirection : ForwardScanDirection;

			*order = (KeyOrder){nkeys, direction, order_after_keys(root, index, nkeys, direction)};
			if (order->pathkeys != NIL)
				return true;
		}
	}
	return false;
}

/* Across a time zone's change of clocks, two different keys may equal the same row. */
static bool
is_exact_equality(Oid opno, Oid family)
{
	return get_op_opfamily_strategy(opno, family) == BTEqualStrategyNumber &&
		   op_volatile(opno) == PROVOLATILE_IMMUTABLE;
}

/* Whether the scan fixes each of the keys, by a value or by its one list, which goes in *list. */
static bool
fixes_keys(const IndexPath *scan, int nkeys, const IndexClause **list)
{
	Bitmapset *fixed = NULL;

	*list = NULL;
	foreach_node(IndexClause, clause, scan->indexclauses)
	{
		Oid family = scan->indexinfo->opfamily[clause->indexcol];

		foreach_node(RestrictInfo, qual, clause->indexquals)
		{
			const ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) qual->clause;
			Oid opno = IsA(any, OpExpr) ? ((const OpExpr *) any)->opno : InvalidOid;

			if (IsA(any, ScalarArrayOpExpr))
			{
				opno = any->opno;
				if (*list || clause->indexcol >= nkeys || list_length(clause->indexquals) > 1 ||
					!is_exact_equality(opno, family))
					return false;
				*list = clause;
			}
			if (clause->indexcol < nkeys && is_exact_equality(opno, family))
				fixed = bms_add_member(fixed, clause->indexcol);
		}
	}
	return bms_num_members(fixed) == nkeys;
}

/* Returns how many keys it should have. */
static double
plan_list(PlannerInfo *root, const IndexPath *scan, const IndexClause *list, FeedPlan *plan)
{
	const ScalarArrayOpExpr *any =
		castNode(ScalarArrayOpExpr, linitial_node(RestrictInfo, list->indexquals)->clause);
	const Const *values = (Const *) estimate_expression_value(root, lsecond(any->args));
	const ArrayType *array;
	Oid column_type;
	Oid key_type;

	op_input_types(any->opno, &column_type, &key_type);
	plan->compare_keys = get_opfamily_proc(scan->indexinfo->opfamily[list->indexcol], key_type,
										   key_type, BTORDER_PROC);
	plan->param_id = generate_new_exec_param(root, key_type, -1, any->inputcollid)->paramid;
	if (!IsA(values, Const) || values->constisnull)
		return USUAL_KEYS;
	array = DatumGetArrayTypeP(values->constvalue);
	return Max(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)), 1);
}

static bool
has_hot_key(PlannerInfo *root, const IndexOptInfo *index, int nkeys, double limit)
{
	for (int i = 0; i < nkeys; i++)
	{
		if (hottest_key_rows(
				root, (Node *) list_nth_node(TargetEntry, index->indextlist, i)->expr) > limit)
			return true;
	}
	return false;
}

/* NULL unless some key should have more rows than are wanted. */
static Path *
make_feed(PlannerInfo *root, const IndexPath *whole, const KeyOrder *order, const IndexClause *list)
{
	RelOptInfo *rel = whole->path.parent;
	double limit = root->limit_tuples > 0 ? root->limit_tuples : USUAL_LIMIT;
	FeedPlan plan = {0};
	double keys = list ? plan_list(root, whole, list, &plan) : 1;
	double share = Min(keys * limit / whole->path.rows, 1);
	IndexPath *scan;
	Path *input;
	CustomPath *feed;

	if ((list && !OidIsValid(plan.compare_keys)) ||
		(share > 0.5 && !IS_OTHER_REL(rel) && !skewsalt_debug_turn_rows &&
		 !has_hot_key(root, whole->indexinfo, order->nkeys, limit)))
		return NULL;

	scan = palloc_copy(*whole);
	scan->indexscandir = order->direction;
	scan->path.pathkeys = order->pathkeys;
	input = &scan->path;
	if (list_length(order->pathkeys) < list_length(root->sort_pathkeys))
		input = (Path *) create_incremental_sort_path(root, rel, input, root->sort_pathkeys,
													  list_length(order->pathkeys), limit);

	feed = makeNode(CustomPath);
	init_salted_path(feed, &feed_methods, rel, whole->path.pathtarget, list_make1(input), 0);
	feed->flags = 0;
	feed->custom_private = pack_plan(&plan, NO_FIELDS);
	feed->path.param_info = whole->path.param_info;
	feed->path.rows = clamp_row_est(share * whole->path.rows);
	feed->path.startup_cost = whole->path.startup_cost;
	feed->path.total_cost =
		whole->path.startup_cost + share * (whole->path.total_cost - whole->path.startup_cost);
	return &feed->path;
}

/* With outer rels, it takes keys from them.  Without, it needs a list. */
static Path *
feed_from_table(PlannerInfo *root, RelOptInfo *rel, Relids outer)
{
	foreach_node(IndexOptInfo, index, rel->indexlist)
	{
		KeyOrder order;

		if (!find_key_order(root, index, &order))
			continue;
		foreach_ptr(Path, path, paths_by_indexes(root, rel, list_make1(index)))
		{
			const IndexPath *scan = as_btree_scan(path);
			const IndexClause *list;

			if (scan && bms_is_subset(PATH_REQ_OUTER(path), outer) &&
				fixes_keys(scan, order.nkeys, &list) &&
				(outer ? path->param_info != NULL : list != NULL))
				return make_feed(root, scan, &order, list);
		}
	}
	return NULL;
}

static bool
may_feed(PlannerInfo *root, RelOptInfo *rel)
{
	if (root->sort_pathkeys == NIL || root->parse->limitOption == LIMIT_OPTION_WITH_TIES ||
		!row_locks_allow(USE_BOUND, root) || root->placeholder_list != NIL ||
		root->hasPseudoConstantQuals || !bms_is_empty(rel->lateral_relids))
		return false;
	foreach_node(PathKey, key, root->sort_pathkeys)
	{
		if (!relation_can_be_sorted_early(root, rel, key->pk_eclass, false))
			return false;
	}
	return true;
}

Path *
make_list_feed(PlannerInfo *root, RelOptInfo *rel)
{
	foreach_node(RestrictInfo, condition, rel->baserestrictinfo)
	{
		if (IsA(condition->clause, ScalarArrayOpExpr) || condition->orclause)
			return may_feed(root, rel) ? scan_partitions(root, rel, NULL, feed_from_table) : NULL;
	}
	return NULL;
}

Path *
make_join_feed(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
			   JoinType jointype, JoinPathExtraData *extra)
{
	Path *keys = outer_rel->cheapest_total_path;
	JoinCostWorkspace workspace;
	NestPath *loop;
	Path *feed;

	if ((jointype != JOIN_INNER && jointype != JOIN_UNIQUE_OUTER) ||
		inner_rel->reloptkind != RELOPT_BASEREL || keys->param_info || extra->inner_unique ||
		!may_feed(root, inner_rel) ||
		(feed = scan_partitions(root, inner_rel, outer_rel->relids, feed_from_table)) == NULL)
		return NULL;
	if (jointype == JOIN_UNIQUE_OUTER)
	{
		keys = (Path *) create_unique_path(root, outer_rel, keys, extra->sjinfo);
		jointype = JOIN_INNER;
	}

	initial_cost_nestloop(root, &workspace, jointype, keys, feed, extra);
	loop = create_nestloop_path(root, joinrel, jointype, &workspace, extra, keys, feed,
								extra->restrictlist, NIL, NULL);
	loop->jpath.path.rows = Min(joinrel->rows, keys->rows * feed->rows);
	return loop->jpath.joinrestrictinfo == NIL ? &loop->jpath.path : NULL;
}
