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

#include "join/tiles.h"

typedef enum TileStep
{
	STEP_CLAIM,
	STEP_MATCH,
	STEP_UNMATCHED,
} TileStep;

typedef struct TileCursor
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
} TileCursor;

static bool
await_tiles(JoinPass *pass)
{
	SharedPointer tiles = may_have_tiles(pass) ? handover_await(pass->handover, pass->team) : 0;

	if (tiles == 0)
		return false;
	pass->tiles = MemoryContextAllocZero(pass->team->context, sizeof(TileCursor));
	pass->tiles->list = team_address(pass->team, tiles);
	pass->tiles->tiled = pass->tiles->list->partitions;
	return true;
}

/* The marks that outlast one tile.  They have no words if there are none. */
static Marks
lasting_marks(const JoinPass *pass, Side side)
{
	const TileCursor *cursor = pass->tiles;
	uint64 first = cursor->slices[side]->first_mark;

	if (cursor->tiled->was_resident)
		return marks_after(pass->residents.marks, first);
	if (cursor->tiled->nslices[other_side(side)] == 1 ||
		!tracks_matches(&pass->joiner->rules, side))
		return (Marks){0};
	return (Marks){team_address(pass->team, cursor->list->marks), first, pass_is_shared(pass)};
}

/*
 * A build slice's tiles are consecutive, so that a participant can often keep its table.  The tiles
 * of a settled probe slice are skipped without lowering any count.  That loses no row: the slice
 * has none unmatched, and a semi or anti join emits no build rows.
 */
static bool
claim_tile(JoinPass *pass)
{
	TileCursor *cursor = pass->tiles;
	Slice *slices = team_address(pass->team, cursor->list->slices);

	do
	{
		uint64 tile = pg_atomic_fetch_add_u64(&cursor->list->next_tile, 1);
		const TiledPartition *tiled;

		CHECK_FOR_INTERRUPTS();
		if (tile >= cursor->list->ntiles)
			return false;
		while (tile >= cursor->tiled->end_tile)
			cursor->tiled++;
		tiled = cursor->tiled;
		tile -= tiled->end_tile - (uint64) tiled->nslices[PROBE] * tiled->nslices[BUILD];

		cursor->slices[PROBE] = slices + tiled->first_slice[PROBE] + tile % tiled->nslices[PROBE];
		cursor->slices[BUILD] = slices + tiled->first_slice[BUILD] + tile / tiled->nslices[PROBE];
	} while (pg_atomic_read_u32(&cursor->slices[PROBE]->settled));

	foreach_side(side)
		cursor->marks[side] = lasting_marks(pass, side);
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
	TileCursor *cursor = pass->tiles;

	cursor->step = step;
	cursor->side = side;
	cursor->rows_read = 0;
	pass_open_run(pass, side, cursor->slices[side]->rows);
}

static void
load_build_slice(JoinPass *pass)
{
	TileCursor *cursor = pass->tiles;
	Joiner *joiner = pass->joiner;
	Run rows = cursor->slices[BUILD]->rows;

	if (cursor->marks[BUILD].words == NULL && tracks_matches(&joiner->rules, BUILD))
	{
		if (cursor->own_marks)
			pfree(cursor->own_marks);
		cursor->own_marks = MemoryContextAlloc(pass->team->context, marks_size(rows.nrows));
		clear_atomics(cursor->own_marks, marks_size(rows.nrows));
		cursor->marks[BUILD] = (Marks){cursor->own_marks};
	}
	if (cursor->loaded == cursor->slices[BUILD])
		return;

	join_table_reset(joiner->table, rows.nrows);
	pass_load_run(pass, rows);
	join_table_finish(joiner->table);
	meter_note_memory(pass->team->meter);
	cursor->loaded = cursor->slices[BUILD];
}

/* Lowers the counts of the slices from this side on, and stops at one whose count reaches zero. */
static void
finish_tile(JoinPass *pass, int first_side)
{
	TileCursor *cursor = pass->tiles;

	cursor->step = STEP_CLAIM;
	for (int side = first_side; side < NSIDES && cursor->step == STEP_CLAIM; side++)
	{
		/* A probe slice with one tile had its unmatched rows emitted batch by batch. */
		if (!pass->joiner->rules.sides[side].preserved ||
			(side == PROBE && cursor->tiled->nslices[BUILD] == 1))
			continue;
		if (pg_atomic_sub_fetch_u32(&cursor->slices[side]->tiles_left, 1) == 0)
			start_reading(pass, STEP_UNMATCHED, side);
	}
}

static bool
start_next_tile(JoinPass *pass, JoinPass **inner)
{
	TileCursor *cursor = pass->tiles;
	Meter *meter = pass->team->meter;

	if (pass->parent == NULL)
		meter_end_unit(meter);
	if (!claim_tile(pass))
		return false;
	if (pass->parent == NULL)
		meter_begin_unit(meter);

	if (cursor->tiled->needs_pass)
	{
		Run source[NSIDES] = {cursor->slices[PROBE]->rows, cursor->slices[BUILD]->rows};

		cursor->loaded = NULL;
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

static void
read_slice(JoinPass *pass)
{
	TileCursor *cursor = pass->tiles;
	JoinInput *input = pass->joiner->inputs[cursor->side];
	Matcher *matcher = pass->joiner->matcher;
	Marks marks = marks_after(cursor->marks[cursor->side], cursor->rows_read);

	if (cursor->step == STEP_MATCH && !is_settled(pass, BUILD) && join_input_next(input))
		matcher_probe(matcher, &input->all, NULL, marks, cursor->marks[BUILD]);
	else if (cursor->step == STEP_UNMATCHED && join_input_next(input))
		matcher_emit_unmatched(matcher, cursor->side, marks);
	else
	{
		finish_tile(pass, cursor->step == STEP_MATCH ? PROBE : cursor->side + 1);
		return;
	}
	cursor->rows_read += input->rows->nrows;
}

bool
advance_tile_stage(JoinPass *pass, JoinPass **inner)
{
	if (pass->tiles == NULL)
		return await_tiles(pass);
	if (pass->tiles->step == STEP_CLAIM)
		return start_next_tile(pass, inner);
	read_slice(pass);
	return true;
}
