/*
 * tiles.c
 *	  Cuts a join's stored rows into work units.
 */
#include "postgres.h"

#include <math.h>

#include "join/tiles.h"
#include "settings.h"

/* A tile of less work than this, in rows handled, is not worth its own table. */
#define MIN_TILE_WORK 16384

/* Each block reads the probe rows again.  Past this many, partitioning them again costs less. */
#define MAX_PARTITION_BLOCKS 4

/*
 * A slice is skipped once all its rows have had their one match.  A row that never does keeps its
 * slice in every block's tiles, so such slices are no longer than a block, or than this.
 */
#define MIN_SETTLING_ROWS 2048

typedef struct Piece
{
	Partition rows[NSIDES];
	double work;
	int ntiles; /* as wanted; memory may call for more */
} Piece;

typedef struct Planner
{
	JoinPass *pass;
	Piece *pieces;
	StringInfoData strips;
	uint64 nmarks;
} Planner;

static double
count_rows(const Piece *piece, Side side)
{
	return (double) piece->rows[side].rows.nrows;
}

/* Zero if the piece can give no row. */
static double
estimate_work(const JoinPass *pass, int index, const Piece *piece)
{
	const Joiner *joiner = pass->joiner;
	double probe_rows = count_rows(piece, PROBE);
	double build_rows = count_rows(piece, BUILD);
	double pairs = is_hot_piece(pass, index) ? probe_rows * build_rows :
											   (double) pg_atomic_read_u64(&pass->hot_work[index]);

	if (probe_rows == 0 && !joiner->rules.sides[BUILD].preserved)
		return 0;
	if (joiner->plan->conditions == NIL &&
		(joiner->rules.sides[PROBE].matches_once || joiner->rules.sides[BUILD].matches_once))
		pairs = 0;
	return probe_rows + build_rows + pairs;
}

static int
count_tiles(const Piece *piece, double total_work)
{
	int salts = salt_count(piece->work / total_work);
	double product = count_rows(piece, PROBE) * count_rows(piece, BUILD);

	/* N tiles read about 2 * sqrt(N * product) rows, which must not dwarf the work itself. */
	double worthwhile =
		Min(piece->work / MIN_TILE_WORK, piece->work * piece->work / Max(product, 1));

	return skewsalt_salt_buckets > 0 ? salts : (int) Max(Min(salts, worthwhile), 1);
}

static void
measure_pieces(Planner *planner)
{
	JoinPass *pass = planner->pass;
	uint64 *bytes = palloc(pass->npieces * sizeof(uint64));
	double total_work = 0;
	uint64 limit;

	for (int i = 0; i < pass->npieces; i++)
	{
		Piece *piece = &planner->pieces[i];

		foreach_side(side)
			piece->rows[side] = piece_rows(pass, side, i);
		piece->work = estimate_work(pass, i, piece);
		total_work += piece->work;
		bytes[i] = piece->rows[PROBE].bytes + piece->rows[BUILD].bytes;
	}

	limit = oversize_limit(bytes, pass->npartitions);
	for (int i = 0; i < pass->npieces; i++)
	{
		Piece *piece = &planner->pieces[i];
		bool has_hot_key = is_hot_piece(pass, i) || pg_atomic_read_u64(&pass->hot_work[i]) > 0;

		piece->ntiles = 1;
		if (piece->work > 0 && pass->parent == NULL && (has_hot_key || bytes[i] > limit))
			piece->ntiles = count_tiles(piece, total_work);
		pass->team->meter->own->splits += piece->ntiles > 1 && !is_hot_piece(pass, i);
	}
}

/* Cuts one side of a grid into about that many strips, and at least one. */
static void
cut_strips(Planner *planner, Grid *grid, Side side, Run rows, double count, Size max_bytes)
{
	uint64 max_rows = (uint64) ceil((double) rows.nrows / count);

	grid->first_strip[side] = planner->strips.len / sizeof(Strip);
	do
	{
		Strip strip = {.rows = run_cut(planner->pass->store, &rows, max_rows, max_bytes)};

		appendBinaryStringInfo(&planner->strips, (const char *) &strip, sizeof(strip));
		grid->nstrips[side]++;
	} while (rows.nrows > 0);
}

/* Another pass helps only if this one divided its rows. */
static bool
can_partition_again(const JoinPass *pass, int index, const Piece *piece)
{
	return !is_hot_piece(pass, index) &&
		   (pass->parent == NULL ||
			count_rows(piece, BUILD) < 0.9 * (double) pass->source[BUILD].nrows);
}

static Grid
cut_piece(Planner *planner, int index)
{
	JoinPass *pass = planner->pass;
	const JoinTable *table = pass->joiner->table;
	const Piece *piece = &planner->pieces[index];
	const Partition *build = &piece->rows[BUILD];
	double ntiles = piece->ntiles;
	double load =
		count_rows(piece, PROBE) > 0 ? join_table_load(table, build->rows.nrows, build->bytes) : 0;
	double square = sqrt(ntiles * count_rows(piece, BUILD) / Max(count_rows(piece, PROBE), 1));
	double nblocks = count_rows(piece, PROBE) > 0 ? Min(rint(square), ntiles) : ntiles;
	double nslices;
	Grid grid = {.was_resident = pass->resident[index],
				 .needs_pass =
					 load > MAX_PARTITION_BLOCKS && can_partition_again(pass, index, piece)};

	if (grid.needs_pass)
	{
		ntiles = nblocks = 1;
		load = 0;
		pass->team->meter->own->splits++;
	}

	/* The limit in bytes guards against a stretch of rows much wider than the rest. */
	cut_strips(planner, &grid, BUILD, build->rows, Max(Max(nblocks, ceil(load)), 1),
			   load > 1 && table->value_copies > 0 ? table->memory_limit / table->value_copies :
													 SIZE_MAX);
	nslices = ceil(ntiles / grid.nstrips[BUILD]);
	if (pass->joiner->rules.sides[PROBE].matches_once && grid.nstrips[BUILD] > MAX_PARTITION_BLOCKS)
		nslices = Max(nslices,
					  ceil(count_rows(piece, PROBE) /
						   Max(count_rows(piece, BUILD) / grid.nstrips[BUILD], MIN_SETTLING_ROWS)));
	cut_strips(planner, &grid, PROBE, piece->rows[PROBE].rows, nslices, SIZE_MAX);
	return grid;
}

/* The marks of resident rows were given out in the order of the pieces. */
static uint64
first_resident_mark(const Planner *planner, int index)
{
	uint64 first = 0;

	for (int i = 0; i < index; i++)
		first += planner->pass->resident[i] ? planner->pieces[i].rows[BUILD].rows.nrows : 0;
	return first;
}

static void
assign_marks(Planner *planner, const Grid *grid, int index, Side side)
{
	Strip *strips = (Strip *) planner->strips.data + grid->first_strip[side];
	uint32 ntiles = grid->nstrips[other_side(side)];
	uint64 next = grid->was_resident ? first_resident_mark(planner, index) : planner->nmarks;

	for (uint32 i = 0; i < grid->nstrips[side]; i++)
	{
		pg_atomic_init_u32(&strips[i].tiles_left, ntiles);
		pg_atomic_init_u32(&strips[i].settled, false);
		strips[i].first_mark = next;
		next += strips[i].rows.nrows;
	}
	if (ntiles > 1 && !grid->was_resident && tracks_matches(&planner->pass->joiner->rules, side))
		planner->nmarks = next;
}

static void
report_salts(JoinPass *pass, int piece, int ntiles)
{
	foreach_side(side)
	{
		HotSet *hot = pass->hot[side];

		for (int key = 0; key < hot->count; key++)
		{
			if (piece_of(pass, hot->hashes[key]) == piece &&
				(side == BUILD || !pass->key_is_resident[key + 1]))
				hot_set_report_salts(hot, key, ntiles);
		}
	}
}

SharedPointer
plan_tiles(JoinPass *pass)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt tiles", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Planner planner = {.pass = pass, .pieces = palloc(pass->npieces * sizeof(Piece))};
	uint64 *tile_work = palloc(pass->npieces * sizeof(uint64));
	PartitionIndex *order = palloc(pass->npieces * sizeof(PartitionIndex));
	Team *team = pass->team;
	SharedPointer shared;
	TilePlan *plan;
	int ngrids;

	initStringInfo(&planner.strips);
	measure_pieces(&planner);
	for (int i = 0; i < pass->npieces; i++)
		tile_work[i] = (uint64) ceil(Min(planner.pieces[i].work / planner.pieces[i].ntiles, 1e18));
	ngrids = order_by_size(tile_work, pass->npieces, order);

	shared = team_alloc(team, offsetof(TilePlan, grids) + ngrids * sizeof(Grid));
	plan = team_address(team, shared);
	pg_atomic_init_u64(&plan->next_tile, 0);
	plan->ntiles = 0;
	for (int i = 0; i < ngrids; i++)
	{
		Grid grid = cut_piece(&planner, order[i]);
		uint64 ntiles = (uint64) grid.nstrips[PROBE] * grid.nstrips[BUILD];

		foreach_side(side)
			assign_marks(&planner, &grid, order[i], side);
		grid.end_tile = plan->ntiles += ntiles;
		plan->grids[i] = grid;
		report_salts(pass, order[i], (int) Min(ntiles, PG_INT32_MAX));
	}

	plan->strips = team_alloc(team, planner.strips.len);
	memcpy(team_address(team, plan->strips), planner.strips.data, planner.strips.len);
	plan->marks = team_alloc(team, marks_size(planner.nmarks));
	clear_atomics(team_address(team, plan->marks), marks_size(planner.nmarks));

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return shared;
}
