/*
 * cutoff.c
 *	  Drops rows that have N rows before them in the order of one key.
 *
 * A cutoff holds the first words of the N best rows so far, as a heap with the worst on top.  A row
 * that sorts after that one is dropped.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "sort/cutoff.h"

typedef struct Cutoff
{
	int count;
	int ties_kept;						 /* rows that equal the top, since the heap last changed */
	uint64 words[FLEXIBLE_ARRAY_MEMBER]; /* followed by the values, if they are kept */
} Cutoff;

typedef struct Entry
{
	uint64 word;
	NullableDatum value;
} Entry;

Size
cutoff_size(const CutoffRule *rule)
{
	return sizeof(Cutoff) + rule->rank * (rule->context ? sizeof(Entry) : sizeof(uint64));
}

static inline Entry
entry_at(const CutoffRule *rule, const Cutoff *cutoff, int place)
{
	const NullableDatum *values = (const NullableDatum *) (cutoff->words + rule->rank);

	return (Entry){cutoff->words[place], rule->context ? values[place] : (NullableDatum){0}};
}

static inline void
set_entry(const CutoffRule *rule, Cutoff *cutoff, int place, Entry entry)
{
	cutoff->words[place] = entry.word;
	if (rule->context)
		((NullableDatum *) (cutoff->words + rule->rank))[place] = entry.value;
}

static inline int
compare_entries(const CutoffRule *rule, Entry left, Entry right)
{
	if (left.word != right.word)
		return left.word < right.word ? -1 : 1;
	if (rule->key == NULL || rule->context == NULL || word_settles_tie(rule->key, left.word))
		return 0;
	return sort_key_compare(rule->key, left.value, right.value);
}

/* Takes the top out of a full heap. */
static void
remove_worst(const CutoffRule *rule, Cutoff *cutoff)
{
	NullableDatum worst = entry_at(rule, cutoff, 0).value;
	Entry last = entry_at(rule, cutoff, --cutoff->count);
	int place = 0;

	for (int child = 1; child < cutoff->count; place = child, child = 2 * place + 1)
	{
		child +=
			child + 1 < cutoff->count && compare_entries(rule, entry_at(rule, cutoff, child),
														 entry_at(rule, cutoff, child + 1)) < 0;
		if (compare_entries(rule, last, entry_at(rule, cutoff, child)) >= 0)
			break;
		set_entry(rule, cutoff, place, entry_at(rule, cutoff, child));
	}
	set_entry(rule, cutoff, place, last);
	if (rule->context && !rule->type.by_value && !worst.isnull)
		pfree(DatumGetPointer(worst.value));
}

static void
add_entry(const CutoffRule *rule, Cutoff *cutoff, Entry entry)
{
	int place;

	for (int i = 0; rule->dense && i < cutoff->count; i++)
	{
		if (cutoff->words[i] == entry.word)
			return;
	}
	if (cutoff->count == rule->rank)
		remove_worst(rule, cutoff);
	if (rule->context && !rule->type.by_value && !entry.value.isnull)
	{
		MemoryContext caller = MemoryContextSwitchTo(rule->context);

		entry.value.value = datumCopy(entry.value.value, false, rule->type.length);
		MemoryContextSwitchTo(caller);
	}

	for (place = cutoff->count++;
		 place > 0 && compare_entries(rule, entry_at(rule, cutoff, (place - 1) / 2), entry) < 0;
		 place = (place - 1) / 2)
		set_entry(rule, cutoff, place, entry_at(rule, cutoff, (place - 1) / 2));
	set_entry(rule, cutoff, place, entry);
	cutoff->ties_kept = 0;
}

/* Negative if the row is better than the Nth best, or there is none yet. */
static inline int
compare_to_cutoff(const CutoffRule *rule, const Cutoff *cutoff, Entry entry)
{
	return cutoff->count < rule->rank ? -1 :
										compare_entries(rule, entry, entry_at(rule, cutoff, 0));
}

static inline bool
may_drop_tie(const CutoffRule *rule, uint64 word)
{
	return rule->drops_ties && (rule->key == NULL || word_settles_tie(rule->key, word));
}

static inline Entry
row_entry(const CutoffRule *rule, const Column *columns, RowIndex row, uint64 word)
{
	return (Entry){word, rule->key ? column_value(columns[rule->key->spec.column], row) :
									 (NullableDatum){0}};
}

/*
 * Where the latest rows are wanted, each row tends to beat all before it.  So the whole batch is
 * noted before any of it is judged, starting from the end that looks better.
 */
static void
keep_first_rows(const CutoffRule *rule, char *const *cutoffs, const Column *columns,
				const uint64 *words, const Selection *rows, Selection *kept)
{
	bool backwards = words[rows->count - 1] < words[0];
	bool is_late[BATCH_ROWS];

	for (int n = 0; n < rows->count; n++)
	{
		int i = backwards ? rows->count - 1 - n : n;
		Cutoff *cutoff = (Cutoff *) cutoffs[rows->rows[i]];
		Entry entry = row_entry(rule, columns, rows->rows[i], words[i]);
		int order = compare_to_cutoff(rule, cutoff, entry);

		is_late[i] = order > 0;
		if (order < 0)
			add_entry(rule, cutoff, entry);
	}
	for (int i = 0; i < rows->count; i++)
	{
		RowIndex row = rows->rows[i];
		Cutoff *cutoff = (Cutoff *) cutoffs[row];
		int order = is_late[i] ?
						1 :
						compare_to_cutoff(rule, cutoff, row_entry(rule, columns, row, words[i]));

		if (order == 0 && may_drop_tie(rule, words[i]))
		{
			order = cutoff->ties_kept == rule->rank;
			cutoff->ties_kept += !order;
		}
		kept->rows[kept->count] = row;
		kept->count += order <= 0;
	}
}

/* The same for a limit of one, without the branches that small partitions make unpredictable. */
static void
keep_best_rows(const CutoffRule *rule, char *const *cutoffs, const uint64 *words,
			   const Selection *rows, Selection *kept)
{
	int count = rows->count;
	int nkept = kept->count;

	for (int i = 0; i < count; i++)
	{
		Cutoff *cutoff = (Cutoff *) cutoffs[rows->rows[i]];
		uint64 best = cutoff->words[0] | ((uint64) cutoff->count - 1); /* all ones at first */

		cutoff->ties_kept &= words[i] >= best;
		cutoff->words[0] = Min(words[i], best);
		cutoff->count = 1;
	}
	for (int i = 0; i < count; i++)
	{
		RowIndex row = rows->rows[i];
		Cutoff *cutoff = (Cutoff *) cutoffs[row];
		int is_best = words[i] == cutoff->words[0];

		kept->rows[nkept] = row;
		nkept += is_best & !(cutoff->ties_kept & may_drop_tie(rule, words[i]));
		cutoff->ties_kept |= is_best;
	}
	kept->count = nkept;
}

void
cutoff_filter(const CutoffRule *rule, char *const *cutoffs, const Column *columns,
			  const Selection *rows, Selection *kept)
{
	uint64 words[BATCH_ROWS];

	if (rows->count == 0)
		return;
	if (rule->key)
		sort_key_first_words(rule->key, columns[rule->key->spec.column], rows, words);
	else
		memset(words, 0, rows->count * sizeof(uint64));

	if (rule->rank == 1 && rule->context == NULL)
		keep_best_rows(rule, cutoffs, words, rows, kept);
	else
		keep_first_rows(rule, cutoffs, columns, words, rows, kept);
}
