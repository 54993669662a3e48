/*
 * tiles.h
 *	  Cuts a join's stored rows into work units.
 *
 * Each side of a partition is cut into slices, and a tile joins one probe slice with one build
 * slice.  Most partitions are one tile.  The number of a hot key's tiles is its salt count.
 */
#ifndef SKEWSALT_JOIN_TILES_H
#define SKEWSALT_JOIN_TILES_H

#include "join/pass.h"

/* Whoever finishes the last of a slice's tiles emits its unmatched rows. */
typedef struct Slice
{
	Run rows;
	Extent extent;
	uint64 first_mark; /* if it has several tiles, or was resident */
	pg_atomic_uint32 tiles_left;
	pg_atomic_uint32 settled; /* only first matches count, and every row has had one */
} Slice;

typedef struct TiledPartition
{
	uint64 end_tile; /* tiles are numbered across the partitions */
	uint32 first_slice[NSIDES];
	uint32 nslices[NSIDES];
	bool was_resident;
	bool is_ordered; /* by the join's bounds, so that its slices have short extents */
	bool needs_pass; /* its one tile is too large for memory */
} TiledPartition;

/* In shared memory.  The partitions with the largest tiles come first. */
typedef struct TileList
{
	pg_atomic_uint64 next_tile;
	uint64 ntiles;
	SharedPointer slices;
	SharedPointer marks;
	TiledPartition partitions[FLEXIBLE_ARRAY_MEMBER];
} TileList;

/* Returns a TileList.  Every probe row must have been stored. */
extern SharedPointer cut_tiles(JoinPass *pass);

#endif
