/*
 * column_skew.c
 *	  skewsalt.hot_keys(), hot_columns and distribution(): the skew of a table's columns.
 */
#include "postgres.h"

#include <math.h>

#include "access/heapam.h"
#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "parser/parse_relation.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/typcache.h"

#include "compat.h"
#include "diagnostics/display.h"
#include "planner/analysis/other_extensions.h"
#include "runtime/exchange.h"
#include "settings.h"
#include "stats/hot_keys.h"
#include "stats/hot_set.h"

#define ASK_THE_SHARDS "Call skewsalt.hot_keys() on the shards, through run_command_on_shards()."

PG_FUNCTION_INFO_V1(skewsalt_hot_keys);
PG_FUNCTION_INFO_V1(skewsalt_hot_columns);
PG_FUNCTION_INFO_V1(skewsalt_distribution);

static bool
is_analyzable(char relkind)
{
	return relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE ||
		   relkind == RELKIND_MATVIEW || relkind == RELKIND_FOREIGN_TABLE;
}

static bool
is_hashable(Oid type)
{
	return OidIsValid(lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC)->hash_proc);
}

static bool
may_read_all_columns(Oid relid)
{
	bool dropped = false;

	return pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &dropped) == ACLCHECK_OK;
}

/* Whether the user may select at least one column. */
static bool
may_read_table(Oid relid)
{
	return may_read_all_columns(relid) ||
		   pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

/* Opens an analyzable relation that the user may read. */
static Relation
open_table_argument(Oid relid)
{
	char relkind = get_rel_relkind(relid);

	if (!relkind)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	if (!is_analyzable(relkind))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table or materialized view", get_rel_name(relid)),
				errdetail_relkind_not_supported(relkind));
	if (!may_read_table(relid))
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(relkind), get_rel_name(relid));
	return relation_open(relid, AccessShareLock);
}

/* Finds a hashable column that the user may read. */
static Form_pg_attribute
find_column_argument(Relation table, const char *name)
{
	Oid relid = RelationGetRelid(table);
	int attnum = attnameAttNum(table, name, false);
	Form_pg_attribute column;

	if (attnum == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" does not exist", name,
					   RelationGetRelationName(table)));
	if (!may_read_all_columns(relid) &&
		pg_attribute_aclcheck(relid, attnum, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error_col(ACLCHECK_NO_PRIV, OBJECT_COLUMN, RelationGetRelationName(table), name);

	column = TupleDescAttr(RelationGetDescr(table), attnum - 1);
	if (!is_hashable(column->atttypid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("could not identify a hash function for type %s",
					   format_type_be(column->atttypid)),
				errdetail("Column \"%s\" cannot be the key of a salted node.", name));
	return column;
}

/* The planner's estimate for the table and its children, which is what the statistics cover. */
static double
estimate_table_rows(Oid relid)
{
	List *members = find_all_inheritors(relid, NoLock, NULL);
	double total = 0;

	foreach_oid(member_id, members)
	{
		Relation member = try_relation_open(member_id, AccessShareLock);
		BlockNumber pages;
		double rows = 0;
		double all_visible;

		if (!member)
			continue;
		if (member->rd_rel->relkind != RELKIND_PARTITIONED_TABLE && !RELATION_IS_OTHER_TEMP(member))
			estimate_rel_size(member, NULL, &pages, &rows, &all_visible);
		total += Max(rows, 0);
		relation_close(member, AccessShareLock);
	}
	return total;
}

/* The columns that can be keys, and whose statistics the user may see. */
static List *
visible_columns(Relation table)
{
	List *columns = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);

		if (!column->attisdropped && is_hashable(column->atttypid) &&
			may_see_column(RelationGetRelid(table), column->attnum))
			columns = lappend(columns, column);
	}
	return columns;
}

/* Returns the names of the columns that have no statistics. */
static List *
return_hot_keys(ReturnSetInfo *result, Relation table, List *columns, bool only_top)
{
	Oid relid = RelationGetRelid(table);
	double table_rows = estimate_table_rows(relid);
	List *unanalyzed = NIL;

	foreach_ptr(FormData_pg_attribute, column, columns)
	{
		KeySkew skew = estimate_column_skew(relid, column->attnum);

		for (int i = 0; i < Min(list_length(skew.hot_keys), only_top ? 1 : INT_MAX); i++)
		{
			HotKey *key = list_nth(skew.hot_keys, i);
			NullableDatum row[] = {
				{ObjectIdGetDatum(relid)},
				{NameGetDatum(&column->attname)},
				text_field(key_text(key->values)),
				{Float4GetDatum((float4) key->share)},
				{Int64GetDatum((int64) rint(key->share * table_rows))},
				{Int32GetDatum(only_top ? list_length(skew.hot_keys) : salt_count(key->share))},
			};

			/* Only hot_columns names the table. */
			return_row(result, row + !only_top, (int) lengthof(row) - !only_top);
		}

		/* ANALYZE stores nothing for an empty table. */
		if (!skew.has_statistics && table_rows > 0)
			unanalyzed = lappend(unanalyzed, NameStr(column->attname));
	}
	return unanalyzed;
}

Datum
skewsalt_hot_keys(PG_FUNCTION_ARGS)
{
	Relation table = open_table_argument(PG_GETARG_OID(0));
	const char *name = RelationGetRelationName(table);
	List *columns = PG_NARGS() > 1 ?
						list_make1(find_column_argument(table, NameStr(*PG_GETARG_NAME(1)))) :
						visible_columns(table);
	List *unanalyzed = NIL;

	InitMaterializedSRF(fcinfo, 0);
	if (check_enable_rls(RelationGetRelid(table), InvalidOid, true) == RLS_ENABLED)
		ereport(NOTICE, errmsg("row-level security hides the statistics of table \"%s\"", name));
	else if (is_distributed(RelationGetRelid(table)))
		ereport(NOTICE,
				errmsg("table \"%s\" is distributed, so its statistics are in its shards", name),
				errhint(ASK_THE_SHARDS));
	else
		unanalyzed = return_hot_keys((ReturnSetInfo *) fcinfo->resultinfo, table, columns, false);

	if (list_length(unanalyzed) > 1 && list_length(unanalyzed) == list_length(columns))
		ereport(NOTICE, errmsg("table \"%s\" has no statistics; run ANALYZE", name));
	else
	{
		foreach_ptr(char, column, unanalyzed)
			ereport(NOTICE, errmsg("column \"%s\" of table \"%s\" has no statistics; run ANALYZE",
								   column, name));
	}
	relation_close(table, AccessShareLock);
	return (Datum) 0;
}

static List *
readable_user_tables(void)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	List *relids = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)))
	{
		Form_pg_class table = (Form_pg_class) GETSTRUCT(tuple);

		if (table->oid >= FirstNormalObjectId && is_analyzable(table->relkind) &&
			may_read_table(table->oid))
			relids = lappend_oid(relids, table->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	return relids;
}

/* Holds memory and a lock for one table at a time, since a database can have very many. */
Datum
skewsalt_hot_columns(PG_FUNCTION_ARGS)
{
	List *relids = readable_user_tables();
	MemoryContext table_context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt table", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context;

	if (is_distributed(InvalidOid))
		ereport(NOTICE, errmsg("the statistics of distributed tables are in their shards"),
				errhint(ASK_THE_SHARDS));
	InitMaterializedSRF(fcinfo, 0);
	caller_context = MemoryContextSwitchTo(table_context);
	foreach_oid(relid, relids)
	{
		Relation table = try_relation_open(relid, AccessShareLock);

		CHECK_FOR_INTERRUPTS();
		if (!table)
			continue;
		if (!RELATION_IS_OTHER_TEMP(table))
			return_hot_keys((ReturnSetInfo *) fcinfo->resultinfo, table, visible_columns(table),
							true);
		relation_close(table, AccessShareLock);
		MemoryContextReset(table_context);
	}
	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(table_context);
	return (Datum) 0;
}

typedef struct Tally
{
	int npartitions;
	uint64 partition_rows[MAX_PARTITIONS];
	uint64 hot_key_rows[MAX_HOT_KEYS]; /* not yet in partition_rows */
	uint64 total_rows;
} Tally;

static int
checked_count(const char *name, int count, int min, int max)
{
	if (count < min || count > max)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be between %d and %d, not %d", name, min, max, count));
	return count;
}

static void
tally_batch(Tally *tally, HotSet *hot, Column keys, int nrows)
{
	Selection all;
	uint32 hashes[BATCH_ROWS];

	select_all(&all, nrows);
	keys_hash(hot->options.keys, 1, &keys, &all, hashes);
	hot_set_observe(hot, &keys, &all, hashes);
	for (int row = 0; row < nrows; row++)
	{
		int index = hot_set_find(hot, hashes[row]);

		if (index >= 0)
			tally->hot_key_rows[index]++;
		else
			tally->partition_rows[partition_of(hashes[row], 0, tally->npartitions)]++;
	}
	tally->total_rows += nrows;
}

/* Deals each hot key's rows evenly among its salt values. */
static void
salt_hot_keys(Tally *tally, const HotSet *hot, int salt_buckets)
{
	for (int index = 0; index < hot->count; index++)
	{
		uint64 rows = tally->hot_key_rows[index];
		uint32 salts = salt_buckets > 0 ?
						   salt_buckets :
						   salt_count((double) rows / (double) Max(tally->total_rows, 1));

		for (uint32 salt = 0; salt < salts; salt++)
			tally->partition_rows[partition_of(hot->hashes[index], salt, tally->npartitions)] +=
				rows / salts + (salt < rows % salts);
	}
}

/*
 * The rows pass through the nodes' own hashing, hot-key detection and routing, and are counted
 * instead of stored.  They come from an ordinary SELECT, so row-level security applies.
 */
static void
tally_column(Tally *tally, Relation table, Form_pg_attribute column, int salt_buckets)
{
	char *query =
		psprintf("SELECT %s FROM %s", quote_identifier(NameStr(column->attname)),
				 quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table)),
											RelationGetRelationName(table)));
	Meter meter = {.own = palloc0(sizeof(ParticipantCounters)), .context = CurrentMemoryContext};
	KeyColumn key;
	HotSetOptions options = {.keys = &key, .nkeys = 1};
	Column keys = column_create();
	Portal cursor;
	HotSet *hot;

	SPI_connect();
	cursor =
		SPI_cursor_open_with_args(NULL, query, 0, NULL, NULL, NULL, true, CURSOR_OPT_NO_SCROLL);
	key_column_init(&key, lookup_type_cache(column->atttypid, TYPECACHE_EQ_OPR)->eq_opr,
					column->attcollation, KEY_LEFT);
	options.planned = estimate_column_skew(column->attrelid, column->attnum).hot_keys;
	options.expected_rows = cursor->queryDesc->plannedstmt->planTree->plan_rows;
	hot = hot_set_create(team_create_solo(memory_budget(), &meter), options);
	for (;;)
	{
		SPI_cursor_fetch(cursor, true, BATCH_ROWS);
		if (SPI_processed == 0)
			break;
		for (uint64 row = 0; row < SPI_processed; row++)
			keys.values[row] =
				SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1, &keys.nulls[row]);
		tally_batch(tally, hot, keys, (int) SPI_processed);
		SPI_freetuptable(SPI_tuptable);
	}
	salt_hot_keys(tally, hot, salt_buckets);
	SPI_cursor_close(cursor);
	SPI_finish();
}

Datum
skewsalt_distribution(PG_FUNCTION_ARGS)
{
	Tally tally = {checked_count("partitions", PG_GETARG_INT32(2), 1, MAX_PARTITIONS)};
	int salt_buckets = checked_count("salt_buckets", PG_GETARG_INT32(3), 0, MAX_SALT_BUCKETS);
	Relation table = open_table_argument(PG_GETARG_OID(0));

	InitMaterializedSRF(fcinfo, 0);
	tally_column(&tally, table, find_column_argument(table, NameStr(*PG_GETARG_NAME(1))),
				 salt_buckets);
	relation_close(table, NoLock);
	for (int partition = 0; partition < tally.npartitions; partition++)
	{
		uint64 rows = tally.partition_rows[partition];
		double share = (double) rows / (double) Max(tally.total_rows, 1);

		/* A full bar is the whole table, so that charts for different salt counts compare. */
		NullableDatum row[] = {
			{Int32GetDatum(partition)},
			{Int64GetDatum((int64) rows)},
			{rounded_numeric(share, 4)},
			text_field(draw_bar(share, 1)),
		};

		return_row((ReturnSetInfo *) fcinfo->resultinfo, row, lengthof(row));
	}
	return (Datum) 0;
}
