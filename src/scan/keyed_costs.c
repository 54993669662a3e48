/*
 * keyed_costs.c
 *	  What it costs to look a join's keys up in an index.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "scan/keyed_costs.h"
#include "scan/keyed_reader.h"
#include "settings.h"

#define ENTRY_COST (2 * cpu_tuple_cost)
#define HEAP_ROW_COST (2 * cpu_tuple_cost)

/* What the statistics say of a column. */
typedef struct ColumnStats
{
	AttStatsSlot common;
	AttStatsSlot bounds; /* of the histogram */
	double other_share;	 /* of the rows, that the values have which are not common */
	double usual_share;	 /* that one of those has */
	double correlation;
} ColumnStats;

static ColumnStats
read_stats(Relation table, AttrNumber attno, double tuples)
{
	HeapTuple tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(RelationGetRelid(table)),
									  Int16GetDatum(attno), BoolGetDatum(false));
	ColumnStats stats = {.other_share = 1, .usual_share = 1.0 / DEFAULT_NUM_DISTINCT};
	Form_pg_statistic form;
	AttStatsSlot slot;
	double distinct;

	if (!HeapTupleIsValid(tuple))
		return stats;
	form = (Form_pg_statistic) GETSTRUCT(tuple);
	if (get_attstatsslot(&slot, tuple, STATISTIC_KIND_CORRELATION, InvalidOid,
						 ATTSTATSSLOT_NUMBERS))
		stats.correlation = slot.numbers[0];
	(void) get_attstatsslot(&stats.common, tuple, STATISTIC_KIND_MCV, InvalidOid,
							ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);

	(void) get_attstatsslot(&stats.bounds, tuple, STATISTIC_KIND_HISTOGRAM, InvalidOid,
							ATTSTATSSLOT_VALUES);

	stats.other_share -= form->stanullfrac;
	for (int i = 0; i < stats.common.nnumbers; i++)
		stats.other_share = Max(stats.other_share - stats.common.numbers[i], 0);
	distinct = form->stadistinct < 0 ? -form->stadistinct * tuples : form->stadistinct;
	stats.usual_share = stats.other_share / Max(distinct - stats.common.nvalues, 1);
	ReleaseSysCache(tuple);
	return stats;
}

/*
 * Many keys may have no row, as most days of a calendar have none.  The histogram's bounds are a
 * sample of the rows, which shows that.  Two more are counted for the sample's error.
 */
static double
most_share_of_others(const KeyList *list, const ColumnStats *stats)
{
	int found = 2;

	for (int i = 0; i < stats->bounds.nvalues; i++)
		found += key_list_find(list, stats->bounds.values[i]) >= 0;
	return stats->other_share * found / (stats->bounds.nvalues + 2);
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
	share += Min(Max(nvalues, 0) * first->usual_share, most_share_of_others(list, first));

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
Cost
whole_cost(const TableScan *scan)
{
	const Plan *plan = scan->node->plan;
	Form_pg_class table = scan->table->rd_rel;
	Cost row_cost = cpu_tuple_cost + list_length(plan->qual) * cpu_operator_cost;

	return Max(plan->total_cost, IsA(plan, SeqScan) ?
									 table->relpages * seq_page_cost + table->reltuples * row_cost :
									 0);
}

Cost
lookup_cost(double nkeys, double entries, double fetched, double pages, double table_pages)
{
	return nkeys * SEARCH_COST + entries * ENTRY_COST + fetched * HEAP_ROW_COST +
		   pages * (table_pages > effective_cache_size ? random_page_cost : seq_page_cost);
}

Estimate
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
	int readers = plan->parallel_aware ? way->source->participants : 1;
	double entries = found;
	double fetched;
	double pages;

	/* Each of the scan's conditions is taken to remove its even part of the rows. */
	if (scan->conditions != NIL)
		entries *= pow(passing,
					   (double) (way->nscan_keys - way->nsearched) / list_length(scan->conditions));
	if (way->one_row_each)
		entries = Min(entries, estimate.nkeys / passing);
	else
		entries *= Max(hottest * readers / Max(found, 1), 1);

	/* Each reader visits the pages for itself. */
	fetched = way->covers ? entries * (1 - all_visible_share(way->table)) : entries;
	pages = Min(fetched * (1 - order + order * table->relpages / tuples) + estimate.nkeys, fetched);
	if (!way->covers && !way->one_row_each)
		pages = Min(pages, Max(table->relpages, 1) *
							   Max(ceil(fetched / keyed_reader_capacity()), readers));

	estimate.cost = lookup_cost(estimate.nkeys, entries, fetched, pages, table->relpages) +
					entries * seq_page_cost * index->relpages / Max(index->reltuples, tuples);
	return estimate;
}
