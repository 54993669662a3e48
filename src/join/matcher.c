/*
 * matcher.c
 *	  Joins one batch of probe rows with a table, and emits the rows that found no match.
 *
 * Where only a row's first match counts, a hot key must not cost its whole product.  A probe row of
 * that kind tries its key's rows in windows that grow, until one matches.  A build row of that
 * kind leaves its key's list once it has matched.
 *
 * If the join has a Search, a key with many rows offers only those that it finds.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "join/matcher.h"

Matcher *
matcher_create(JoinRules rules, JoinInput *const *inputs, JoinTable *table, Search *search,
			   JoinOutput *output, Meter *meter)
{
	Matcher *matcher = palloc0(sizeof(Matcher));

	matcher->rules = rules;
	matcher->inputs = inputs;
	matcher->table = table;
	matcher->search = search;
	matcher->output = output;
	matcher->meter = meter;
	matcher->slice = batch_create_view(output->batch->ncolumns);
	return matcher;
}

void
matcher_stop(Matcher *matcher)
{
	matcher->active.count = matcher->unmatched.count = matcher->next_unmatched = 0;
	matcher->decides_alone = false;
	matcher->batch_size = matcher->unsent_rows = 0;
}

static void
start_round(Matcher *matcher, uint32 window_start, uint32 window_end)
{
	matcher->next_active = 0;
	matcher->window_start = matcher->next_offset = window_start;
	matcher->window_end = window_end;
}

/* Whether this is a left join in which a probe row matches its key's only row, or none. */
static bool
gives_one_row_each(const Matcher *matcher)
{
	const JoinRules *rules = &matcher->rules;

	return rules->sides[PROBE].preserved && rules->emits_matches && !tracks_matches(rules, BUILD) &&
		   matcher->table->is_unique && matcher->output->conditions == NIL;
}

/* Such a join needs no marks.  A row with no match is paired with the table's row of NULLs. */
static void
look_up_or_extend(Matcher *matcher, const Selection *rows, const Selection *stored)
{
	JoinTable *table = matcher->table;
	JoinInput *input = matcher->inputs[PROBE];
	int nrows = input->all.count;
	bool is_stored[BATCH_ROWS] = {0};
	int count = 0;

	for (int i = 0; stored && i < stored->count; i++)
		is_stored[stored->rows[i]] = true;
	for (int row = 0; row < nrows; row++)
	{
		table->heads[row] = table->nrows;
		matcher->active.rows[count] = row;
		count += !is_stored[row];
	}
	matcher->active.count = count;
	head_index_find(&table->index, input, rows, table->heads);
	start_round(matcher, 0, PG_UINT32_MAX);
}

static bool
has_rows_left(const Matcher *matcher, RowIndex row, uint32 tried)
{
	return sorted_rows(matcher->table, row) ? matcher->links[row] > 0 :
											  key_rows(matcher->table, row)->count > tried;
}

/* Only a key with many rows is searched. */
static void
start_searches(Matcher *matcher)
{
	Selection *active = &matcher->active;
	Selection searched;
	int count = 0;

	searched.count = 0;
	foreach_selected(row, active)
	{
		searched.rows[searched.count] = row;
		searched.count += key_rows(matcher->table, row)->count >= MIN_SEARCHED_ROWS;
	}
	if (searched.count == 0)
		return;
	matcher->search->start(matcher->search, matcher->table, &searched, matcher->links);

	foreach_selected(row, active)
	{
		active->rows[count] = row;
		count += has_rows_left(matcher, row, 0);
	}
	active->count = count;
}

void
matcher_probe(Matcher *matcher, const Selection *rows, const Selection *stored, Marks probe_marks,
			  Marks build_marks)
{
	SideRules rules = matcher->rules.sides[PROBE];

	matcher->pairs.has_null_row = probe_marks.words == NULL && gives_one_row_each(matcher);
	if (matcher->pairs.has_null_row)
	{
		look_up_or_extend(matcher, rows, stored);
		return;
	}

	if (probe_marks.words == NULL && tracks_matches(&matcher->rules, PROBE))
	{
		probe_marks = (Marks){matcher->own_marks};
		clear_atomics(matcher->own_marks, sizeof(matcher->own_marks));
		for (int i = 0; stored && i < stored->count; i++)
			set_mark(probe_marks, stored->rows[i]);
		matcher->decides_alone = rules.preserved;
	}
	matcher->marks[PROBE] = probe_marks;
	matcher->marks[BUILD] = build_marks;

	join_table_find(matcher->table, matcher->inputs[PROBE], rows, &matcher->active);
	if (matcher->search && !matcher->table->is_unique)
		start_searches(matcher);
	start_round(matcher, 0, rules.matches_once ? 1 : PG_UINT32_MAX);
}

void
matcher_emit_unmatched(Matcher *matcher, Side side, Marks marks)
{
	int nrows = matcher->inputs[side]->rows->nrows;
	int count = 0;

	for (int row = 0; row < nrows; row++)
	{
		matcher->unmatched.rows[count] = row;
		count += !is_marked(marks, row);
	}
	matcher->unmatched.count = count;
	matcher->unmatched_side = side;
	matcher->next_unmatched = 0;
}

/* Keeps the probe rows that have no match yet, and rows left to try. */
static void
start_next_round(Matcher *matcher)
{
	Selection *active = &matcher->active;
	uint32 tried = matcher->window_end;
	bool may_have_more = !matcher->table->is_unique && tried < matcher->table->nrows;
	int count = 0;

	for (int i = 0; i < active->count && may_have_more; i++)
	{
		RowIndex row = active->rows[i];

		active->rows[count] = row;
		count += !is_marked(matcher->marks[PROBE], row) && has_rows_left(matcher, row, tried);
	}
	active->count = count;
	start_round(matcher, tried, tried + tried / 4 + 1);
}

/*
 * Shortens a key's list by the rows that have matched.  It never goes below two rows, since a count
 * of one would mean that KeyRows.first is a row and not a place in by_key[].
 */
static void
forget_matched_rows(Matcher *matcher, KeyRows *key)
{
	BuildRow *rows = matcher->table->by_key + key->first;

	for (uint32 i = key->count; i-- > 0 && key->count > 2;)
	{
		if (is_marked(matcher->marks[BUILD], rows[i]))
			rows[i] = rows[--key->count];
	}
}

static void
pair_unique_keys(Matcher *matcher, int max_rows)
{
	Pairs *pairs = &matcher->pairs;
	const RowIndex *rows = matcher->active.rows + matcher->next_active;
	int count = Min(max_rows, matcher->active.count - matcher->next_active);

	memcpy(pairs->probe, rows, count * sizeof(RowIndex));
	for (int i = 0; i < count; i++)
		pairs->build[i] = matcher->table->heads[rows[i]];
	pairs->count = count;
	matcher->next_active += count;
}

/* Lists at most max_rows of the build rows in a probe row's window, from the offset on. */
static inline int
list_build_rows(Matcher *matcher, RowIndex row, uint32 offset, BuildRow *listed, int max_rows)
{
	KeyRows *key = key_rows(matcher->table, row);
	bool forgets = matcher->rules.sides[BUILD].matches_once;
	int count = (int) Min(matcher->window_end - offset, (uint32) max_rows);
	const BuildRow *rows;

	if (sorted_rows(matcher->table, row))
		return matcher->search->next(matcher->search, matcher->table, row, &matcher->links[row],
									 forgets ? matcher->marks[BUILD] : (Marks){0}, listed, count);

	if (forgets && offset == 0 && key->count > 2)
		forget_matched_rows(matcher, key);
	rows = key->count == 1 ? &key->first : matcher->table->by_key + key->first + offset;
	count = (int) Min(key->count - offset, (uint32) count);
	for (int i = 0; i < count; i++)
		listed[i] = rows[i];
	return count;
}

static void
pair_repeated_keys(Matcher *matcher, int max_rows)
{
	Pairs *pairs = &matcher->pairs;
	uint32 offset = matcher->next_offset;
	int next = matcher->next_active;
	int count = 0;

	while (count < max_rows && next < matcher->active.count)
	{
		RowIndex row = matcher->active.rows[next];
		int room = max_rows - count;
		int taken = list_build_rows(matcher, row, offset, pairs->build + count, room);

		for (int i = 0; i < taken; i++)
			pairs->probe[count + i] = row;
		count += taken;
		offset += taken;
		if (taken < room || offset == matcher->window_end || !has_rows_left(matcher, row, offset))
		{
			next++;
			offset = matcher->window_start;
		}
	}
	pairs->count = count;
	matcher->next_active = next;
	matcher->next_offset = offset;
}

/* Marks one side of the pairs.  If only its first match counts, the others are dropped. */
static pg_attribute_always_inline void
mark_pairs(Matcher *matcher, Side side)
{
	Pairs *pairs = &matcher->pairs;
	Marks marks = matcher->marks[side];
	int total = pairs->count;
	int count = 0;

	if (!tracks_matches(&matcher->rules, side))
		return;
	if (!matcher->rules.sides[side].matches_once || !matcher->rules.emits_matches)
	{
		for (int i = 0; i < total; i++)
			set_mark(marks, side == PROBE ? pairs->probe[i] : pairs->build[i]);
		return;
	}

	for (int i = 0; i < total; i++)
	{
		pairs->probe[count] = pairs->probe[i];
		pairs->build[count] = pairs->build[i];
		count += set_mark(marks, side == PROBE ? pairs->probe[i] : pairs->build[i]);
	}
	pairs->count = count;
}

static void
match_next_pairs(Matcher *matcher, int max_rows)
{
	JoinTable *table = matcher->table;

	if (table->is_unique)
		pair_unique_keys(matcher, max_rows);
	else
		pair_repeated_keys(matcher, max_rows);
	meter_add_work(matcher->meter, matcher->pairs.count);

	join_output_check(matcher->output, table, &matcher->pairs);
	if (!matcher->pairs.has_null_row)
		mark_pairs(matcher, PROBE);
	mark_pairs(matcher, BUILD);
	if (matcher->next_active == matcher->active.count)
		start_next_round(matcher);

	if (!matcher->rules.emits_matches)
		matcher->pairs.count = 0;
	join_output_pairs(matcher->output, table, &matcher->pairs);
}

/* Every pair of the next batch may pass, and the rejected ones told nothing of their values. */
static void
adjust_batch_size(Matcher *matcher)
{
	const JoinOutput *output = matcher->output;
	int passed = output->batch->nrows;

	if (!output->computes_references || matcher->batch_size == 0)
		matcher->batch_size = next_batch_size(matcher->batch_size, 0);
	else if (passed > 0)
		matcher->batch_size = next_batch_size(matcher->batch_size,
											  output->values->used / passed * matcher->batch_size);
}

/* Returns false if nothing is left to try.  Otherwise the output may still be empty. */
static bool
fill_output(Matcher *matcher)
{
	JoinOutput *output = matcher->output;
	int nunmatched;

	CHECK_FOR_INTERRUPTS();
	if (matcher->active.count == 0 && matcher->decides_alone)
	{
		matcher_emit_unmatched(matcher, PROBE, matcher->marks[PROBE]);
		matcher->decides_alone = false;
	}
	nunmatched = matcher->unmatched.count - matcher->next_unmatched;
	if (matcher->active.count == 0 && nunmatched == 0)
		return false;

	adjust_batch_size(matcher);
	arena_reset(output->values);
	if (matcher->active.count > 0)
		match_next_pairs(matcher, matcher->batch_size);
	else
	{
		nunmatched = Min(nunmatched, matcher->batch_size);
		join_output_alone(output, matcher->unmatched_side,
						  matcher->unmatched.rows + matcher->next_unmatched, nunmatched);
		matcher->next_unmatched += nunmatched;
	}
	matcher->unsent_rows = output->batch->nrows;
	return true;
}

/*
 * A parent asks for more rows only as it gets them.  If that limited the pairs that are tried, a
 * join that rejects most of them would try one at a time.
 */
Batch *
matcher_next(Matcher *matcher, int max_rows)
{
	const Batch *batch = matcher->output->batch;

	while (matcher->unsent_rows == 0)
	{
		if (!fill_output(matcher))
			return NULL;
	}
	batch_slice(matcher->slice, batch, batch->nrows - matcher->unsent_rows, max_rows);
	matcher->unsent_rows -= matcher->slice->nrows;
	return matcher->slice;
}
