/*
 * function.c
 *	  Computes one window function over a slab.
 *
 * A slab may begin and end in the middle of a window partition, and even of a peer group.  What a
 * function needs from the rest of the partition comes in two ways.  Rows that it reaches by an
 * offset are in the slab's margins.  All others are summed up in the two tallies of what lies
 * beyond the slab.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "window/function.h"

static void
reducer_init(Reducer *reducer, const FunctionPlan *plan, const Expr *argument)
{
	reducer->kind = plan->kind;
	reducer->result_type =
		function_has_frame(plan->kind) ? get_func_rettype(plan->function) : InvalidOid;
	reducer->value_type = column_type(argument ? exprType((const Node *) argument) : INT8OID);
	reducer->sums =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt frame sums", ALLOCSET_SMALL_SIZES);
	reducer->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt frame result", ALLOCSET_SMALL_SIZES);

	if (plan->kind == FUNCTION_EXTREME)
	{
		SortKeySpec order = {.sort_operator = plan->sort_operator,
							 .collation = exprCollation((const Node *) argument)};

		reducer->order = sort_keys_create(&order, 1)->keys;

		/* Of equal values such as 1.0 and 1.00, core keeps the last, except for char(n). */
		reducer->first_tie_wins = reducer->result_type == BPCHAROID;
	}
}

Datum
numeric_result(Reducer *reducer, FrameState *state, Arena *arena)
{
	bool average = reducer->kind == FUNCTION_AVG_INTEGER || reducer->kind == FUNCTION_AVG_NUMERIC;
	Arena scratch;
	MemoryContext caller;
	Datum result;

	if (!average && state->sum.rest == NULL)
		return numeric_sum_result(&state->sum, arena);

	scratch = (Arena){.context = reducer->scratch};
	caller = MemoryContextSwitchTo(reducer->scratch);
	result = numeric_sum_result(&state->sum, &scratch);
	if (average)
		result = DirectFunctionCall2(numeric_div, result,
									 numeric_from_units(state->count, 0, 0, &scratch));
	result = arena_copy(arena, result, (ColumnType){.length = -1, .alignment = ALIGNOF_INT});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(reducer->scratch);

	if (state->sum.rest)
		pfree(state->sum.rest);
	return result;
}

void
function_init(WindowFunction *function, const FunctionPlan *plan, List *columns)
{
	const Expr *argument = plan->argument == NO_ARGUMENT ? NULL : list_nth(columns, plan->argument);

	*function = (WindowFunction){
		.plan = *plan, .results = column_create(), .values = arena_create(), .suffixes = palloc(0)};
	reducer_init(&function->reducer, plan, argument);
}

void
function_start(WindowFunction *function, const Slab *slab)
{
	RowSpan nothing = {slab->own.start, slab->own.start};

	function->slab = slab;
	function->computed = function->partition = function->peers = nothing;
	function->frame = function->front = (RowSpan){-1, -1};
}

static Column
input_column(const Slab *slab, int column)
{
	return column == NO_ARGUMENT ? (Column){0} : slab->rows->columns[column];
}

static inline void
enter_partition(WindowFunction *function, int row)
{
	const Slab *slab = function->slab;
	int nkeys = function->plan.partition_keys;
	int end = end_of_equals(slab, row, slab->own.end, nkeys);

	function->partition = function->reach = (RowSpan){row, end};
	function->origin = row;
	function->ngroups = 0;
	if (row == slab->own.start)
	{
		function->reach.start = start_of_equals(slab, row, nkeys);
		function->origin -= function->beyond[HEAD].rows;
		function->ngroups = function->beyond[HEAD].groups;
	}
	function->nrows = end - function->origin;
	if (end == slab->own.end)
	{
		function->reach.end = end_of_equals(slab, end - 1, (int) slab->rows->nrows, nkeys);
		function->nrows += function->beyond[TAIL].rows;
	}
}

static pg_attribute_always_inline void
move_to_row(WindowFunction *function, int row, bool needs_peers)
{
	if (row == function->partition.end)
		enter_partition(function, row);
	if (needs_peers && row == function->peers.end)
	{
		function->peers = (RowSpan){row, end_of_equals(function->slab, row, function->partition.end,
													   function->plan.peer_keys)};
		function->ngroups++;
	}
}

static inline int64
rows_before_peers(const WindowFunction *function)
{
	bool at_head = function->peers.start == function->slab->own.start;

	return function->peers.start - function->origin - (at_head ? function->beyond[HEAD].peers : 0);
}

static inline int64
rows_through_peers(const WindowFunction *function)
{
	bool at_tail = function->peers.end == function->slab->own.end;

	return function->peers.end - function->origin + (at_tail ? function->beyond[TAIL].peers : 0);
}

/* Sets *same to how many rows from this one on are in the tile.  The first tiles are one larger. */
static inline int32
tile_of(int64 position, int64 nrows, int ntiles, int64 *same)
{
	int64 size = nrows / ntiles;
	int64 nlarger = nrows % ntiles;

	if (position < nlarger * (size + 1))
		size++;
	else
		position -= nlarger;
	*same = size - position % size;
	return (int32) (position / size + 1);
}

/* Of the current peers. */
static inline Datum
rank_of(const WindowFunction *function)
{
	switch (function->plan.kind)
	{
		case FUNCTION_RANK:
			return Int64GetDatum(rows_before_peers(function) + 1);
		case FUNCTION_DENSE_RANK:
			return Int64GetDatum(function->ngroups);
		case FUNCTION_PERCENT_RANK:
			return Float8GetDatum((float8) rows_before_peers(function) /
								  (float8) Max(function->nrows - 1, 1));
		default:
			return Float8GetDatum((float8) rows_through_peers(function) / (float8) function->nrows);
	}
}

/* Peers have the same result, and so do the rows of a tile. */
static void
compute_places(WindowFunction *function, RowSpan rows)
{
	FunctionKind kind = function->plan.kind;

	for (int row = rows.start; row < rows.end;)
	{
		Datum result;
		int64 same = 1;

		move_to_row(function, row, kind != FUNCTION_ROW_NUMBER && kind != FUNCTION_NTILE);
		if (kind == FUNCTION_ROW_NUMBER)
			result = Int64GetDatum(row - function->origin + 1);
		else if (kind == FUNCTION_NTILE)
			result = Int32GetDatum(
				tile_of(row - function->origin, function->nrows, function->plan.ntiles, &same));
		else
		{
			result = rank_of(function);
			same = function->peers.end - row;
		}
		for (int end = (int) Min(row + same, rows.end); row < end; row++)
			function->results.values[row - rows.start] = result;
	}
}

static void
compute_shifts(WindowFunction *function, RowSpan rows)
{
	Column argument = input_column(function->slab, function->plan.argument);
	Column fallback = input_column(function->slab, function->plan.fallback);
	int offset = function->plan.frame[HEAD].offset;

	for (int row = rows.start; row < rows.end; row++)
	{
		NullableDatum result = {.isnull = true};

		move_to_row(function, row, false);
		if (row + offset >= function->reach.start && row + offset < function->reach.end)
			result = column_value(argument, row + offset);
		else if (fallback.values)
			result = column_value(fallback, row);
		function->results.values[row - rows.start] = result.value;
		function->results.nulls[row - rows.start] = result.isnull;
	}
}

static inline int
within(RowSpan span, int row)
{
	return Min(Max(row, span.start), span.end);
}

/* The part of the row's frame that is in memory. */
static inline RowSpan
frame_of_row(const WindowFunction *function, int row)
{
	FrameBound head = function->plan.frame[HEAD];
	FrameBound tail = function->plan.frame[TAIL];
	RowSpan frame = function->partition;

	if (head.kind == BOUND_OFFSET)
		frame.start = within(function->reach, row + head.offset);
	else if (head.kind == BOUND_PEERS)
		frame.start = function->peers.start;
	if (tail.kind == BOUND_OFFSET)
		frame.end = within(function->reach, row + tail.offset + 1);
	else if (tail.kind == BOUND_PEERS)
		frame.end = function->peers.end;
	frame.end = Max(frame.end, frame.start);
	return frame;
}

/* Whether the current frame goes on among the tallied rows beyond that end of the slab. */
static inline bool
frame_leaves_slab(const WindowFunction *function, End end)
{
	BoundKind kind = function->plan.frame[end].kind;
	RowSpan span = kind == BOUND_PEERS ? function->peers : function->partition;
	RowSpan own = function->slab->own;

	return kind != BOUND_OFFSET && (end == HEAD ? span.start == own.start : span.end == own.end);
}

static pg_attribute_always_inline void
add_rows(WindowFunction *function, FunctionKind kind, Column argument, RowSpan rows,
		 FrameState *state)
{
	for (int row = rows.start; row < rows.end; row++)
		frame_state_add_row(&function->reducer, kind, state, argument, row);
}

/*
 * The state from a row to the front's end.  A sum of numerics can be too long to keep for each row,
 * so the front has one total of such digits.  The row's part is added to that, times sign.
 */
static pg_attribute_always_inline FrameState
suffix_state(WindowFunction *function, FunctionKind kind, Column argument, int row, int sign)
{
	Reducer *reducer = &function->reducer;
	FrameState state = {0};

	frame_state_add_row(reducer, kind, &state, argument, row);
	if (row + 1 < function->front.end)
		frame_state_add(reducer, kind, &state,
						&function->suffixes[row + 1 - function->front.start]);
	if (kind == FUNCTION_SUM_NUMERIC && unlikely(state.sum.rest))
		limb_sum_take_digits(&function->front_digits, &state.sum.rest, sign, reducer->sums);
	return state;
}

static pg_attribute_always_inline void
compute_suffixes(WindowFunction *function, FunctionKind kind, Column argument)
{
	RowSpan front = function->front;
	int count = front.end - front.start;

	if (count > function->max_suffixes)
	{
		function->suffixes = repalloc_huge(function->suffixes, count * sizeof(FrameState));
		function->max_suffixes = count;
	}
	function->front_digits = NULL;
	for (int i = count - 1; i >= 0; i--)
		function->suffixes[i] = suffix_state(function, kind, argument, front.start + i, 1);
}

/*
 * Rows that enter the frame are added to the back.  Rows leave from the front, which has a state
 * ready for each of its suffixes.  When the front runs out, the whole frame becomes the new front.
 * So each row is added twice, however long the frame is.  A frame that does not slide has no front.
 */
static pg_attribute_always_inline void
slide_frame(WindowFunction *function, FunctionKind kind, Column argument, RowSpan frame)
{
	int added = function->frame.end;

	if (frame.start != function->frame.start && frame.start >= function->front.end)
	{
		if (!function->reducer.sums->isReset)
			MemoryContextReset(function->reducer.sums);
		added = frame_slides(&function->plan) ? frame.end : frame.start;
		function->front = (RowSpan){frame.start, added};
		function->back = (FrameState){0};
		compute_suffixes(function, kind, argument);
	}
	else if (kind == FUNCTION_SUM_NUMERIC && unlikely(function->front_digits))
	{
		for (int row = function->frame.start; row < frame.start; row++)
			suffix_state(function, kind, argument, row, -1);
	}
	add_rows(function, kind, argument, (RowSpan){added, frame.end}, &function->back);
	function->frame = frame;
}

static pg_attribute_always_inline NullableDatum
frame_result(WindowFunction *function, FunctionKind kind)
{
	Reducer *reducer = &function->reducer;
	FrameState state = {0};

	if (frame_leaves_slab(function, HEAD))
		frame_state_add(reducer, kind, &state, &function->beyond[HEAD].state);
	if (function->frame.start < function->front.end)
		frame_state_add(reducer, kind, &state,
						&function->suffixes[function->frame.start - function->front.start]);
	if (kind == FUNCTION_SUM_NUMERIC && unlikely(function->front_digits) && state.sum.rest)
		limb_sum_merge(&state.sum.rest, PointerGetDatum(function->front_digits), reducer->sums);
	frame_state_add(reducer, kind, &state, &function->back);
	if (frame_leaves_slab(function, TAIL))
		frame_state_add(reducer, kind, &state, &function->beyond[TAIL].state);
	return frame_state_result(reducer, kind, &state, function->values);
}

/* Returns the end of the rows that it computed, as it stops early if their results are large. */
static pg_attribute_always_inline int
compute_frames(WindowFunction *function, FunctionKind kind, RowSpan rows)
{
	const FrameBound *bounds = function->plan.frame;
	bool needs_peers = bounds[HEAD].kind == BOUND_PEERS || bounds[TAIL].kind == BOUND_PEERS;
	Column argument = input_column(function->slab, function->plan.argument);
	NullableDatum result = {0};
	int row = rows.start;

	for (; row < rows.end && function->values->used < BATCH_VALUE_BYTES; row++)
	{
		RowSpan frame;

		move_to_row(function, row, needs_peers);
		frame = frame_of_row(function, row);
		if (row == rows.start || frame.start != function->frame.start ||
			frame.end != function->frame.end)
		{
			slide_frame(function, kind, argument, frame);
			result = frame_result(function, kind);
		}
		function->results.values[row - rows.start] = result.value;
		function->results.nulls[row - rows.start] = result.isnull;
	}
	return row;
}

void
function_compute(WindowFunction *function, int max_rows)
{
	int start = function->computed.end;
	RowSpan rows = {start, Min(start + max_rows, function->slab->own.end)};
	FunctionKind kind = function->plan.kind;

	arena_reset(function->values);

	/* The commonest kinds get loops of their own. */
	if (kind == FUNCTION_SHIFT)
		compute_shifts(function, rows);
	else if (!function_has_frame(kind))
		compute_places(function, rows);
	else if (kind == FUNCTION_COUNT)
		rows.end = compute_frames(function, FUNCTION_COUNT, rows);
	else if (kind == FUNCTION_SUM_INTEGER || kind == FUNCTION_AVG_INTEGER)
		rows.end = compute_frames(function, FUNCTION_SUM_INTEGER, rows);
	else if (kind == FUNCTION_SUM_NUMERIC || kind == FUNCTION_AVG_NUMERIC)
		rows.end = compute_frames(function, FUNCTION_SUM_NUMERIC, rows);
	else if (kind == FUNCTION_EXTREME)
		rows.end = compute_frames(function, FUNCTION_EXTREME, rows);
	else
		rows.end = compute_frames(function, kind, rows);
	function->computed = rows;
}

/* The rows at that end of the slab that share their first nkeys keys. */
static RowSpan
equals_at_end(const Slab *slab, End end, int nkeys)
{
	if (end == HEAD)
		return (RowSpan){0, end_of_equals(slab, 0, slab->own.end, nkeys)};
	return (RowSpan){start_of_equals(slab, slab->own.end - 1, nkeys), slab->own.end};
}

Tally
function_tally(WindowFunction *function, const Slab *slab, End end)
{
	const FunctionPlan *plan = &function->plan;
	RowSpan partition = equals_at_end(slab, end, plan->partition_keys);
	RowSpan peers = equals_at_end(slab, end, plan->peer_keys);
	Tally tally = {
		.rows = partition.end - partition.start, .peers = peers.end - peers.start, .groups = 1};

	/* A slab's head is what lies beyond the tail of the slab before it. */
	BoundKind reached_by = plan->frame[end == HEAD ? TAIL : HEAD].kind;

	for (int row = partition.start + 1; row < partition.end && plan->kind == FUNCTION_DENSE_RANK;
		 row++)
		tally.groups += slab->equal_keys[row] < plan->peer_keys;
	if (reached_by != BOUND_OFFSET)
		add_rows(function, plan->kind, input_column(slab, plan->argument),
				 reached_by == BOUND_PEERS ? peers : partition, &tally.state);
	return tally;
}
