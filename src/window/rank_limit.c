/*
 * rank_limit.c
 *	  Drops rows that cannot be among the first of their partition.
 *
 * While it reads, each participant remembers for each window partition the N smallest words of the
 * first ORDER BY key.  The largest of those is the partition's cutoff: a row with a larger word has
 * N rows before it.  So a hot window partition shrinks to a few rows of each batch before anything
 * is stored.
 *
 * Cold partitions may be too many to track while the input is read.  They get a second chance just
 * before they are sorted, when only those of one piece need to be remembered.
 */
#include "postgres.h"

#include "settings.h"
#include "window/rank_limit.h"

/* Keeps the table in the cache. */
#define MAX_PARTITIONS_TRACKED 32768

/* Each partition remembers this many words at most. */
#define MAX_CUTOFF_RANK 128

/* Filtering a row costs about this much of what sorting it does. */
#define FILTER_COST_SHARE 0.35

typedef struct Cutoff
{
	int count;
	int ties_kept;						 /* rows with the cutoff's word, since it last changed */
	uint64 words[FLEXIBLE_ARRAY_MEMBER]; /* ascending */
} Cutoff;

struct Cutoffs
{
	RankLimit limit;
	SortKey *key;	 /* NULL if there is no ORDER BY, so that all rows tie */
	bool drops_ties; /* rows with the same exact word are equally good */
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

	cutoffs->limit = plan->limit;
	cutoffs->key = order_keys > 0 ? &keys->keys[plan->partition_keys] : NULL;
	cutoffs->drops_ties = plan->limit.kind == FUNCTION_ROW_NUMBER && order_keys <= 1;
	cutoffs->table =
		group_table_create(shape, sizeof(Cutoff) + plan->limit.rank * sizeof(uint64), memory);
	return cutoffs;
}

static inline void
note_word(Cutoff *cutoff, RankLimit limit, uint64 word)
{
	uint64 *words = cutoff->words;
	int place = cutoff->count;

	if (place == limit.rank && word >= words[place - 1])
		return;
	while (place > 0 && words[place - 1] > word)
		place--;
	if (limit.kind == FUNCTION_DENSE_RANK && place > 0 && words[place - 1] == word)
		return;

	cutoff->count = Min(cutoff->count + 1, limit.rank);
	for (int i = cutoff->count - 1; i > place; i--)
		words[i] = words[i - 1];
	words[place] = word;
	cutoff->ties_kept = 0;
}

/* Whether any row with this word is as good as another. */
static inline bool
may_drop_tie(const Cutoffs *cutoffs, uint64 word)
{
	const SortKey *key = cutoffs->key;

	return cutoffs->drops_ties &&
		   (key == NULL || (word != key->null_word && word_is_exact(key, 0, word)));
}

static inline bool
passes_cutoff(const Cutoffs *cutoffs, Cutoff *cutoff, uint64 word)
{
	int rank = cutoffs->limit.rank;

	if (cutoff->count < rank)
		return true;
	if (word != cutoff->words[rank - 1])
		return word < cutoff->words[rank - 1];
	if (!may_drop_tie(cutoffs, word))
		return true;
	if (cutoff->ties_kept == rank)
		return false;
	cutoff->ties_kept++;
	return true;
}

/*
 * Where the latest rows are wanted, each row tends to beat all before it.  So the whole batch is
 * noted before any of it is judged, starting from the end that looks better.
 */
static void
keep_first_rows(Cutoffs *cutoffs, const uint64 *words, const Selection *tracked, Selection *kept)
{
	char **states = cutoffs->table->states;
	int count = tracked->count;
	bool backwards = words[count - 1] < words[0];

	for (int n = 0; n < count; n++)
	{
		int i = backwards ? count - 1 - n : n;

		note_word((Cutoff *) states[tracked->rows[i]], cutoffs->limit, words[i]);
	}
	for (int i = 0; i < count; i++)
	{
		RowIndex row = tracked->rows[i];

		kept->rows[kept->count] = row;
		kept->count += passes_cutoff(cutoffs, (Cutoff *) states[row], words[i]);
	}
}

/* The same for a limit of one, without the branches that small partitions make unpredictable. */
static void
keep_best_rows(Cutoffs *cutoffs, const uint64 *words, const Selection *tracked, Selection *kept)
{
	char **states = cutoffs->table->states;
	int count = tracked->count;
	int nkept = kept->count;

	for (int i = 0; i < count; i++)
	{
		Cutoff *cutoff = (Cutoff *) states[tracked->rows[i]];
		uint64 best = cutoff->words[0] | ((uint64) cutoff->count - 1); /* all ones at first */

		cutoff->ties_kept &= words[i] >= best;
		cutoff->words[0] = Min(words[i], best);
		cutoff->count = 1;
	}
	for (int i = 0; i < count; i++)
	{
		RowIndex row = tracked->rows[i];
		Cutoff *cutoff = (Cutoff *) states[row];
		int is_best = words[i] == cutoff->words[0];

		kept->rows[nkept] = row;
		nkept += is_best & !(cutoff->ties_kept & may_drop_tie(cutoffs, words[i]));
		cutoff->ties_kept |= is_best;
	}
	kept->count = nkept;
}

/* Adds the tracked rows that pass to the kept ones. */
static void
filter_tracked(Cutoffs *cutoffs, const Column *columns, const uint32 *hashes,
			   const Selection *tracked, Selection *kept)
{
	uint64 words[BATCH_ROWS];

	if (cutoffs->key)
		sort_key_first_words(cutoffs->key, columns[cutoffs->key->spec.column], tracked, words);
	else
		memset(words, 0, tracked->count * sizeof(uint64));
	group_table_insert(cutoffs->table, columns, tracked, hashes);

	if (cutoffs->limit.rank == 1)
		keep_best_rows(cutoffs, words, tracked, kept);
	else
		keep_first_rows(cutoffs, words, tracked, kept);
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
		cutoffs->only_hot |= cutoffs->cold_rows < (uint64) table->count * cutoffs->limit.rank * 2;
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

void
trim_slab(const WindowPlan *plan, Slab *slab, RankCounter *counter)
{
	RankLimit limit = plan->limit;
	RowBuffer *rows = slab->rows;
	uint32 nkept = 0;

	for (uint32 row = 0; row < rows->nrows; row++)
	{
		EqualKeys equal_keys = slab->equal_keys[row];

		if (equal_keys < plan->partition_keys)
			*counter = (RankCounter){0};
		counter->rows++;
		if (counter->rows == 1 || limit.kind == FUNCTION_ROW_NUMBER || equal_keys < limit.peer_keys)
			counter->rank = limit.kind == FUNCTION_DENSE_RANK ? counter->rank + 1 : counter->rows;

		/*
		 * The row is moved even if it is dropped, which saves a branch.  The last column is unset.
		 */
		for (int c = 0; c < rows->ncolumns - 1; c++)
		{
			rows->columns[c].values[nkept] = rows->columns[c].values[row];
			rows->columns[c].nulls[nkept] = rows->columns[c].nulls[row];
		}
		slab->equal_keys[nkept] = equal_keys;
		nkept += counter->rank <= limit.rank;
	}
	rows->nrows = nkept;
	slab->own.end = (int) nkept;
}
