/*
 * tiles.h
 *	  Cuts a join's stored rows into work units.
 *
 * Each piece becomes a grid.  Its probe rows are cut into slices and its build rows into blocks,
 * and a tile joins one slice with one block.  The number of tiles is a hot key's salt count.
 */
#ifndef SKEWSALT_JOIN_TILES_H
#define SKEWSALT_JOIN_TILES_H

#include "join/pass.h"

/* A slice or a block.  Whoever finishes the last of its tiles emits its unmatched rows. */
typedef struct Strip
{
	Run rows;
	uint64 first_mark; /* if it has several tiles, or is resident */
	pg_atomic_uint32 tiles_left;
	pg_atomic_uint32 settled; /* every row has had the one match that counts */
} Strip;

typedef struct Grid
{
	uint64 end_tile; /* tiles are numbered across the grids */
	uint32 first_strip[NSIDES];
	uint32 nstrips[NSIDES];
	bool was_resident;
	bool needs_pass; /* its one tile is too large for memory */
} Grid;

/* In shared memory.  The grids with the largest tiles come first. */
typedef struct TilePlan
{
	pg_atomic_uint64 next_tile;
	uint64 ntiles;
	SharedPointer strips;
	SharedPointer marks;
	Grid grids[FLEXIBLE_ARRAY_MEMBER];
} TilePlan;

/* Returns a TilePlan.  Every probe row must have been stored. */
extern SharedPointer plan_tiles(JoinPass *pass);

#endif
