/*
 * tile_stage.c
 *	  Claims a join's tiles and runs them.
 *
 * A tile sets its match bits before it counts itself off its slice and its block, and the count is
 * a full barrier.  So the participant that takes a count to zero sees every bit, and it alone emits
 * that strip's unmatched rows.  If a tile is abandoned, as under LIMIT, nobody does.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "join/tiles.h"

typedef enum TileStep
{
	STEP_CLAIM,
	STEP_MATCH,
	STEP_UNMATCHED,
} TileStep;

typedef struct TileRunner
{
	TilePlan *plan;
	const Grid *grid;
	TileStep step;

	Strip *strips[NSIDES];
	Marks marks[NSIDES];
	const Strip *loaded; /* the block that is in the table */
	void *block_marks;	 /* for a block with one tile */

	Side side; /* the one being read */
	uint64 rows_read;
} TileRunner;

void
start_tile_stage(JoinPass *pass, SharedPointer tiles)
{
	pass->stage = tiles == 0 ? STAGE_DONE : STAGE_TILES;
	if (tiles == 0)
		return;
	pass->tiles = MemoryContextAllocZero(pass->team->context, sizeof(TileRunner));
	pass->tiles->plan = team_address(pass->team, tiles);
	pass->tiles->grid = pass->tiles->plan->grids;
}

/* The marks that outlast one tile.  They have no words if there are none. */
static Marks
lasting_marks(const JoinPass *pass, Side side)
{
	const TileRunner *runner = pass->tiles;
	uint64 first = runner->strips[side]->first_mark;

	if (runner->grid->was_resident)
		return marks_after(pass->resident_marks, first);
	if (runner->grid->nstrips[other_side(side)] == 1 || !tracks_matches(&pass->joiner->rules, side))
		return (Marks){0};
	return (Marks){team_address(pass->team, runner->plan->marks), first, pass->team->area != NULL};
}

/*
 * A block's tiles are consecutive, so that a participant can often keep its table.  The tiles of a
 * settled slice need not be counted off, since neither side has an unmatched row to emit for them.
 */
static bool
claim_tile(JoinPass *pass)
{
	TileRunner *runner = pass->tiles;
	Strip *strips = team_address(pass->team, runner->plan->strips);

	do
	{
		uint64 tile = pg_atomic_fetch_add_u64(&runner->plan->next_tile, 1);
		const Grid *grid;

		CHECK_FOR_INTERRUPTS();
		if (tile >= runner->plan->ntiles)
			return false;
		while (tile >= runner->grid->end_tile)
			runner->grid++;
		grid = runner->grid;
		tile -= grid->end_tile - (uint64) grid->nstrips[PROBE] * grid->nstrips[BUILD];

		runner->strips[PROBE] = strips + grid->first_strip[PROBE] + tile % grid->nstrips[PROBE];
		runner->strips[BUILD] = strips + grid->first_strip[BUILD] + tile / grid->nstrips[PROBE];
	} while (pg_atomic_read_u32(&runner->strips[PROBE]->settled));

	foreach_side(side)
		runner->marks[side] = lasting_marks(pass, side);
	return true;
}

static bool
is_settled(const JoinPass *pass, Side side)
{
	Strip *strip = pass->tiles->strips[side];

	if (pg_atomic_read_u32(&strip->settled))
		return true;
	if (!pass->joiner->rules.sides[side].matches_once ||
		!all_marked(pass->tiles->marks[side], strip->rows.nrows))
		return false;
	pg_atomic_write_u32(&strip->settled, true);
	return true;
}

static void
start_reading(JoinPass *pass, TileStep step, Side side)
{
	TileRunner *runner = pass->tiles;

	runner->step = step;
	runner->side = side;
	runner->rows_read = 0;
	join_input_open_run(pass->joiner->inputs[side], pass->store, runner->strips[side]->rows);
}

static void
load_block(JoinPass *pass)
{
	TileRunner *runner = pass->tiles;
	Joiner *joiner = pass->joiner;
	Run block = runner->strips[BUILD]->rows;

	if (runner->marks[BUILD].words == NULL && tracks_matches(&joiner->rules, BUILD))
	{
		if (runner->block_marks)
			pfree(runner->block_marks);
		runner->block_marks = MemoryContextAlloc(pass->team->context, marks_size(block.nrows));
		clear_atomics(runner->block_marks, marks_size(block.nrows));
		runner->marks[BUILD] = (Marks){runner->block_marks};
	}
	if (runner->loaded == runner->strips[BUILD])
		return;

	join_table_reset(joiner->table, block.nrows);
	join_table_add_run(joiner->table, pass->store, block);
	join_table_finish(joiner->table);
	meter_note_memory(pass->team->meter);
	runner->loaded = runner->strips[BUILD];
}

/* Counts the tile off its strips from this side on, until one has unmatched rows to emit. */
static void
finish_tile(JoinPass *pass, int first_side)
{
	TileRunner *runner = pass->tiles;

	runner->step = STEP_CLAIM;
	for (int side = first_side; side < NSIDES && runner->step == STEP_CLAIM; side++)
	{
		/* A slice with one tile had its unmatched rows emitted batch by batch. */
		if (!pass->joiner->rules.sides[side].preserved ||
			(side == PROBE && runner->grid->nstrips[BUILD] == 1))
			continue;
		if (pg_atomic_sub_fetch_u32(&runner->strips[side]->tiles_left, 1) == 0)
			start_reading(pass, STEP_UNMATCHED, side);
	}
}

static JoinPass *
start_next_tile(JoinPass *pass)
{
	TileRunner *runner = pass->tiles;
	Meter *meter = pass->team->meter;

	if (pass->parent == NULL)
		meter_end_unit(meter);
	if (!claim_tile(pass))
	{
		pass->stage = STAGE_DONE;
		return NULL;
	}
	if (pass->parent == NULL)
		meter_begin_unit(meter);

	if (runner->grid->needs_pass)
	{
		Run source[NSIDES] = {runner->strips[PROBE]->rows, runner->strips[BUILD]->rows};

		runner->loaded = NULL;
		return start_private_pass(pass, source);
	}
	if (runner->strips[PROBE]->rows.nrows == 0 || is_settled(pass, PROBE) ||
		is_settled(pass, BUILD))
		finish_tile(pass, PROBE);
	else
	{
		load_block(pass);
		start_reading(pass, STEP_MATCH, PROBE);
	}
	return NULL;
}

JoinPass *
advance_tile_stage(JoinPass *pass)
{
	TileRunner *runner = pass->tiles;
	JoinInput *input = pass->joiner->inputs[runner->side];
	Matcher *matcher = pass->joiner->matcher;
	Marks marks = marks_after(runner->marks[runner->side], runner->rows_read);

	if (runner->step == STEP_CLAIM)
		return start_next_tile(pass);

	if (runner->step == STEP_MATCH && !is_settled(pass, BUILD) && join_input_next(input))
		matcher_probe(matcher, &input->all, NULL, marks, runner->marks[BUILD]);
	else if (runner->step == STEP_UNMATCHED && join_input_next_unhashed(input))
		matcher_emit_unmatched(matcher, runner->side, marks);
	else
	{
		finish_tile(pass, runner->step == STEP_MATCH ? PROBE : runner->side + 1);
		return NULL;
	}
	runner->rows_read += input->rows->nrows;
	return NULL;
}
