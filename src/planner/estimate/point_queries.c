/*
 * point_queries.c
 *	  Recognizes a point query that selects no hot key, without reading a table.
 *
 *		FROM users u JOIN orders o ON o.user_id = u.id WHERE u.email = 'ann@example.com'
 *
 * Tracing the hot keys would add several percent to "the orders of the user with this email".  So
 * each backend remembers the hashes of the hot users' emails, and traces only a query that has one.
 *
 * The entries serve every role, because rights are checked at each use, and a role that passes sees
 * all the rows.  An entry that is out of date costs only the better plan: the query gets core's.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_statistic.h"
#include "parser/parsetree.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "expr/expr.h"
#include "planner/estimate/estimates.h"
#include "planner/estimate/row_peek.h"
#include "stats/visibility.h"

#define MAX_ENTRIES 32
#define MAX_HOT_ROWS 128

/* Nothing tells us of an UPDATE, so an entry expires. */
#define LIFETIME_MS 60000

/* It is compared as bytes, so it has no padding. */
typedef struct PointShape
{
	Oid table; /* of the one row */
	Oid joined_table;
	Oid equality;
	Oid collation;
	AttrNumber name_column;
	AttrNumber key_column;
	AttrNumber joined_column;
	int16 joins_children;
} PointShape;

typedef struct HotNames
{
	PointShape shape;
	TimestampTz read_at; /* 0 if the entry is free */
	Oid hash_function;	 /* for the filter's constant */
	int count;
	uint32 hashes[MAX_HOT_ROWS];
} HotNames;

typedef struct PointQuery
{
	PlannerInfo *root;
	List *classes;
	const OpExpr *filter;
	const JoinColumn *key;
	const JoinColumn *joined;
	PointShape shape;
} PointQuery;

static HotNames entries[MAX_ENTRIES];

static void
forget_table(Datum argument, Oid table)
{
	for (HotNames *entry = entries; entry < entries + MAX_ENTRIES; entry++)
	{
		if (!OidIsValid(table) || table == entry->shape.table || table == entry->shape.joined_table)
			entry->read_at = 0;
	}
}

static void
forget_all(Datum argument, int cache, uint32 hash)
{
	forget_table(argument, InvalidOid);
}

static uint32
hash_name(const PointQuery *point, Oid function, const Const *name)
{
	return DatumGetUInt32(OidFunctionCall1Coll(function, point->shape.collation, name->constvalue));
}

/* Returns false if the key's row cannot be read. */
static bool
add_hot_name(const PointQuery *point, Datum key, Oid hash_function, HotNames *names)
{
	const Const *name;
	List *rows;

	if (!peek_at_rows(point->root, point->classes, point->key, key, &rows))
		return false;
	if (rows == NIL)
		return true;
	name = ((Const **) linitial(rows))[point->shape.name_column];
	if (name && !name->constisnull)
		names->hashes[names->count++] = hash_name(point, hash_function, name);
	return name != NULL;
}

static bool
read_hot_names(const PointQuery *point, HotNames *names)
{
	const Var *column = as_column(linitial(point->filter->args));
	VariableStatData variable;
	AttStatsSlot common = {0};
	Oid column_hash;
	bool complete;

	if (!op_hashjoinable(point->shape.equality, column->vartype) ||
		!get_op_hash_functions(point->shape.equality, &column_hash, &names->hash_function))
		return false;

	examine_variable(point->root, (Node *) point->joined->var, 0, &variable);
	complete = HeapTupleIsValid(variable.statsTuple) &&
			   get_attstatsslot(&common, variable.statsTuple, STATISTIC_KIND_MCV, InvalidOid,
								ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);
	ReleaseVariableStats(variable);

	for (int i = 0; complete && i < Min(common.nvalues, MAX_HOT_ROWS) &&
					share_misleads(common.numbers[i], point->joined->distinct);
		 i++)
		complete = add_hot_name(point, common.values[i], column_hash, names);
	free_attstatsslot(&common);
	return complete;
}

/* A new entry replaces the oldest. */
static const HotNames *
store_hot_names(const HotNames *names)
{
	static bool hears_of_changes = false;
	HotNames *oldest = entries;

	if (!hears_of_changes)
	{
		CacheRegisterRelcacheCallback(forget_table, 0);
		CacheRegisterSyscacheCallback(STATRELATTINH, forget_all, 0);
		CacheRegisterSyscacheCallback(AMPROCNUM, forget_all, 0); /* a hash function may be gone */
		hears_of_changes = true;
	}
	for (HotNames *entry = entries; entry < entries + MAX_ENTRIES; entry++)
	{
		if (entry->read_at < oldest->read_at)
			oldest = entry;
	}
	*oldest = *names;
	return oldest;
}

static const HotNames *
recall_hot_names(const PointShape *shape)
{
	for (const HotNames *entry = entries; entry < entries + MAX_ENTRIES; entry++)
	{
		if (entry->read_at != 0 && memcmp(&entry->shape, shape, sizeof(PointShape)) == 0 &&
			!TimestampDifferenceExceeds(entry->read_at, GetCurrentStatementStartTimestamp(),
										LIFETIME_MS))
			return entry;
	}
	return NULL;
}

static bool
names_cold_row(const PointQuery *point)
{
	const HotNames *names = recall_hot_names(&point->shape);
	uint32 hash;

	if (names == NULL)
	{
		HotNames fresh = {.shape = point->shape, .read_at = GetCurrentStatementStartTimestamp()};

		if (!read_hot_names(point, &fresh))
			return false;
		names = store_hot_names(&fresh);
	}

	hash = hash_name(point, names->hash_function, lsecond(point->filter->args));
	for (int i = 0; i < names->count; i++)
	{
		if (names->hashes[i] == hash)
			return false;
	}
	return true;
}

/* Whether the join returns rows of the other table that do not match this one's. */
static bool
may_be_unmatched(const PlannerInfo *root, const RelOptInfo *rel)
{
	const SpecialJoinInfo *join = root->join_info_list ? linitial(root->join_info_list) : NULL;

	return join && join->jointype != JOIN_SEMI &&
		   (join->jointype == JOIN_FULL || bms_overlap(rel->relids, join->syn_righthand));
}

/* Fills in the filter and the shape.  Returns false if there is no such query for this role. */
static bool
describe_point_query(PointQuery *point)
{
	const RangeTblEntry *table = planner_rt_fetch(point->key->rel->relid, point->root);
	const RangeTblEntry *joined = planner_rt_fetch(point->joined->rel->relid, point->root);
	PointShape *shape = &point->shape;

	if (!point->key->is_unique || point->joined->hottest_share == 0 ||
		joined->rtekind != RTE_RELATION || may_be_unmatched(point->root, point->key->rel) ||
		(point->filter = find_pinning_filter(point->key->rel, NULL)) == NULL)
		return false;

	*shape = (PointShape){.table = table->relid,
						  .joined_table = joined->relid,
						  .equality = point->filter->opno,
						  .collation = point->filter->inputcollid,
						  .name_column = as_column(linitial(point->filter->args))->varattno,
						  .key_column = point->key->var->varattno,
						  .joined_column = point->joined->var->varattno,
						  .joins_children = joined->inh};
	return may_read_now(table, shape->key_column) &&
		   may_see_column(shape->table, shape->name_column) &&
		   may_see_column(shape->joined_table, shape->joined_column);
}

bool
is_cold_point_query(PlannerInfo *root, List *classes)
{
	/* One cold key bounds the join's rows, whatever its other columns hold. */
	foreach_ptr(JoinClass, class, bms_num_members(root->all_baserels) == 2 ? classes : NIL)
	{
		const List *columns = class->columns;

		for (int side = 0; side < 2 && list_length(columns) == 2; side++)
		{
			PointQuery point = {.root = root,
								.classes = classes,
								.key = list_nth(columns, side),
								.joined = list_nth(columns, 1 - side)};

			if (describe_point_query(&point) && names_cold_row(&point))
			{
				root->glob->dependsOnRole = true;
				return true;
			}
		}
	}
	return false;
}
