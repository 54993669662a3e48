/*
 * units.c
 *	  Turns the pieces of a SaltedWindow's input into slabs, and shares them among the team.
 *
 * A piece that has whole window partitions and fits in memory is a unit as it is.  Its claimant
 * sorts it into one slab, and computes that at once.
 *
 * Any other piece depends on its neighbours.  So it is sorted beforehand and stored again as one or
 * more slabs, each of which is a unit.  Its claimant reads it back with its margins and tallies.
 *
 * A SaltedSort leaves out the pieces that lie outside its page.  With workers it stores all the
 * others as slabs, which one participant emits.  If that is the leader, no row crosses a queue.
 */
#include "postgres.h"

#include "access/parallel.h"

#include "window/edges.h"
#include "window/rank_limit.h"
#include "window/units.h"

/* It holds no local pointer, so that the team can share it. */
typedef struct Unit
{
	Run rows;
	bool is_stored_slab; /* else the rows are not sorted yet, and the rest is unset */
	int head_rows;		 /* that are in its first window partition */
	SlabEnd ends[NENDS];
} Unit;

typedef struct SharedUnits
{
	int count;
	SharedPointer units;
	uint64 skipped_rows; /* of the pieces before the page */
} SharedUnits;

struct Units
{
	const WindowPlan *plan;
	Exchange *input;
	Store *store;
	RangeSplit *split;
	Sorter *sorter;
	Cutoffs *cutoffs; /* or NULL */
	WindowFunction *functions;
	Edges *edges;
	RunReader *reader;
	Slab *slab;
	uint32 max_slab_rows;
	int margins[NENDS];
	PageRows page;

	SharedUnits *of_pieces; /* NULL if this participant came too late to sort any */
	SharedUnits *all;		/* in the order of the pieces */
	WorkQueue *queue;
	WorkQueue *emitter; /* has one unit, the right to emit a SaltedSort's rows */
	bool emits;
	uint64 rows_loaded;
	const Unit *continuation; /* of the window partition that was last handed out whole, or NULL */
};

static Size
cutoffs_memory(const Units *units)
{
	return cutoffs_apply(units->plan) ? units->store->team->shared->budget.tables / 8 : 0;
}

/* The sorter has one half of the memory for tables.  A slab and the cutoffs share the other. */
static uint32
choose_slab_size(const Units *units)
{
	Size row_size = units->slab->rows->ncolumns * BUFFER_BYTES_PER_VALUE + sizeof(EqualKeys);
	Size memory = units->store->team->shared->budget.tables / 2 - cutoffs_memory(units);

	for (int i = 0; i < units->plan->nfunctions; i++)
	{
		const FunctionPlan *function = &units->plan->functions[i];

		if (frame_slides(function) && function->frame[TAIL].kind != BOUND_OFFSET)
			row_size += sizeof(FrameState);
	}
	return Min(Max(memory / row_size, BATCH_ROWS), MaxAllocSize / sizeof(FrameState));
}

static bool
may_emit(Units *units)
{
	uint32 unused;

	units->emits =
		units->emits || !units->plan->is_order_by || work_queue_claim(units->emitter, 1, &unused);
	return units->emits;
}

Units *
units_create(const WindowPlan *plan, Exchange *input, SortKeys *keys, GroupShape partition,
			 RangeSplit *split, Sorter *sorter, WindowFunction *functions, PageRows page)
{
	Units *units = palloc0(sizeof(Units));
	const RowLayout *layout = input->layout;

	units->plan = plan;
	units->input = input;
	units->store = input->store;
	units->split = split;
	units->sorter = sorter;
	if (cutoffs_apply(plan))
		units->cutoffs = cutoffs_create(plan, keys, partition, cutoffs_memory(units));
	units->functions = functions;
	units->edges = edges_create(input->store, keys, layout->types, functions, plan->nfunctions);
	units->reader = run_reader_create(layout);
	units->slab = slab_create(layout->types, layout->ncolumns);
	units->max_slab_rows = choose_slab_size(units);
	for (End end = HEAD; end < NENDS; end++)
	{
		for (int i = 0; i < plan->nfunctions; i++)
			units->margins[end] =
				Max(units->margins[end], function_margin(&plan->functions[i], end));
	}
	units->all = team_object(input->store->team, "window units", sizeof(SharedUnits), NULL);
	units->queue = work_queue_create(input->store->team, "slabs to compute");
	units->page = page;
	units->emitter = work_queue_create(input->store->team, "emitter");
	if (!IsParallelWorker())
		may_emit(units);
	return units;
}

static void
sort_run(Units *units, Run run)
{
	bool filters = units->cutoffs && cutoffs_begin_piece(units->cutoffs);
	const Batch *batch;
	Selection rows;

	sorter_reset(units->sorter);
	run_reader_start(units->reader, units->store, run);
	while ((batch = run_reader_next(units->reader)) != NULL)
	{
		select_all(&rows, batch->nrows);
		if (filters)
			cutoffs_filter_piece(units->cutoffs, batch->columns, &rows);
		sorter_put(units->sorter, batch->columns, &rows);
	}
	sorter_sort(units->sorter);
}

/* Fills the slab with the sorter's next rows, if there are any. */
static bool
fill_slab(Units *units, uint64 nsorted)
{
	Slab *slab = units->slab;
	uint32 wanted = Min(nsorted, units->max_slab_rows);

	slab_reset(slab, wanted);
	slab->rows->nrows = sorter_read(units->sorter, slab->rows->columns, slab->equal_keys, wanted);
	slab->own.end = (int) slab->rows->nrows;
	slab_find_common_keys(slab);
	return slab->own.end > 0;
}

static bool
stands_alone(const Units *units, Piece piece)
{
	uint64 nrows = piece.contents.rows.nrows;
	bool is_whole =
		units->plan->is_order_by ? units->store->team->area == NULL : piece.whole_groups;

	return is_whole && nrows <= units->max_slab_rows &&
		   nrows <=
			   sorter_capacity(units->sorter, partition_value_size(units->input, piece.contents));
}

static Unit *
store_slab(Units *units)
{
	Slab *slab = units->slab;
	Unit *unit = palloc_copy(
		(Unit){.rows = slab_write(slab, units->store),
			   .is_stored_slab = true,
			   .head_rows = end_of_equals(slab, 0, slab->own.end, units->plan->partition_keys)});

	for (End end = HEAD; end < NENDS; end++)
		unit->ends[end] = edges_describe(units->edges, slab, end);
	return unit;
}

static SharedUnits
store_slabs(Units *units, Run run)
{
	Team *team = units->store->team;
	List *stored = NIL;
	SharedUnits shared = {0};

	meter_begin_unit(team->meter);
	sort_run(units, run);
	while (fill_slab(units, run.nrows))
		stored = lappend(stored, store_slab(units));
	meter_end_unit(team->meter);

	shared.count = list_length(stored);
	shared.units = team_alloc(team, shared.count * sizeof(Unit));
	for (int i = 0; i < shared.count; i++)
		((Unit *) team_address(team, shared.units))[i] = *(Unit *) list_nth(stored, i);
	list_free_deep(stored);
	return shared;
}

/* For each piece, its stored slabs.  One that stands alone has none. */
static SharedUnits *
slabs_of_pieces(const Units *units)
{
	return team_object(units->store->team, "slabs of pieces",
					   (range_split_count(units->split) + 1) * sizeof(SharedUnits), NULL);
}

/* Whether a piece that follows so many rows has any within the page. */
static bool
is_wanted(const Units *units, Run rows, uint64 before)
{
	return rows.nrows > 0 && before + rows.nrows > units->page.first && before < units->page.end;
}

void
units_sort_ranges(Units *units)
{
	WorkQueue *queue = work_queue_create(units->store->team, "pieces to sort");
	uint64 before = 0;
	uint32 passed = 0;
	uint32 index;

	units->of_pieces = slabs_of_pieces(units);
	while (work_queue_claim(queue, range_split_count(units->split), &index))
	{
		Piece piece = range_split_piece(units->split, (int) index);

		while (passed < index)
			before += range_split_piece(units->split, (int) passed++).contents.rows.nrows;
		if (is_wanted(units, piece.contents.rows, before) && !stands_alone(units, piece))
			units->of_pieces[index] = store_slabs(units, piece.contents.rows);
	}
	sorter_reset(units->sorter);
	store_flush(units->store);
}

static void
sweep(Units *units, Unit *all, End facing)
{
	edges_begin_sweep(units->edges);
	for (int n = 0; n < units->all->count; n++)
	{
		Unit *unit = &all[facing == HEAD ? n : units->all->count - 1 - n];

		CHECK_FOR_INTERRUPTS();
		if (unit->is_stored_slab)
			edges_sweep(units->edges, unit->ends, facing, unit->rows.nrows);
		else
			edges_begin_sweep(units->edges);
	}
}

void
units_link(Units *units)
{
	Team *team = units->store->team;
	const SharedUnits *of_pieces = units->of_pieces ? units->of_pieces : slabs_of_pieces(units);
	int npieces = range_split_count(units->split);
	Size max_units = 1;
	uint64 before = 0;
	int count = 0;
	Unit *all;

	for (int i = 0; i < npieces; i++)
		max_units += Max(of_pieces[i].count, 1);
	units->all->units = team_alloc(team, max_units * sizeof(Unit));
	all = team_address(team, units->all->units);

	for (int i = 0; i < npieces; i++)
	{
		Run rows = range_split_piece(units->split, i).contents.rows;

		if (of_pieces[i].count > 0)
			memcpy(all + count, team_address(team, of_pieces[i].units),
				   of_pieces[i].count * sizeof(Unit));
		else if (is_wanted(units, rows, before))
			all[count++] = (Unit){.rows = rows};
		count += of_pieces[i].count;
		before += rows.nrows;
		if (count == 0)
			units->all->skipped_rows = before;
	}
	units->all->count = count;

	sweep(units, all, HEAD);
	sweep(units, all, TAIL);
	store_flush(units->store);
}

static bool
partition_goes_on(const Units *units, const Unit *unit, End end)
{
	return unit->ends[end].equal_keys >= units->plan->partition_keys;
}

/* Adds some of a stored slab's rows to the slab in memory. */
static void
append_rows(Units *units, const Unit *unit, uint64 skip, uint64 count)
{
	uint32 first = units->slab->rows->nrows;
	Run run = unit->rows;

	if (skip > 0)
		run_cut(units->store, &run, skip, SIZE_MAX);
	run.nrows = count;
	slab_append(units->slab, units->store, run);
	if (skip == 0)
		units->slab->equal_keys[first] = Max(unit->ends[HEAD].equal_keys, 0);
}

static void
load_with_margins(Units *units, const Unit *unit)
{
	Slab *slab = units->slab;
	const Unit *other = unit;
	uint64 before = 0;
	uint64 skip;

	slab_reset(slab, units->margins[HEAD] + unit->rows.nrows + units->margins[TAIL]);
	while (before < (uint64) units->margins[HEAD] && partition_goes_on(units, other, HEAD))
		before += (--other)->rows.nrows;
	skip = before - Min(before, (uint64) units->margins[HEAD]);
	for (; other <= unit; other++, skip = 0)
		append_rows(units, other, skip, other->rows.nrows - skip);
	slab->own = (RowSpan){(int) (slab->rows->nrows - unit->rows.nrows), (int) slab->rows->nrows};

	for (uint64 wanted = units->margins[TAIL]; wanted > 0 && partition_goes_on(units, unit, TAIL);)
	{
		unit++;
		append_rows(units, unit, 0, Min(wanted, unit->rows.nrows));
		wanted -= Min(wanted, unit->rows.nrows);
	}
	slab_find_common_keys(slab);
}

/* Loads some rows of a window partition that is handed out whole, and notes if more follow. */
static void
load_for_core(Units *units, const Unit *unit, uint64 skip, uint64 count)
{
	slab_reset(units->slab, count);
	append_rows(units, unit, skip, count);
	units->slab->own.end = (int) count;
	units->continuation =
		skip + count == unit->rows.nrows && partition_goes_on(units, unit, TAIL) ? unit + 1 : NULL;
}

/* Returns false if the unit has no rows to emit. */
static bool
load_unit(Units *units, const Unit *unit)
{
	if (!unit->is_stored_slab)
	{
		sort_run(units, unit->rows);
		return fill_slab(units, unit->rows.nrows);
	}

	if (units->plan->nfunctions > 0 || units->plan->is_order_by)
		load_with_margins(units, unit);
	else
	{
		/* A window partition belongs to the unit in which it begins. */
		uint64 skip = partition_goes_on(units, unit, HEAD) ? unit->head_rows : 0;

		if (skip == unit->rows.nrows)
			return false;
		load_for_core(units, unit, skip, unit->rows.nrows - skip);
	}
	return true;
}

/* Returns false if all the slab's rows precede the page. */
static bool
skip_to_page(Units *units)
{
	RowSpan *own = &units->slab->own;
	uint64 before = units->all->skipped_rows + units->rows_loaded;

	units->rows_loaded += own->end - own->start;
	if (before < units->page.first)
		own->start += (int) Min(units->page.first - before, (uint64) (own->end - own->start));
	return own->start < own->end;
}

const Slab *
units_next_slab(Units *units)
{
	Team *team = units->store->team;
	const Unit *unit = units->continuation;
	uint32 index;

	if (unit)
	{
		load_for_core(units, unit, 0, unit->head_rows);
		return units->slab;
	}

	do
	{
		meter_end_unit(team->meter);
		if (!may_emit(units) || !work_queue_claim(units->queue, units->all->count, &index))
			return NULL;
		meter_begin_unit(team->meter);
		unit = (const Unit *) team_address(team, units->all->units) + index;
	} while (!load_unit(units, unit) || !skip_to_page(units));

	edges_load(units->edges, unit->is_stored_slab ? unit->ends : NULL);
	for (int i = 0; i < units->plan->nfunctions; i++)
		function_start(&units->functions[i], units->slab);
	meter_note_memory(team->meter);
	return units->slab;
}
