/*
 * outputs.c
 *	  The partitions that a SaltedExchange hands out, each to one participant.
 *
 * These are the exchange's own partitions, unless it rebalances.  Then the aim is the mean size:
 * an oversized partition is cut into pieces of about that size, and small ones are merged up to it.
 */
#include "postgres.h"

#include "repartition/outputs.h"
#include "runtime/run_reader.h"
#include "settings.h"

/* Past this many, EXPLAIN's text format shows only the least, median and greatest size. */
#define MAX_LISTED_SIZES 16

/* Sets the number of pieces for each partition, and returns the size up to which to merge. */
static uint64
plan_rebalance(const Exchange *exchange, int *npieces)
{
	int npartitions = exchange->npartitions;
	uint64 *bytes = palloc(npartitions * sizeof(uint64));
	uint64 total = 0;
	uint64 limit;
	uint64 aim;

	for (int i = 0; i < npartitions; i++)
		total += bytes[i] = exchange_partition(exchange, i).bytes;
	limit = oversize_limit(bytes, npartitions);
	aim = Max(total / npartitions + 1, (uint64) skewsalt_split_min_size * 1024);

	for (int i = 0; i < npartitions; i++)
	{
		uint64 nrows = exchange_partition(exchange, i).rows.nrows;
		uint64 count = 1;

		if (bytes[i] > limit)
			count = skewsalt_salt_buckets > 0 ? (uint64) skewsalt_salt_buckets :
												Min((bytes[i] + aim - 1) / aim, MAX_SALT_BUCKETS);
		npieces[i] = (int) Min(count, nrows);
	}
	pfree(bytes);
	return aim;
}

static int
compare_largest_first(const void *a, const void *b)
{
	const Output *left = a;
	const Output *right = b;

	if (left->nrows != right->nrows)
		return left->nrows > right->nrows ? -1 : 1;
	return left->first_run - right->first_run;
}

static void
record_sizes(NodeCounters *counters, const Output *outputs, int count)
{
	pg_atomic_write_u32(&counters->nunits, count);
	for (int i = 0; i < Min(count, MAX_RECORDED_UNITS); i++)
		counters->unit_sizes[i] = outputs[i].nrows;
}

Outputs
plan_outputs(const RepartitionPlan *plan, const Exchange *exchange)
{
	Team *team = exchange->store->team;
	int *npieces = palloc(exchange->npartitions * sizeof(int));
	uint64 merge_limit = plan->rebalance ? plan_rebalance(exchange, npieces) : 0;
	uint64 room = 0; /* in the last output */
	Outputs shared = {0};
	Output *outputs;
	Run *runs;
	int nruns = 0;

	for (int i = 0; i < exchange->npartitions; i++)
	{
		if (!plan->rebalance)
			npieces[i] = 1;
		nruns += npieces[i];
	}
	shared.outputs = team_alloc(team, Max(nruns, 1) * sizeof(Output));
	shared.runs = team_alloc(team, Max(nruns, 1) * sizeof(Run));
	outputs = team_address(team, shared.outputs);
	runs = team_address(team, shared.runs);

	nruns = 0;
	for (int i = 0; i < exchange->npartitions; i++)
	{
		Partition partition = exchange_partition(exchange, i);

		team->meter->own->splits += npieces[i] > 1;
		for (int left = npieces[i]; left > 0; left--)
		{
			if (npieces[i] > 1 || room == 0 || partition.bytes > room)
			{
				outputs[shared.count++] = (Output){.first_run = nruns};
				room = npieces[i] > 1 ? 0 : merge_limit;
			}
			room -= Min(partition.bytes, room);
			runs[nruns] =
				run_cut(exchange->store, &partition.rows, partition.rows.nrows / left, SIZE_MAX);
			outputs[shared.count - 1].nruns++;
			outputs[shared.count - 1].nrows += runs[nruns++].nrows;
		}
	}

	record_sizes(team->meter->node, outputs, shared.count);
	if (plan->scheme != SCHEME_RANGE)
		qsort(outputs, shared.count, sizeof(Output), compare_largest_first);
	pfree(npieces);
	return shared;
}

static int
compare_sizes(const void *a, const void *b)
{
	uint64 left = *(const uint64 *) a;
	uint64 right = *(const uint64 *) b;

	return (left > right) - (left < right);
}

void
explain_outputs(NodeCounters *counters, ExplainState *es)
{
	int count = (int) Min(pg_atomic_read_u32(&counters->nunits), MAX_RECORDED_UNITS);
	uint64 *sizes =
		memcpy(palloc(count * sizeof(uint64)), counters->unit_sizes, count * sizeof(uint64));
	List *texts = NIL;

	if (es->format == EXPLAIN_FORMAT_TEXT && !es->verbose && count > MAX_LISTED_SIZES)
	{
		qsort(sizes, count, sizeof(uint64), compare_sizes);
		ExplainPropertyText("Partition Rows",
							psprintf("min=" UINT64_FORMAT " median=" UINT64_FORMAT
									 " max=" UINT64_FORMAT,
									 sizes[0], sizes[count / 2], sizes[count - 1]),
							es);
		return;
	}
	for (int i = 0; i < count; i++)
		texts = lappend(texts, psprintf(UINT64_FORMAT, sizes[i]));
	if (texts != NIL || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyList("Partition Rows", texts, es);
}
