/*
 * range_search.c
 *	  Finds, among the many build rows of one key, those within a probe row's bounds.
 *
 * The key's rows are sorted by the first bound's build operand.  If that bound is a ceiling, a
 * binary search finds the last row under it.  From there, or else from the end, the search walks
 * backwards and tests the other bound.  When a row fails, the walk jumps to the nearest earlier row
 * that could pass: one with a greater value for a floor, or a different one for an exclusion.
 *
 * For "b.t BETWEEN p.from AND p.to", no earlier row is greater, so the first failure ends the walk.
 * For "p.t BETWEEN b.from AND b.to", it jumps from one long interval to the next.
 *
 * The search only proposes pairs.  All of the join's conditions are still checked on each.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "join/range_search.h"
#include "order/sort_rows.h"

/* One bound's build operand, for some rows. */
typedef struct Operands
{
	Datum *values;
	uint64 *words;
} Operands;

/* A link is the number of rows that are left to try: a position plus one, or zero for none. */
typedef struct SortedKey
{
	uint32 count; /* rows with a NULL operand are left out */
	BuildRow *rows;
	Operands operands[MAX_BOUNDS];
	uint32 *after_failure; /* NULL if the only bound is a ceiling */
	uint32 *after_mark;	   /* all the rows that it passes over are marked */
} SortedKey;

static void
init_bound(Bound *bound, OpExpr *clause, Evaluator *const *evaluators)
{
	Node *build_operand = linitial(clause->args);
	SortKeySpec spec = {.collation = clause->inputcollid};

	bound->op = describe_bound(clause);
	if (bound->op.kind == BOUND_NONE)
		elog(ERROR, "operator %u is not in a btree family", clause->opno);
	spec.sort_operator = bound->op.sort_operator;
	bound->order = sort_keys_create(&spec, 1);
	fmgr_info(bound->op.comparator, &bound->comparator);

	bound->operands[BUILD] = batch_expr_compile(evaluators[BUILD], (Expr *) build_operand);
	bound->operands[PROBE] = batch_expr_compile(evaluators[PROBE], lsecond(clause->args));
	bound->copied_type = column_type(exprType(build_operand));
	bound->copied_type.by_value |= as_column(build_operand) != NULL;
}

RangeSearch *
range_search_create(PlanState *node, List *bounds, JoinInput *const *inputs)
{
	TupleDesc scan_type = ((ScanState *) node)->ss_ScanTupleSlot->tts_tupleDescriptor;
	Evaluator *evaluators[NSIDES];
	RangeSearch *search;
	ListCell *cell;

	if (bounds == NIL)
		return NULL;

	search = palloc0(sizeof(RangeSearch));
	search->inputs = inputs;
	foreach_side(side)
	{
		search->values[side] = arena_create();
		evaluators[side] =
			evaluator_create(node, scan_type, inputs[side]->first_column + 1, search->values[side]);
	}
	foreach(cell, bounds)
		init_bound(&search->bounds[search->nbounds++], lfirst(cell), evaluators);

	search->build_rows = batch_create_view(inputs[BUILD]->ncolumns);
	for (int c = 0; c < inputs[BUILD]->ncolumns; c++)
	{
		if (!bms_is_member(inputs[BUILD]->first_column + c, referenced_columns((Node *) bounds)))
			continue;
		search->build_columns = bms_add_member(search->build_columns, c);
		search->build_rows->columns[c] = column_create();
	}
	return search;
}

static inline const Bound *
last_bound(const RangeSearch *search)
{
	return &search->bounds[search->nbounds - 1];
}

/* Its arrays lie in the arena if one is given, and otherwise in the current context. */
static void *
allocate(Arena *arena, uint32 count, Size size)
{
	return arena ? arena_alloc(arena, count * size, size) :
				   MemoryContextAllocHuge(CurrentMemoryContext, count * size);
}

static SortedKey
allocate_rows(const RangeSearch *search, Arena *arena, uint32 capacity)
{
	SortedKey key = {.rows = allocate(arena, capacity, sizeof(BuildRow))};

	for (int b = 0; b < search->nbounds; b++)
	{
		key.operands[b].values = allocate(arena, capacity, sizeof(Datum));
		key.operands[b].words = allocate(arena, capacity, sizeof(uint64));
	}
	return key;
}

/* Computes the build operands of at most one batch of rows, and appends those with no NULL. */
static void
append_rows(RangeSearch *search, JoinTable *table, const BuildRow *rows, int count, SortedKey *key)
{
	Column results[MAX_BOUNDS];
	Selection kept;
	int c = -1;

	CHECK_FOR_INTERRUPTS();
	arena_reset(search->values[BUILD]);
	while ((c = bms_next_member(search->build_columns, c)) >= 0)
		join_table_gather(table, c, rows, count, false, search->build_rows->columns[c]);
	search->build_rows->nrows = count;

	select_all(&kept, count);
	for (int b = 0; b < search->nbounds; b++)
	{
		results[b] = batch_expr_eval(search->bounds[b].operands[BUILD], search->build_rows, &kept);
		select_not_null(&kept, &kept, results[b]);
	}

	for (int b = 0; b < search->nbounds; b++)
	{
		const Bound *bound = &search->bounds[b];
		Datum *values = key->operands[b].values + key->count;

		sort_key_first_words(bound->order->keys, results[b], &kept,
							 key->operands[b].words + key->count);
		for (int i = 0; i < kept.count; i++)
		{
			values[i] = results[b].values[kept.rows[i]];
			if (!bound->copied_type.by_value)
				values[i] = arena_copy(table->values, values[i], bound->copied_type);
		}
	}
	for (int i = 0; i < kept.count; i++)
		key->rows[key->count++] = rows[kept.rows[i]];
}

static void
copy_in_order(const RangeSearch *search, const SortedKey *from, SortedKey *to)
{
	Column first = {from->operands[0].values, allocate(NULL, from->count, sizeof(bool))};
	uint64 *order = allocate(NULL, from->count, 2 * sizeof(uint64));

	memset(first.nulls, false, from->count);
	sort_rows(search->bounds[0].order, &first, from->count, order,
			  allocate(NULL, from->count, sizeof(EqualKeys)));

	to->count = from->count;
	for (uint32 i = 0; i < from->count; i++)
	{
		to->rows[i] = from->rows[order[i]];
		for (int b = 0; b < search->nbounds; b++)
		{
			to->operands[b].values[i] = from->operands[b].values[order[i]];
			to->operands[b].words[i] = from->operands[b].words[order[i]];
		}
	}
}

static inline int
compare_build_values(const Bound *bound, Operands operands, uint32 left, uint32 right)
{
	SortKey *key = bound->order->keys;

	if (operands.words[left] != operands.words[right])
		return operands.words[left] < operands.words[right] ? -1 : 1;
	if (word_is_exact(key, 0, operands.words[left]))
		return 0;
	return sort_key_compare(key, (NullableDatum){operands.values[left]},
							(NullableDatum){operands.values[right]});
}

/* Each row passes over the earlier ones that fail whenever it does, by following their links. */
static void
link_failures(const RangeSearch *search, SortedKey *key)
{
	const Bound *bound = last_bound(search);

	Assert(key->operands[search->nbounds - 1].words != NULL);
	for (uint32 row = 0; row < key->count; row++)
	{
		uint32 link = row;

		CHECK_FOR_INTERRUPTS();
		while (link > 0)
		{
			int order =
				compare_build_values(bound, key->operands[search->nbounds - 1], link - 1, row);

			if (bound->op.kind == BOUND_FLOOR ? order > 0 : order != 0)
				break;
			link = key->after_failure[link - 1];
		}
		key->after_failure[row] = link;
	}
}

/* The result lasts as long as the table's contents. */
static SortedKey *
sort_key_rows(RangeSearch *search, JoinTable *table, const KeyRows *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(table->scratch);
	SortedKey *key = arena_alloc(table->values, sizeof(SortedKey), MAXIMUM_ALIGNOF);
	SortedKey unsorted = allocate_rows(search, NULL, rows->count);

	MemoryContextSwitchTo(caller);
	for (uint32 done = 0; done < rows->count; done += BATCH_ROWS)
		append_rows(search, table, table->by_key + rows->first + done,
					(int) Min(rows->count - done, BATCH_ROWS), &unsorted);

	*key = allocate_rows(search, table->values, unsorted.count);
	MemoryContextSwitchTo(table->scratch);
	copy_in_order(search, &unsorted, key);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(table->scratch);

	if (last_bound(search)->op.kind != BOUND_CEILING)
	{
		key->after_failure = allocate(table->values, key->count, sizeof(uint32));
		link_failures(search, key);
	}
	return key;
}

static pg_noinline int
call_comparator(Bound *bound, Datum build_value, Datum probe_value)
{
	SortKey *key = bound->order->keys;
	MemoryContext caller = MemoryContextSwitchTo(key->scratch);
	Datum order =
		FunctionCall2Coll(&bound->comparator, key->spec.collation, build_value, probe_value);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(key->scratch);
	CHECK_FOR_INTERRUPTS();
	return DatumGetInt32(order);
}

static inline bool
is_within(Bound *bound, Operands operands, uint32 position, RowIndex probe_row)
{
	uint64 word = operands.words[position];
	uint64 probe_word = bound->probe_words[probe_row];
	int order = (word > probe_word) - (word < probe_word);

	if (!bound->op.shares_words || (order == 0 && !word_is_exact(bound->order->keys, 0, word)))
		order = call_comparator(bound, operands.values[position],
								bound->probe_values.values[probe_row]);
	if (order == 0)
		return bound->op.admits_equal;
	return bound->op.kind == BOUND_EXCLUSION || (order < 0) == (bound->op.kind == BOUND_CEILING);
}

static uint32
count_under_ceiling(Bound *ceiling, const SortedKey *key, RowIndex probe_row)
{
	uint32 low = 0;
	uint32 high = key->count;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;
		bool is_under = is_within(ceiling, key->operands[0], middle, probe_row);

		low = is_under ? middle + 1 : low;
		high = is_under ? high : middle;
	}
	return low;
}

/* Computes a bound's probe operand, and drops the rows for which it is NULL. */
static void
compute_probe_values(RangeSearch *search, Bound *bound, Selection *rows)
{
	uint64 words[BATCH_ROWS];

	bound->probe_values =
		batch_expr_eval(bound->operands[PROBE], search->inputs[PROBE]->rows, rows);
	select_not_null(rows, rows, bound->probe_values);
	if (!bound->op.shares_words)
		return;
	sort_key_first_words(bound->order->keys, bound->probe_values, rows, words);
	for (int i = 0; i < rows->count; i++)
		bound->probe_words[rows->rows[i]] = words[i];
}

/* Moves a probe row's search back to a row that is within the last bound, if any is left. */
static inline uint32
skip_failures(RangeSearch *search, const SortedKey *key, RowIndex probe_row, uint32 untried)
{
	int last = search->nbounds - 1;

	while (untried > 0 && key->after_failure != NULL &&
		   !is_within(&search->bounds[last], key->operands[last], untried - 1, probe_row))
		untried = key->after_failure[untried - 1];
	return untried;
}

void
range_search_start(RangeSearch *search, JoinTable *table, Selection *found)
{
	Selection searched = {0};
	int count = 0;

	for (int i = 0; i < found->count; i++)
	{
		RowIndex row = found->rows[i];
		KeyRows *rows = key_rows(table, row);

		if (rows->count < MIN_SEARCHED_ROWS)
		{
			found->rows[count++] = row;
			continue;
		}
		if (sorted_rows(table, row) == NULL)
			table->sorted[table->heads[row]] = sort_key_rows(search, table, rows);
		searched.rows[searched.count++] = row;
	}

	arena_reset(search->values[PROBE]);
	for (int b = 0; b < search->nbounds && searched.count > 0; b++)
		compute_probe_values(search, &search->bounds[b], &searched);

	for (int i = 0; i < searched.count; i++)
	{
		RowIndex row = searched.rows[i];
		const SortedKey *key = sorted_rows(table, row);
		uint32 untried = key->count;

		if (search->bounds[0].op.kind == BOUND_CEILING)
			untried = count_under_ceiling(&search->bounds[0], key, row);
		search->untried[row] = skip_failures(search, key, row, untried);
		if (search->untried[row] > 0)
			found->rows[count++] = row;
	}
	found->count = count;
}

/* Passes over a stretch of marked rows, and then shortens their links for the next search. */
static uint32
skip_marked(const JoinTable *table, SortedKey *key, Marks marks, uint32 untried)
{
	uint32 end = untried;

	if (key->after_mark == NULL)
	{
		key->after_mark = allocate(table->values, key->count, sizeof(uint32));
		for (uint32 row = 0; row < key->count; row++)
			key->after_mark[row] = row;
	}

	while (end > 0 && is_marked(marks, key->rows[end - 1]))
		end = key->after_mark[end - 1];
	while (untried > end)
	{
		uint32 next = key->after_mark[untried - 1];

		key->after_mark[untried - 1] = end;
		untried = next;
	}
	return end;
}

int
range_search_next(RangeSearch *search, const JoinTable *table, RowIndex probe_row, Marks skipped,
				  BuildRow *rows, int max_rows)
{
	SortedKey *key = sorted_rows(table, probe_row);
	uint32 untried = search->untried[probe_row];
	int count = 0;

	while (untried > 0 && count < max_rows)
	{
		if (is_marked(skipped, key->rows[untried - 1]))
			untried = skip_marked(table, key, skipped, untried);
		else
			rows[count++] = key->rows[--untried];
		untried = skip_failures(search, key, probe_row, untried);
	}
	search->untried[probe_row] = untried;
	return count;
}

static bool
narrows_extents(const Bound *bound)
{
	return bound->op.kind != BOUND_EXCLUSION && bound->op.shares_words &&
		   bound->order->keys->kind != WORD_NONE;
}

bool
range_search_has_extents(const RangeSearch *search)
{
	return narrows_extents(&search->bounds[0]) || narrows_extents(last_bound(search));
}

/* The operand that the bound wants to be the lesser is the low end of its row's extent. */
static void
narrow_extent(const Bound *bound, Side side, uint64 word, Extent *extent)
{
	bool leaves_out_word =
		side == PROBE && !bound->op.admits_equal && word_is_exact(bound->order->keys, 0, word);

	if ((bound->op.kind == BOUND_CEILING) == (side == BUILD))
		extent->low = word + (leaves_out_word && word < PG_UINT64_MAX);
	else
		extent->high = word - (leaves_out_word && word > 0);
}

void
range_search_extents(RangeSearch *search, Side side, Extent *extents)
{
	const JoinInput *input = search->inputs[side];
	Selection rows = input->all;

	arena_reset(search->values[side]);
	for (int row = 0; row < rows.count; row++)
		extents[row] = FULL_EXTENT;

	for (Bound *bound = search->bounds; bound <= last_bound(search); bound++)
	{
		Column values = batch_expr_eval(bound->operands[side], input->rows, &rows);
		uint64 words[BATCH_ROWS];

		for (int i = 0; i < rows.count; i++)
		{
			if (values.nulls[rows.rows[i]])
				extents[rows.rows[i]] = EMPTY_EXTENT;
		}
		select_not_null(&rows, &rows, values);
		if (!narrows_extents(bound))
			continue;
		sort_key_first_words(bound->order->keys, values, &rows, words);
		for (int i = 0; i < rows.count; i++)
			narrow_extent(bound, side, words[i], &extents[rows.rows[i]]);
	}
}
