/*
 * rank_limit.c
 *	  Drops rows that cannot be among the first of their partition.
 *
 * While it reads, each participant keeps a cutoff on the first ORDER BY key for each partition.  So
 * a hot partition shrinks to a few rows of each batch before anything is stored.
 *
 * Cold partitions may be too many to track while the input is read.  They get a second chance just
 * before they are sorted, when only those of one piece need to be remembered.
 */
#include "postgres.h"

#include "settings.h"
#include "sort/cutoff.h"
#include "window/rank_limit.h"

/* Each partition remembers this many words at most. */
#define MAX_CUTOFF_RANK 128

/* Filtering a row costs about this much of what sorting it does. */
#define FILTER_COST_SHARE 0.35

struct Cutoffs
{
	CutoffRule rule;
	GroupTable *table;

	/* Once cold partitions have filled the table to little effect, only hot ones are tracked. */
	bool only_hot;
	uint64 cold_rows;

	/* Of the pieces that were filtered. */
	uint64 rows_seen;
	uint64 rows_dropped;
};

bool
cutoffs_apply(const WindowPlan *plan)
{
	return plan->limit.rank > 0 && plan->limit.rank <= MAX_CUTOFF_RANK && plan->hashable &&
		   skewsalt_salt_buckets != 1;
}

Cutoffs *
cutoffs_create(const WindowPlan *plan, SortKeys *keys, GroupShape shape, Size memory)
{
	Cutoffs *cutoffs = palloc0(sizeof(Cutoffs));
	int order_keys = plan->limit.peer_keys - plan->partition_keys;

	cutoffs->rule =
		(CutoffRule){.rank = plan->limit.rank,
					 .key = order_keys > 0 ? &keys->keys[plan->partition_keys] : NULL,
					 .dense = plan->limit.kind == FUNCTION_DENSE_RANK,
					 .drops_ties = plan->limit.kind == FUNCTION_ROW_NUMBER && order_keys <= 1};
	cutoffs->table = group_table_create(shape, cutoff_size(&cutoffs->rule), memory);
	return cutoffs;
}

/* Adds the tracked rows that pass to the kept ones. */
static void
filter_tracked(Cutoffs *cutoffs, const Column *columns, const uint32 *hashes,
			   const Selection *tracked, Selection *kept)
{
	group_table_insert(cutoffs->table, columns, tracked, hashes);
	cutoff_filter(&cutoffs->rule, cutoffs->table->states, columns, tracked, kept);
}

static bool
is_full(const GroupTable *table, int more_rows)
{
	return table->count > MAX_PARTITIONS_TRACKED || !group_table_has_room(table, more_rows);
}

void
cutoffs_filter_input(Cutoffs *cutoffs, const Column *columns, const uint32 *hashes,
					 const HotSet *hot, Selection *selection)
{
	GroupTable *table = cutoffs->table;
	Selection tracked;

	if (is_full(table, selection->count))
	{
		cutoffs->only_hot |= cutoffs->cold_rows < (uint64) table->count * cutoffs->rule.rank * 2;
		cutoffs->cold_rows = 0;
		group_table_reset(table);
	}

	if (cutoffs->only_hot)
		hot_set_separate(hot, selection, hashes, &tracked, selection);
	else
	{
		double hot_share = Min((double) hot->hot_rows / (double) Max(hot->rows, 1), 1);

		cutoffs->cold_rows += (uint64) (selection->count * (1 - hot_share));
		tracked = *selection;
		selection->count = 0;
	}
	if (tracked.count > 0)
		filter_tracked(cutoffs, columns, hashes, &tracked, selection);
}

bool
cutoffs_begin_piece(Cutoffs *cutoffs)
{
	group_table_reset(cutoffs->table);
	return cutoffs->rows_seen < MAX_PARTITIONS_TRACKED ||
		   (double) cutoffs->rows_dropped >= FILTER_COST_SHARE * (double) cutoffs->rows_seen;
}

void
cutoffs_filter_piece(Cutoffs *cutoffs, const Column *columns, Selection *selection)
{
	GroupTable *table = cutoffs->table;
	Selection tracked = *selection;
	uint32 hashes[BATCH_ROWS];

	if (is_full(table, tracked.count))
		group_table_reset(table);
	keys_hash(table->shape.keys, table->shape.nkeys, columns, &tracked, hashes);
	selection->count = 0;
	filter_tracked(cutoffs, columns, hashes, &tracked, selection);

	cutoffs->rows_seen += tracked.count;
	cutoffs->rows_dropped += tracked.count - selection->count;
}

void
cutoffs_release(Cutoffs *cutoffs)
{
	group_table_release(cutoffs->table);
}
