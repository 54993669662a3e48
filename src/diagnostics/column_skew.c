/*
 * column_skew.c
 *	  skewsalt.hot_keys() and skewsalt.hot_columns: the skew that the planner sees in tables.
 */
#include "postgres.h"

#include <math.h>

#include "access/heapam.h"
#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "compat.h"
#include "diagnostics/display.h"
#include "diagnostics/table_arguments.h"
#include "planner/analysis/other_extensions.h"
#include "stats/hot_keys.h"

#define ASK_THE_SHARDS "Call skewsalt.hot_keys() on the shards, through run_command_on_shards()."

PG_FUNCTION_INFO_V1(skewsalt_hot_keys);
PG_FUNCTION_INFO_V1(skewsalt_hot_columns);

/* The planner's estimate for the table and its children, which is what the statistics cover. */
static double
estimate_table_rows(Oid relid)
{
	List *members = find_all_inheritors(relid, NoLock, NULL);
	double total = 0;
	ListCell *cell;

	foreach(cell, members)
	{
		Relation member = try_relation_open(lfirst_oid(cell), AccessShareLock);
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

static void
return_hot_keys(ReturnSetInfo *result, Form_pg_attribute column, List *hot_keys, double table_rows)
{
	foreach_ptr(HotKey, key, hot_keys)
	{
		NullableDatum row[] = {
			{NameGetDatum(&column->attname)},
			text_field(key_text(key->values)),
			{Float4GetDatum((float4) key->share)},
			{Int64GetDatum((int64) rint(key->share * table_rows))},
			{Int32GetDatum(salt_count(key->share))},
		};

		return_row(result, row, lengthof(row));
	}
}

static void
return_table_hot_keys(ReturnSetInfo *result, Relation table, List *columns)
{
	const char *name = RelationGetRelationName(table);
	double table_rows = estimate_table_rows(RelationGetRelid(table));
	List *unanalyzed = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		Form_pg_attribute column = lfirst(cell);
		KeySkew skew = estimate_column_skew(RelationGetRelid(table), column->attnum);

		return_hot_keys(result, column, skew.hot_keys, table_rows);
		/* ANALYZE stores nothing for an empty table. */
		if (!skew.has_statistics && table_rows > 0)
			unanalyzed = lappend(unanalyzed, NameStr(column->attname));
	}

	if (list_length(unanalyzed) > 1 && list_length(unanalyzed) == list_length(columns))
		ereport(NOTICE, errmsg("table \"%s\" has no statistics; run ANALYZE", name));
	else
	{
		foreach(cell, unanalyzed)
			ereport(NOTICE, errmsg("column \"%s\" of table \"%s\" has no statistics; run ANALYZE",
								   (char *) lfirst(cell), name));
	}
}

Datum
skewsalt_hot_keys(PG_FUNCTION_ARGS)
{
	Relation table = open_table_argument(PG_GETARG_OID(0));
	List *columns = PG_NARGS() > 1 ?
						list_make1(find_column_argument(table, NameStr(*PG_GETARG_NAME(1)))) :
						visible_columns(table);

	InitMaterializedSRF(fcinfo, 0);
	if (check_enable_rls(RelationGetRelid(table), InvalidOid, true) == RLS_ENABLED)
		ereport(NOTICE, errmsg("row-level security hides the statistics of table \"%s\"",
							   RelationGetRelationName(table)));
	else if (is_distributed(RelationGetRelid(table)))
		ereport(NOTICE,
				errmsg("table \"%s\" is distributed, so its statistics are in its shards",
					   RelationGetRelationName(table)),
				errhint(ASK_THE_SHARDS));
	else
		return_table_hot_keys((ReturnSetInfo *) fcinfo->resultinfo, table, columns);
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

static void
return_hot_columns(ReturnSetInfo *result, Relation table)
{
	Oid relid = RelationGetRelid(table);
	List *columns = visible_columns(table);
	double table_rows = estimate_table_rows(relid);
	ListCell *cell;

	foreach(cell, columns)
	{
		Form_pg_attribute column = lfirst(cell);
		KeySkew skew = estimate_column_skew(relid, column->attnum);

		if (skew.hot_keys)
		{
			HotKey *top = linitial(skew.hot_keys);
			NullableDatum row[] = {
				{ObjectIdGetDatum(relid)},
				{NameGetDatum(&column->attname)},
				text_field(key_text(top->values)),
				{Float4GetDatum((float4) top->share)},
				{Int64GetDatum((int64) rint(top->share * table_rows))},
				{Int32GetDatum(list_length(skew.hot_keys))},
			};

			return_row(result, row, lengthof(row));
		}
	}
}

/* Holds memory and a lock for one table at a time, since a database can have very many. */
Datum
skewsalt_hot_columns(PG_FUNCTION_ARGS)
{
	List *relids = readable_user_tables();
	MemoryContext table_context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt table", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context;
	ListCell *cell;

	if (is_distributed(InvalidOid))
		ereport(NOTICE, errmsg("the statistics of distributed tables are in their shards"),
				errhint(ASK_THE_SHARDS));
	InitMaterializedSRF(fcinfo, 0);
	caller_context = MemoryContextSwitchTo(table_context);
	foreach(cell, relids)
	{
		Relation table = try_relation_open(lfirst_oid(cell), AccessShareLock);

		CHECK_FOR_INTERRUPTS();
		if (!table)
			continue;
		if (!RELATION_IS_OTHER_TEMP(table))
			return_hot_columns((ReturnSetInfo *) fcinfo->resultinfo, table);
		relation_close(table, AccessShareLock);
		MemoryContextReset(table_context);
	}
	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(table_context);
	return (Datum) 0;
}
