/*
 * cutoff.c
 *	  Drops rows that have N rows before them in the order of one key.
 *
 * A cutoff holds the first words of the N best rows so far, as a heap with the worst on top.  A row
 * with a larger word is dropped.
 */
#include "postgres.h"

#include "sort/cutoff.h"

typedef struct Cutoff
{
	int count;
	int ties_kept; /* rows that equal the top, since the heap last changed */
	uint64 words[FLEXIBLE_ARRAY_MEMBER];
} Cutoff;

Size
cutoff_size(const CutoffRule *rule)
{
	return sizeof(Cutoff) + rule->rank * sizeof(uint64);
}

static inline void
note_word(const CutoffRule *rule, Cutoff *cutoff, uint64 word)
{
	uint64 *words = cutoff->words;
	int place = 0;

	if (cutoff->count == rule->rank && word >= words[0])
		return;
	for (int i = 0; rule->dense && i < cutoff->count; i++)
	{
		if (words[i] == word)
			return;
	}

	/* It rises from a new place at the bottom, or else sinks from that of the worst. */
	if (cutoff->count < rule->rank)
	{
		for (place = cutoff->count++; place > 0 && words[(place - 1) / 2] < word;
			 place = (place - 1) / 2)
			words[place] = words[(place - 1) / 2];
	}
	else
	{
		for (int child = 1; child < rule->rank; place = child, child = 2 * place + 1)
		{
			child += child + 1 < rule->rank && words[child] < words[child + 1];
			if (words[child] <= word)
				break;
			words[place] = words[child];
		}
	}
	words[place] = word;
	cutoff->ties_kept = 0;
}

/*
 * Where the latest rows are wanted, each row tends to beat all before it.  So the whole batch is
 * noted before any of it is judged, starting from the end that looks better.
 */
void
cutoff_filter(const CutoffRule *rule, char *const *cutoffs, const Column *columns,
			  const Selection *rows, Selection *kept)
{
	uint64 words[BATCH_ROWS];
	bool backwards;

	if (rows->count == 0)
		return;
	if (rule->key)
		sort_key_first_words(rule->key, columns[rule->key->spec.column], rows, words);
	else
		memset(words, 0, rows->count * sizeof(uint64));

	backwards = words[rows->count - 1] < words[0];
	for (int n = 0; n < rows->count; n++)
	{
		int i = backwards ? rows->count - 1 - n : n;

		note_word(rule, (Cutoff *) cutoffs[rows->rows[i]], words[i]);
	}
	for (int i = 0; i < rows->count; i++)
	{
		Cutoff *cutoff = (Cutoff *) cutoffs[rows->rows[i]];
		bool passes = cutoff->count < rule->rank || words[i] <= cutoff->words[0];

		if (cutoff->count == rule->rank && words[i] == cutoff->words[0] && rule->drops_ties &&
			(rule->key == NULL || word_settles_tie(rule->key, words[i])))
		{
			passes = cutoff->ties_kept < rule->rank;
			cutoff->ties_kept += passes;
		}
		kept->rows[kept->count] = rows->rows[i];
		kept->count += passes;
	}
}
