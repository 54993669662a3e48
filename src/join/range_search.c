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
 * A search need never raise an error: a row whose operand might do so is left undecided, and is
 * proposed with every row of the other side.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
#include "utils/memutils.h"

#include "expr/effects.h"
#include "join/search.h"
#include "sort/sort_keys.h"

typedef struct Bound
{
	BoundOperator op;
	SortKeys *order; /* of one column of build values */
	FmgrInfo comparator;
	BatchExpr *operands[NSIDES];
	bool may_fail[NSIDES];
	ColumnType copied_type; /* by value unless the build operand computes by-reference values */

	/* The operands of the current batch, which while a search lasts is of probe rows. */
	Column values;
	uint64 words[BATCH_ROWS];
} Bound;

typedef struct RangeSearch
{
	Search base;
	JoinInput *const *inputs;
	int nbounds;
	Bound bounds[MAX_BOUNDS]; /* a ceiling comes first */
	Arena *values[NSIDES];	  /* of the operands */
	Bitmapset *build_columns; /* those that the build operands read */
	Batch *build_rows;
	MemoryContext scratch;		   /* for sorting one key */
	bool is_undecided[BATCH_ROWS]; /* of the current batch's rows */
} RangeSearch;

/* One bound's build operand, for some rows. */
typedef struct Operands
{
	Datum *values;
	uint64 *words;
} Operands;

/* A link is the number of rows that are left to try: a position plus one, or zero for none. */
typedef struct SortedKey
{
	uint32 count;	   /* rows with a NULL operand are left out */
	uint32 nundecided; /* these come first, and have no operands */
	BuildRow *rows;
	Operands operands[MAX_BOUNDS];
	uint32 *after_failure; /* NULL if the only bound is a ceiling */
	uint32 *shortcuts;	   /* for a floor: some later link of the same chain of failures */
	uint32 *after_mark;	   /* all the rows that it passes over are marked */
} SortedKey;

BoundOperator
describe_bound(const OpExpr *clause)
{
	Oid family =
		lookup_type_cache(exprType(linitial(clause->args)), TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	bool is_negated = !op_in_opfamily(clause->opno, family);
	Oid member = is_negated ? get_negator(clause->opno) : clause->opno;
	BoundOperator bound = {BOUND_NONE};
	int strategy;
	Oid left;
	Oid right;

	if (!op_in_opfamily(member, family) || !op_strict(clause->opno))
		return bound;
	get_op_opfamily_properties(member, family, false, &strategy, &left, &right);
	bound.sort_operator = get_opfamily_member(family, left, left, BTLessStrategyNumber);
	bound.comparator = get_opfamily_proc(family, left, right, BTORDER_PROC);
	if (is_negated != (strategy == BTEqualStrategyNumber) || !OidIsValid(bound.sort_operator) ||
		!OidIsValid(bound.comparator))
		return bound;

	/*
	 * Local times are not in the order of their instants: if clocks skip 02:30, it follows 03:00.
	 */
	if (left == TIMESTAMPOID && right == TIMESTAMPTZOID)
		return bound;

	if (is_negated)
		bound.kind = BOUND_EXCLUSION;
	else
		bound.kind = strategy < BTEqualStrategyNumber ? BOUND_CEILING : BOUND_FLOOR;
	bound.admits_equal =
		strategy == BTLessEqualStrategyNumber || strategy == BTGreaterEqualStrategyNumber;

	/* A batch holds integers of every width as the same words. */
	bound.shares_words = left == right || family == INTEGER_BTREE_FAM_OID;
	return bound;
}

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

	foreach_side(side)
	{
		Expr *operand = side == BUILD ? linitial(clause->args) : lsecond(clause->args);

		bound->operands[side] = batch_expr_compile(evaluators[side], operand);
		bound->may_fail[side] = as_column((Node *) operand) == NULL && may_fail((Node *) operand);
	}
	bound->copied_type = column_type(exprType(build_operand));
	bound->copied_type.by_value |= as_column(build_operand) != NULL;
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

/*
 * Computes the operands of one side, and drops the rows that lack one: those for which it is NULL,
 * and those that it marks as undecided.  The words go by row.
 */
static void
compute_operands(RangeSearch *search, Side side, const Batch *batch, Selection *rows)
{
	arena_reset(search->values[side]);
	memset(search->is_undecided, false, sizeof(search->is_undecided));
	for (Bound *bound = search->bounds; bound <= last_bound(search); bound++)
	{
		BatchExpr *operand = bound->operands[side];
		uint64 words[BATCH_ROWS];
		int count = 0;

		bound->values = bound->may_fail[side] ?
							batch_expr_eval_safely(operand, batch, rows, search->is_undecided) :
							batch_expr_eval(operand, batch, rows);
		foreach_selected(row, rows)
		{
			rows->rows[count] = row;
			count += !search->is_undecided[row] && !bound->values.nulls[row];
		}
		rows->count = count;
		if (side == PROBE && !bound->op.shares_words)
			continue;
		sort_key_first_words(bound->order->keys, bound->values, rows, words);
		for (int i = 0; i < count; i++)
			bound->words[rows->rows[i]] = words[i];
	}
}

/* Computes the build operands of at most one batch of rows, and appends those with no NULL. */
static void
append_rows(RangeSearch *search, JoinTable *table, const BuildRow *rows, int count, SortedKey *key,
			BuildRow *undecided_rows)
{
	Selection kept;

	CHECK_FOR_INTERRUPTS();
	for (int c = -1; (c = bms_next_member(search->build_columns, c)) >= 0;)
		join_table_gather(table, c, rows, count, false, search->build_rows->columns[c]);
	search->build_rows->nrows = count;
	select_all(&kept, count);
	compute_operands(search, BUILD, search->build_rows, &kept);

	for (int row = 0; row < count; row++)
	{
		if (search->is_undecided[row])
			undecided_rows[key->nundecided++] = rows[row];
	}
	for (int i = 0; i < kept.count; i++, key->count++)
	{
		key->rows[key->count] = rows[kept.rows[i]];
		for (int b = 0; b < search->nbounds; b++)
		{
			const Bound *bound = &search->bounds[b];
			Datum value = bound->values.values[kept.rows[i]];

			Assert(key->operands[b].words != NULL);
			key->operands[b].words[key->count] = bound->words[kept.rows[i]];
			key->operands[b].values[key->count] =
				bound->copied_type.by_value ? value :
											  arena_copy(table->values, value, bound->copied_type);
		}
	}
}

static void
copy_in_order(const RangeSearch *search, const SortedKey *from, SortedKey *to)
{
	Column first = {from->operands[0].values, allocate(NULL, from->count, sizeof(bool))};
	uint64 *order = allocate(NULL, from->count, 2 * sizeof(uint64));

	memset(first.nulls, false, from->count);
	sort_rows(search->bounds[0].order, &first, from->count, order,
			  allocate(NULL, from->count, sizeof(EqualKeys)));

	to->nundecided = to->count = from->nundecided;
	for (uint32 i = 0; i < from->count; i++, to->count++)
	{
		to->rows[to->count] = from->rows[order[i]];
		for (int b = 0; b < search->nbounds; b++)
		{
			to->operands[b].values[to->count] = from->operands[b].values[order[i]];
			to->operands[b].words[to->count] = from->operands[b].words[order[i]];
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
	for (uint32 row = key->nundecided; row < key->count; row++)
	{
		uint32 link = row;

		CHECK_FOR_INTERRUPTS();
		while (link > key->nundecided)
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

/*
 * A chain of failures is long where intervals nest.  Where the two shortcuts ahead of a row span as
 * many links as each other, its own spans both, so any link is reached in a logarithmic number of
 * steps.  spans[] is scratch memory.
 */
static void
add_shortcuts(SortedKey *key, uint32 *spans)
{
	for (uint32 row = key->nundecided; row < key->count; row++)
	{
		uint32 first = key->after_failure[row];
		uint32 second = first > key->nundecided ? key->shortcuts[first - 1] : first;
		bool spans_both = second > key->nundecided && spans[first - 1] == spans[second - 1];

		key->shortcuts[row] = spans_both ? key->shortcuts[second - 1] : first;
		spans[row] = spans_both ? 2 * spans[first - 1] + 1 : 1;
	}
}

/* The result lasts as long as the table's contents. */
static SortedKey *
sort_key_rows(RangeSearch *search, JoinTable *table, const KeyRows *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	SortedKey *key = arena_alloc(table->values, sizeof(SortedKey), MAXIMUM_ALIGNOF);
	SortedKey unsorted = allocate_rows(search, NULL, rows->count);
	BuildRow *undecided = allocate(NULL, rows->count, sizeof(BuildRow));

	MemoryContextSwitchTo(caller);
	for (uint32 done = 0; done < rows->count; done += BATCH_ROWS)
		append_rows(search, table, table->by_key + rows->first + done,
					(int) Min(rows->count - done, BATCH_ROWS), &unsorted, undecided);

	*key = allocate_rows(search, table->values, unsorted.nundecided + unsorted.count);
	memcpy(key->rows, undecided, unsorted.nundecided * sizeof(BuildRow));
	MemoryContextSwitchTo(search->scratch);
	copy_in_order(search, &unsorted, key);
	MemoryContextSwitchTo(caller);

	if (last_bound(search)->op.kind != BOUND_CEILING)
	{
		key->after_failure = allocate(table->values, key->count, sizeof(uint32));
		link_failures(search, key);
	}
	if (last_bound(search)->op.kind == BOUND_FLOOR)
	{
		key->shortcuts = allocate(table->values, key->count, sizeof(uint32));
		add_shortcuts(key, MemoryContextAllocHuge(search->scratch, key->count * sizeof(uint32)));
	}
	MemoryContextReset(search->scratch);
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
	uint64 probe_word = bound->words[probe_row];
	int order = (word > probe_word) - (word < probe_word);

	if (!bound->op.shares_words || (order == 0 && !word_is_exact(bound->order->keys, 0, word)))
		order = call_comparator(bound, operands.values[position], bound->values.values[probe_row]);
	if (order == 0)
		return bound->op.admits_equal;
	return bound->op.kind == BOUND_EXCLUSION || (order < 0) == (bound->op.kind == BOUND_CEILING);
}

/* A bound of another kind leaves all the rows. */
static uint32
count_under_ceiling(Bound *ceiling, const SortedKey *key, RowIndex probe_row)
{
	uint32 low = ceiling->op.kind == BOUND_CEILING ? key->nundecided : key->count;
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

/* Moves a probe row's search back to a row that is within the last bound, if any is left. */
static inline uint32
skip_failures(RangeSearch *search, const SortedKey *key, RowIndex probe_row, uint32 untried)
{
	Bound *bound = &search->bounds[search->nbounds - 1];
	Operands operands = key->operands[search->nbounds - 1];

	if (key->after_failure == NULL || search->is_undecided[probe_row])
		return untried;
	while (untried > key->nundecided && !is_within(bound, operands, untried - 1, probe_row))
	{
		uint32 next = key->after_failure[untried - 1];
		uint32 far = key->shortcuts ? key->shortcuts[untried - 1] : next;

		/* Values rise along a chain, so if the far row is under the floor, all between are too. */
		if (far != next && far > key->nundecided && !is_within(bound, operands, far - 1, probe_row))
			next = far;
		untried = next;
	}
	return untried;
}

static void
start_searches(Search *base, JoinTable *table, const Selection *rows, uint32 *links)
{
	RangeSearch *search = (RangeSearch *) base;
	Selection decided = *rows;

	/* First, as it overwrites the bounds' values. */
	foreach_selected(row, rows)
	{
		if (sorted_rows(table, row) == NULL)
			table->sorted[table->heads[row]] = sort_key_rows(search, table, key_rows(table, row));
	}
	compute_operands(search, PROBE, search->inputs[PROBE]->rows, &decided);

	foreach_selected(row, rows)
		links[row] = search->is_undecided[row] ? ((SortedKey *) sorted_rows(table, row))->count : 0;
	foreach_selected(row, &decided)
	{
		const SortedKey *key = sorted_rows(table, row);

		links[row] = skip_failures(search, key, row, count_under_ceiling(search->bounds, key, row));
	}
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

static int
list_candidates(Search *base, const JoinTable *table, RowIndex probe_row, uint32 *link,
				Marks skipped, BuildRow *rows, int max_rows)
{
	SortedKey *key = sorted_rows(table, probe_row);
	uint32 untried = *link;
	int count = 0;

	while (untried > 0 && count < max_rows)
	{
		if (is_marked(skipped, key->rows[untried - 1]))
			untried = skip_marked(table, key, skipped, untried);
		else
			rows[count++] = key->rows[--untried];
		untried = skip_failures((RangeSearch *) base, key, probe_row, untried);
	}
	*link = untried;
	return count;
}

Search *
range_search_create(PlanState *node, List *bounds, JoinInput *const *inputs)
{
	TupleDesc scan_type = ((ScanState *) node)->ss_ScanTupleSlot->tts_tupleDescriptor;
	Evaluator *evaluators[NSIDES];
	RangeSearch *search = palloc0(sizeof(RangeSearch));

	search->base = (Search){start_searches, list_candidates};
	search->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt key sort", ALLOCSET_DEFAULT_SIZES);
	search->inputs = inputs;
	foreach_side(side)
	{
		search->values[side] = arena_create();
		evaluators[side] =
			evaluator_create(node, scan_type, inputs[side]->first_column + 1, search->values[side]);
	}
	foreach_node(OpExpr, clause, bounds)
		init_bound(&search->bounds[search->nbounds++], clause, evaluators);

	search->build_rows = batch_create_view(inputs[BUILD]->ncolumns);
	for (int c = 0; c < inputs[BUILD]->ncolumns; c++)
	{
		if (!bms_is_member(inputs[BUILD]->first_column + c, referenced_columns((Node *) bounds)))
			continue;
		search->build_columns = bms_add_member(search->build_columns, c);
		search->build_rows->columns[c] = column_create();
	}
	return &search->base;
}

static bool
narrows_extents(const Bound *bound)
{
	return bound->op.kind != BOUND_EXCLUSION && bound->op.shares_words &&
		   bound->order->keys->kind != WORD_NONE;
}

bool
range_search_has_extents(const Search *base)
{
	const RangeSearch *search = (const RangeSearch *) base;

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
range_search_extents(Search *base, Side side, Extent *extents)
{
	RangeSearch *search = (RangeSearch *) base;
	const JoinInput *input = search->inputs[side];
	Selection rows = input->all;

	compute_operands(search, side, input->rows, &rows);
	for (int row = 0; row < input->all.count; row++)
		extents[row] = search->is_undecided[row] ? FULL_EXTENT : EMPTY_EXTENT;
	foreach_selected(row, &rows)
	{
		extents[row] = FULL_EXTENT;
		for (const Bound *bound = search->bounds; bound <= last_bound(search); bound++)
		{
			if (narrows_extents(bound))
				narrow_extent(bound, side, bound->words[row], &extents[row]);
		}
	}
}
