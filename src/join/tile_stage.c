/*
 * tile_stage.c
 *	  Claims a join's tiles and runs them.
 *
 * Each slice counts the tiles that it has left.  A tile sets its match bits before it lowers the
 * counts of its two slices, and lowering is a full memory barrier.  So the participant that takes a
 * count to zero sees every bit, and it alone emits that slice's unmatched rows.  If a tile is
 * abandoned, as under LIMIT, nobody does.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "join/stages.h"
#include "join/tiles.h"

typedef enum TileStep
{
	STEP_CLAIM,
	STEP_MATCH,
	STEP_UNMATCHED,
} TileStep;

typedef struct TileRunner
{
	TileList *list;
	const TiledPartition *tiled;
	TileStep step;

	Slice *slices[NSIDES];
	Marks marks[NSIDES];
	const Slice *loaded; /* the build slice that is in the table */
	void *own_marks;	 /* for a build slice with one tile */

	Side side; /* the one being read */
	uint64 rows_read;
} TileRunner;

bool
start_tile_stage(JoinPass *pass)
{
	SharedPointer tiles = may_have_tiles(pass) ? handover_await(pass->handover, pass->team) : 0;

	if (tiles == 0)
		return false;
	pass->tiles = MemoryContextAllocZero(pass->team->context, sizeof(TileRunner));
	pass->tiles->list = team_address(pass->team, tiles);
	pass->tiles->tiled = pass->tiles->list->partitions;
	return true;
}

/* The marks that outlast one tile.  They have no words if there are none. */
static Marks
lasting_marks(const JoinPass *pass, Side side)
{
	const TileRunner *runner = pass->tiles;
	uint64 first = runner->slices[side]->first_mark;

	if (runner->tiled->was_resident)
		return marks_after(pass->residents.marks, first);
	if (runner->tiled->nslices[other_side(side)] == 1 ||
		!tracks_matches(&pass->joiner->rules, side))
		return (Marks){0};
	return (Marks){team_address(pass->team, runner->list->marks), first, pass_is_shared(pass)};
}

/*
 * A build slice's tiles are consecutive, so that a participant can often keep its table.  The tiles
 * of a settled probe slice are skipped without lowering any count.  That loses no row: the slice
 * has none unmatched, and a semi or anti join emits no build rows.
 */
static bool
claim_tile(JoinPass *pass)
{
	TileRunner *runner = pass->tiles;
	Slice *slices = team_address(pass->team, runner->list->slices);

	do
	{
		uint64 tile = pg_atomic_fetch_add_u64(&runner->list->next_tile, 1);
		const TiledPartition *tiled;

		CHECK_FOR_INTERRUPTS();
		if (tile >= runner->list->ntiles)
			return false;
		while (tile >= runner->tiled->end_tile)
			runner->tiled++;
		tiled = runner->tiled;
		tile -= tiled->end_tile - (uint64) tiled->nslices[PROBE] * tiled->nslices[BUILD];

		runner->slices[PROBE] = slices + tiled->first_slice[PROBE] + tile % tiled->nslices[PROBE];
		runner->slices[BUILD] = slices + tiled->first_slice[BUILD] + tile / tiled->nslices[PROBE];
	} while (pg_atomic_read_u32(&runner->slices[PROBE]->settled));

	foreach_side(side)
		runner->marks[side] = lasting_marks(pass, side);
	return true;
}

static bool
is_settled(const JoinPass *pass, Side side)
{
	Slice *slice = pass->tiles->slices[side];

	if (pg_atomic_read_u32(&slice->settled))
		return true;
	if (!pass->joiner->rules.sides[side].matches_once ||
		!all_marked(pass->tiles->marks[side], slice->rows.nrows))
		return false;
	pg_atomic_write_u32(&slice->settled, true);
	return true;
}

static bool
may_match(const JoinPass *pass)
{
	Slice *const *slices = pass->tiles->slices;

	return slices[PROBE]->rows.nrows > 0 &&
		   extents_overlap(slices[PROBE]->extent, slices[BUILD]->extent) &&
		   !is_settled(pass, PROBE) && !is_settled(pass, BUILD);
}

static void
start_reading(JoinPass *pass, TileStep step, Side side)
{
	TileRunner *runner = pass->tiles;

	runner->step = step;
	runner->side = side;
	runner->rows_read = 0;
	pass_open_run(pass, side, runner->slices[side]->rows);
}

static void
load_build_slice(JoinPass *pass)
{
	TileRunner *runner = pass->tiles;
	Joiner *joiner = pass->joiner;
	Run rows = runner->slices[BUILD]->rows;

	if (runner->marks[BUILD].words == NULL && tracks_matches(&joiner->rules, BUILD))
	{
		if (runner->own_marks)
			pfree(runner->own_marks);
		runner->own_marks = MemoryContextAlloc(pass->team->context, marks_size(rows.nrows));
		clear_atomics(runner->own_marks, marks_size(rows.nrows));
		runner->marks[BUILD] = (Marks){runner->own_marks};
	}
	if (runner->loaded == runner->slices[BUILD])
		return;

	join_table_reset(joiner->table, rows.nrows);
	pass_load_run(pass, rows);
	join_table_finish(joiner->table);
	meter_note_memory(pass->team->meter);
	runner->loaded = runner->slices[BUILD];
}

/* Lowers the counts of the slices from this side on, and stops at one whose count reaches zero. */
static void
finish_tile(JoinPass *pass, int first_side)
{
	TileRunner *runner = pass->tiles;

	runner->step = STEP_CLAIM;
	for (int side = first_side; side < NSIDES && runner->step == STEP_CLAIM; side++)
	{
		/* A probe slice with one tile had its unmatched rows emitted batch by batch. */
		if (!pass->joiner->rules.sides[side].preserved ||
			(side == PROBE && runner->tiled->nslices[BUILD] == 1))
			continue;
		if (pg_atomic_sub_fetch_u32(&runner->slices[side]->tiles_left, 1) == 0)
			start_reading(pass, STEP_UNMATCHED, side);
	}
}

static bool
start_next_tile(JoinPass *pass, JoinPass **inner)
{
	TileRunner *runner = pass->tiles;
	Meter *meter = pass->team->meter;

	if (pass->parent == NULL)
		meter_end_unit(meter);
	if (!claim_tile(pass))
		return false;
	if (pass->parent == NULL)
		meter_begin_unit(meter);

	if (runner->tiled->needs_pass)
	{
		Run source[NSIDES] = {runner->slices[PROBE]->rows, runner->slices[BUILD]->rows};

		runner->loaded = NULL;
		*inner = create_private_pass(pass, source);
	}
	else if (!may_match(pass))
		finish_tile(pass, PROBE);
	else
	{
		load_build_slice(pass);
		start_reading(pass, STEP_MATCH, PROBE);
	}
	return true;
}

bool
advance_tile_stage(JoinPass *pass, JoinPass **inner)
{
	TileRunner *runner = pass->tiles;
	JoinInput *input = pass->joiner->inputs[runner->side];
	Matcher *matcher = pass->joiner->matcher;
	Marks marks = marks_after(runner->marks[runner->side], runner->rows_read);

	if (runner->step == STEP_CLAIM)
		return start_next_tile(pass, inner);

	if (runner->step == STEP_MATCH && !is_settled(pass, BUILD) && join_input_next(input))
		matcher_probe(matcher, &input->all, NULL, marks, runner->marks[BUILD]);
	else if (runner->step == STEP_UNMATCHED && join_input_next(input))
		matcher_emit_unmatched(matcher, runner->side, marks);
	else
	{
		finish_tile(pass, runner->step == STEP_MATCH ? PROBE : runner->side + 1);
		return true;
	}
	runner->rows_read += input->rows->nrows;
	return true;
}
