/*
 * distribution.c
 *	  skewsalt.distribution(): where the exchange would put a table's rows.
 *
 * The rows pass through the nodes' own hashing, hot-key detection and routing, and are counted
 * instead of stored.  They come from an ordinary SELECT, so row-level security applies.
 */
#include "postgres.h"

#include "access/relation.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "diagnostics/column_skew.h"
#include "diagnostics/display.h"
#include "runtime/exchange.h"
#include "settings.h"
#include "stats/hot_set.h"

typedef struct Tally
{
	int npartitions;
	uint64 partition_rows[MAX_PARTITIONS];
	uint64 hot_key_rows[MAX_HOT_KEYS]; /* not yet in partition_rows */
	uint64 total_rows;
} Tally;

PG_FUNCTION_INFO_V1(skewsalt_distribution);

static int
checked_count(const char *name, int count, int min, int max)
{
	if (count < min || count > max)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be between %d and %d, not %d", name, min, max, count));
	return count;
}

static Portal
open_column_cursor(Relation table, Form_pg_attribute column)
{
	char *query =
		psprintf("SELECT %s FROM %s", quote_identifier(NameStr(column->attname)),
				 quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table)),
											RelationGetRelationName(table)));

	return SPI_cursor_open_with_args(NULL, query, 0, NULL, NULL, NULL, true, CURSOR_OPT_NO_SCROLL);
}

static HotSet *
create_hot_set(Form_pg_attribute column, double expected_rows)
{
	KeyColumn *key = palloc(sizeof(KeyColumn));
	Meter *meter = palloc_copy(
		(Meter){.own = palloc0(sizeof(ParticipantCounters)), .context = CurrentMemoryContext});

	key_column_init(key, lookup_type_cache(column->atttypid, TYPECACHE_EQ_OPR)->eq_opr,
					column->attcollation, KEY_LEFT);
	return hot_set_create(
		team_create_solo(memory_budget(), meter),
		(HotSetOptions){.keys = key,
						.nkeys = 1,
						.planned = estimate_column_skew(column->attrelid, column->attnum).hot_keys,
						.threshold = adaptive_threshold(),
						.expected_rows = expected_rows});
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

static void
tally_column(Tally *tally, Relation table, Form_pg_attribute column, int salt_buckets)
{
	Portal cursor;
	HotSet *hot;
	Column keys;

	SPI_connect();
	cursor = open_column_cursor(table, column);
	hot = create_hot_set(column, cursor->queryDesc->plannedstmt->planTree->plan_rows);
	keys = column_create();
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

static void
return_partitions(ReturnSetInfo *result, const Tally *tally)
{
	for (int partition = 0; partition < tally->npartitions; partition++)
	{
		uint64 rows = tally->partition_rows[partition];
		double share = (double) rows / (double) Max(tally->total_rows, 1);

		/* A full bar is the whole table, so that charts for different salt counts compare. */
		NullableDatum row[] = {
			{Int32GetDatum(partition)},
			{Int64GetDatum((int64) rows)},
			{rounded_numeric(share, 4)},
			text_field(draw_bar(share, 1)),
		};

		return_row(result, row, lengthof(row));
	}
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
	return_partitions((ReturnSetInfo *) fcinfo->resultinfo, &tally);
	return (Datum) 0;
}
