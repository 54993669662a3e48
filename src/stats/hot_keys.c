/*
 * hot_keys.c
 *	  What "hot" means, and the hot keys that the statistics predict.
 *
 * No function is ever called on a value from the statistics here, and a value that the user may
 * not see is not even copied.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_statistic_ext.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "statistics/statistics.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "expr/expr.h"
#include "settings.h"
#include "stats/hot_keys.h"

/* A hot key is cut into pieces that are each 1/HEALTHY_UNITS of its node's work. */
#define HEALTHY_UNITS 128

/* Statistics are stale once their table is this many times its size when they were taken. */
#define STALE_GROWTH 2

bool
share_is_hot(double share)
{
	/* The statistics keep frequencies as float4. */
	return (float4) share >= (float4) skewsalt_hot_threshold;
}

int
salt_count(double share)
{
	if (skewsalt_salt_buckets > 0)
		return skewsalt_salt_buckets;
	return (int) Max(ceil(Min(share, 1.0) * HEALTHY_UNITS), 1);
}

static HotKey *
make_hot_key(List *values, double share, bool declared)
{
	return palloc_copy((HotKey){values, share, declared, salt_count(share)});
}

Const *
make_key_value(Oid type, Datum value, bool isnull)
{
	const TypeCacheEntry *entry = lookup_type_cache(type, 0);

	return makeConst(type, -1, InvalidOid, entry->typlen,
					 isnull ? 0 : datumCopy(value, entry->typbyval, entry->typlen), isnull,
					 entry->typbyval);
}

static int
hottest_first(const ListCell *a, const ListCell *b)
{
	const HotKey *left = lfirst(a);
	const HotKey *right = lfirst(b);

	if (left->declared != right->declared)
		return right->declared - left->declared;
	return (right->share > left->share) - (right->share < left->share);
}

static List *
read_hot_values(HeapTuple statistics, Oid type, bool visible)
{
	double null_share = ((Form_pg_statistic) GETSTRUCT(statistics))->stanullfrac;
	List *keys = NIL;
	AttStatsSlot common;

	if (share_is_hot(null_share))
		keys = lappend(keys, make_hot_key(visible ? list_make1(make_key_value(type, 0, true)) : NIL,
										  null_share, false));

	if (!get_attstatsslot(&common, statistics, STATISTIC_KIND_MCV, InvalidOid,
						  ATTSTATSSLOT_NUMBERS | (visible ? ATTSTATSSLOT_VALUES : 0)))
		return keys;
	for (int i = 0; i < common.nnumbers && share_is_hot(common.numbers[i]); i++)
	{
		List *values = visible ? list_make1(make_key_value(type, common.values[i], false)) : NIL;

		keys = lappend(keys, make_hot_key(values, common.numbers[i], false));
	}
	free_attstatsslot(&common);
	return keys;
}

static bool
is_declared_for(const DeclaredSkew *skew, PlannerInfo *root, const Var *column)
{
	Index relid = column->varno;
	AttrNumber attnum = column->varattno;

	/* A declaration on a partitioned table holds for its partitions. */
	while (relid != skew->relid && attnum > 0 && root->append_rel_array &&
		   root->append_rel_array[relid])
	{
		CHECK_FOR_INTERRUPTS();
		attnum = root->append_rel_array[relid]->parent_colnos[attnum - 1];
		relid = root->append_rel_array[relid]->parent_relid;
	}
	return relid == skew->relid && (skew->attnum == InvalidAttrNumber || skew->attnum == attnum);
}

static bool
same_value(const Const *left, const Const *right)
{
	if (left->constisnull || right->constisnull)
		return left->constisnull == right->constisnull;
	return datum_image_eq(left->constvalue, right->constvalue, left->constbyval, left->constlen);
}

/* A value that the statistics do not know is guessed to have this share. */
static List *
declare_value(List *keys, Const *value, double share)
{
	CHECK_FOR_INTERRUPTS();
	foreach_ptr(HotKey, key, keys)
	{
		if (key->values != NIL && same_value(linitial(key->values), value))
		{
			key->declared = true;
			return keys;
		}
	}
	return lappend(keys, make_hot_key(list_make1(value), Max(share, skewsalt_hot_threshold), true));
}

/* The hot values of one expression of a key.  Notes in skew what it learns of the whole key. */
static List *
expression_hot_values(PlannerInfo *root, Node *expr, List *declared_skew, KeySkew *skew)
{
	Var *column = as_column(expr);
	VariableStatData variable;
	List *keys = NIL;

	examine_variable(root, expr, 0, &variable);
	if (HeapTupleIsValid(variable.statsTuple))
		keys = read_hot_values(variable.statsTuple, variable.atttype, skew->visible);
	else
		skew->has_statistics = false;
	ReleaseVariableStats(variable);

	foreach_ptr(DeclaredSkew, declared, declared_skew)
	{
		if (column == NULL || !is_declared_for(declared, root, column))
			continue;
		skew->declared = true;
		foreach_ptr(Const, value, declared->values)
			keys = declare_value(keys, value, 0.5 / list_length(declared->values));
	}
	return keys;
}

/* Pairs the hot prefixes of a key with the next column's hot values, as if independent. */
static List *
extend_keys(List *prefixes, List *values)
{
	List *keys = NIL;

	foreach_ptr(HotKey, prefix, prefixes)
	{
		foreach_ptr(HotKey, value, values)
		{
			bool declared = prefix->declared && value->declared;
			bool known = prefix->values != NIL && value->values != NIL;
			double share = prefix->share * value->share;

			CHECK_FOR_INTERRUPTS();
			if (share_is_hot(share) || (declared && list_length(keys) < MAX_SALT_BUCKETS))
				keys = lappend(
					keys,
					make_hot_key(known ? list_concat_copy(prefix->values, value->values) : NIL,
								 Max(share, skewsalt_hot_threshold), declared));
		}
	}
	return keys;
}

/* Extended statistics with an MCV list on exactly the key's columns. */
static StatisticExtInfo *
find_joint_statistics(PlannerInfo *root, List *key_exprs)
{
	Bitmapset *attnums = NULL;
	int relid = 0;

	foreach_ptr(Node, expr, key_exprs)
	{
		Var *column = as_column(expr);

		if (column == NULL || column->varattno <= 0 || (relid != 0 && column->varno != relid))
			return NULL;
		relid = column->varno;
		attnums = bms_add_member(attnums, column->varattno);
	}
	if (relid == 0 || root->simple_rel_array[relid] == NULL)
		return NULL;

	foreach_ptr(StatisticExtInfo, info, root->simple_rel_array[relid]->statlist)
	{
		if (info->kind == STATS_EXT_MCV && info->exprs == NIL && bms_equal(info->keys, attnums) &&
			info->inherit == planner_rt_fetch(relid, root)->inh)
			return info;
	}
	return NULL;
}

static List *
joint_hot_keys(StatisticExtInfo *info, List *key_exprs, bool visible)
{
	MCVList *common = statext_mcv_load(info->statOid, info->inherit);
	List *keys = NIL;

	for (uint32 i = 0; i < common->nitems && share_is_hot(common->items[i].frequency); i++)
	{
		MCVItem *item = &common->items[i];
		List *values = NIL;

		foreach_ptr(Node, expr, visible ? key_exprs : NIL)
		{
			int dimension = bms_member_index(info->keys, as_column(expr)->varattno);

			values =
				lappend(values, make_key_value(common->types[dimension], item->values[dimension],
											   item->isnull[dimension]));
		}
		keys = lappend(keys, make_hot_key(values, item->frequency, false));
	}
	return keys;
}

static bool
table_is_stale(Oid relid, BlockNumber pages)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class form;
	bool stale;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	form = (Form_pg_class) GETSTRUCT(tuple);
	stale = form->reltuples < 0 || (double) pages > (Max(form->relpages, 0) + 1.0) * STALE_GROWTH;
	ReleaseSysCache(tuple);
	return stale;
}

static bool
any_table_is_stale(PlannerInfo *root, List *key_exprs)
{
	Relids relids = pull_varnos(root, (Node *) key_exprs);

	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
	{
		RelOptInfo *rel =
			relid < root->simple_rel_array_size ? root->simple_rel_array[relid] : NULL;

		if (rel && rel->rtekind == RTE_RELATION &&
			table_is_stale(planner_rt_fetch(relid, root)->relid, rel->pages))
			return true;
	}
	return false;
}

KeySkew
estimate_key_skew(PlannerInfo *root, List *key_exprs, List *declared_skew)
{
	KeySkew skew = {.has_statistics = true, .sources = find_sources(root, (Node *) key_exprs)};
	StatisticExtInfo *joint = find_joint_statistics(root, key_exprs);

	skew.visible = may_see_sources(skew.sources);
	skew.row_sources = find_all_sources(root);
	skew.stale = any_table_is_stale(root, key_exprs);
	foreach_ptr(Node, expr, key_exprs)
	{
		List *values = expression_hot_values(root, expr, declared_skew, &skew);

		skew.hot_keys =
			foreach_current_index(expr) == 0 ? values : extend_keys(skew.hot_keys, values);
	}
	if (joint && !skew.declared)
		skew.hot_keys = joint_hot_keys(joint, key_exprs, skew.visible);

	list_sort(skew.hot_keys, hottest_first);
	return skew;
}

KeySkew
estimate_column_skew(Oid relid, AttrNumber attnum)
{
	KeySkew skew = {.visible = may_see_column(relid, attnum),
					.sources = column_as_sources(relid, attnum)};
	HeapTuple statistics = NULL;

	/* Statistics that cover the children stay behind when the last child is dropped. */
	for (int inherited = has_subclass(relid); inherited >= 0 && statistics == NULL; inherited--)
		statistics = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(relid), Int16GetDatum(attnum),
									 BoolGetDatum(inherited));
	if (statistics == NULL)
		return skew;

	skew.has_statistics = true;
	skew.hot_keys = read_hot_values(statistics, get_atttype(relid, attnum), skew.visible);
	ReleaseSysCache(statistics);
	list_sort(skew.hot_keys, hottest_first);
	return skew;
}
