/*
 * keyed_scan.c
 *	  Chooses how a scan that is handed keys reads its table: through an index, or as planned.
 *
 * The planner could only guess how many keys a join would have, and which.  Here they are known, so
 * each btree that starts with them is priced, against the cost of the planned scan.  Any join above
 * may supply them, if its filters reach this far.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "catalog/partition.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "scan/keyed_costs.h"
#include "scan/keyed_scan.h"
#include "settings.h"

/* A scan that costs less is over before an index could be chosen. */
#define MIN_WHOLE_COST (4000 * cpu_tuple_cost)

/* In SharedScan.choice, which otherwise has an index's OID above the position of a source. */
#define NOT_CHOSEN 0
#define CHOSE_WHOLE 1

typedef struct EnrolledScan
{
	PlanState *node;
	List *const *filters;
} EnrolledScan;

static bool
list_keys(IndexWay *way, bool must_succeed)
{
	way->list = key_list_get(way->source, way->columns, way->ncolumns, way->nsearched,
							 must_succeed ? MaxAllocHugeSize :
											key_list_memory() * (way->source->is_bounded ? 4 : 1));
	way->wanted = way->list ? key_list_prune(way->list, way->table, way->columns) : NULL;
	return way->list != NULL;
}

/* The sources, from the nearest join's.  A shared scan needs keys that all participants have. */
static List *
list_sources(const PlanState *node, List *filters)
{
	List *sources = NIL;

	foreach_ptr(SentFilter, sent, filters)
	{
		KeySource *source = sent->filter->source;

		if (source && (source->participants > 0 || !node->plan->parallel_aware))
			sources = list_append_unique_ptr(sources, source);
	}
	return sources;
}

static bool
is_worth_listing(const KeySource *source)
{
	if (skewsalt_debug_loop_rows >= 0)
		return source->nrows <= (uint64) skewsalt_debug_loop_rows;
	return (double) source->nrows * LISTING_COST <= MAX_LISTING_SHARE * source->whole_cost;
}

static void
report_choice(KeySource *source, const TableScan *scan, Oid index, Estimate estimate)
{
	ScanChoices *choices = source->choices;

	choices->by_index += OidIsValid(index);
	choices->whole += !OidIsValid(index);
	choices->index = OidIsValid(index) && estimate.nkeys > 0 ? index : choices->index;
	choices->keys += estimate.nkeys;
	choices->hot_keys += estimate.nhot;
	choices->index_cost += estimate.cost;
	choices->whole_cost += whole_cost(scan);
	if (OidIsValid(index))
		source->saving +=
			scan->node->plan->total_cost * (1 - estimate.cost / Max(whole_cost(scan), 1));
}

/* Finds the cheapest index, whatever the planned scan costs.  Returns NULL if there is none. */
static KeySource *
find_cheapest(const TableScan *scan, List *sources, Oid *best_index, Estimate *best)
{
	KeySource *best_source = NULL;

	foreach_oid(index_id, RelationGetIndexList(scan->table))
	{
		Relation index = open_index(scan, index_id);

		foreach_ptr(KeySource, source, index ? sources : NIL)
		{
			IndexWay *way = match_index(scan, index, source);
			Estimate estimate = {.cost = HUGE_VAL};

			if (way == NULL)
				continue;
			if (is_worth_listing(source) && list_keys(way, false))
				estimate = estimate_way(scan, way);
			if (best_source == NULL || estimate.cost < best->cost)
			{
				best_source = source;
				*best_index = index_id;
				*best = estimate;
			}
		}
		if (index)
			index_close(index, NoLock);
	}
	return best_source;
}

/* The first participant to make up its mind chooses for all. */
static uint64
agree_on_choice(const TableScan *scan, List *sources, SharedScan *shared)
{
	uint64 agreed = shared ? pg_atomic_read_u64(&shared->choice) : NOT_CHOSEN;
	uint64 choice = CHOSE_WHOLE;
	Oid index = InvalidOid;
	Estimate estimate = {0};
	KeySource *source;

	if (agreed != NOT_CHOSEN)
		return agreed;

	source = find_cheapest(scan, sources, &index, &estimate);
	if (estimate.cost >= (skewsalt_debug_loop_rows >= 0 ? HUGE_VAL : whole_cost(scan)))
		index = InvalidOid;
	for (int i = 0; i < list_length(sources) && OidIsValid(index); i++)
		choice = list_nth(sources, i) == source ? (uint64) index << 32 | i : choice;

	if (shared && !pg_atomic_compare_exchange_u64(&shared->choice, &agreed, choice))
		return agreed;
	if (source && isinf(estimate.cost))
		estimate = (Estimate){.cost = (double) source->nrows * SEARCH_COST,
							  .nkeys = (int) Min(source->nrows, INT_MAX)};
	if (source)
		report_choice(source, scan, index, estimate);
	return choice;
}

static SharedScan *
find_shared_state(const PlanState *node, const KeySource *source)
{
	for (int i = 0; i < list_length(source->scans) && node->plan->parallel_aware; i++)
	{
		if (((EnrolledScan *) list_nth(source->scans, i))->node == node)
			return &source->shared[i];
	}
	return NULL;
}

bool
keyed_scan_choose(PlanState *node, List *filters, Oid starting_user, KeyedScan *keyed)
{
	List *sources = list_sources(node, filters);
	KeySource *source = sources ? linitial(sources) : NULL;
	Oid index = source ? source->required_index : InvalidOid;
	SharedScan *shared;
	TableScan scan;
	IndexWay *way = NULL;
	List *exprs;

	if (source == NULL ||
		(!OidIsValid(index) && node->plan->total_cost < MIN_WHOLE_COST &&
		 skewsalt_debug_loop_rows < 0) ||
		!describe_scan(node, filters, &scan))
		return false;

	shared = find_shared_state(node, source);
	if (!OidIsValid(index))
	{
		uint64 choice = agree_on_choice(&scan, sources, shared);

		if (choice == CHOSE_WHOLE)
			return false;
		index = (Oid) (choice >> 32);
		source = list_nth(sources, (int) (uint32) choice);
	}

	way = match_index(&scan, index_open(index, AccessShareLock), source);
	if (way == NULL || !list_keys(way, true))
		elog(ERROR, "could not look up a join's keys in index %u", index);
	if (OidIsValid(source->required_index))
		report_choice(source, &scan, index, estimate_way(&scan, way));

	exprs = way->covers ? over_index_columns(&scan, way->index) :
						  list_make2(scan.outputs, scan.conditions);
	*keyed = (KeyedScan){.reader = keyed_reader_create(way, node, starting_user,
													   shared ? &shared->next_search : NULL),
						 .row_type = RelationGetDescr(way->covers ? way->index : scan.table),
						 .outputs = linitial(exprs),
						 .conditions = lsecond(exprs)};
	return true;
}

void
keyed_scan_enroll(PlanState *node, List *const *filters, KeySource *source)
{
	EnrolledScan *scan;

	foreach_ptr(EnrolledScan, known, source->scans)
	{
		if (known->node == node)
			return;
	}
	scan = palloc_copy((EnrolledScan){node, filters});
	source->scans = lappend(source->scans, scan);
	source->whole_cost += node->plan->total_cost;
}

/* A partition's index goes by the name of the index that it is part of. */
char *
shown_index_name(Oid index)
{
	while (get_rel_relispartition(index))
		index = get_partition_parent(index, true);
	return get_rel_name(index);
}

List *
keyed_scan_index_names(KeySource *source)
{
	List *names = NIL;
	List *texts = NIL;
	ListCell *cell;

	foreach_ptr(EnrolledScan, enrolled, source->scans)
	{
		TableScan scan;

		if (!describe_scan(enrolled->node, *enrolled->filters, &scan))
			continue;
		foreach(cell, RelationGetIndexList(scan.table))
		{
			Relation index = open_index(&scan, lfirst_oid(cell));

			if (index && match_index(&scan, index, source))
				names = list_append_unique(names, makeString(shown_index_name(lfirst_oid(cell))));
			if (index)
				index_close(index, NoLock);
		}
	}
	foreach(cell, names)
		texts = lappend(texts, strVal(lfirst(cell)));
	return texts;
}
