/*
 * edges.h
 *	  Tells each stored block what lies beyond its two ends.
 */
#ifndef SKEWSALT_WINDOW_EDGES_H
#define SKEWSALT_WINDOW_EDGES_H

#include "window/function.h"

/* Less than any count of keys. */
#define NO_NEIGHBOUR (-1)

/* One end of a stored block.  It holds no local pointer, so that the team can share it. */
typedef struct BlockEnd
{
	ChunkRef edge;	 /* the keys of the row at this end, and each function's Tally */
	ChunkRef beyond; /* the same for all the blocks on this side together */
	int equal_keys;	 /* how many keys that row shares with the next block's, or NO_NEIGHBOUR */
} BlockEnd;

typedef struct Edges Edges;

/* The first of the types are those of the keys. */
extern Edges *edges_create(Store *store, SortKeys *keys, const ColumnType *types,
						   WindowFunction *functions, int nfunctions);

/* Step 1, for each block as it is stored. */
extern BlockEnd edges_describe(Edges *edges, const Block *block, End end);

/*
 * Step 2, by one participant: sweeps over the blocks from the first, and then from the last.  Each
 * call sets what lies beyond the block's end that faces the start of the sweep.
 */
extern void edges_begin_sweep(Edges *edges);
extern void edges_sweep(Edges *edges, BlockEnd *ends, End facing, uint64 nrows);

/*
 * Step 3, for each block as it is computed: sets the functions' tallies.  NULL sets them to none.
 */
extern void edges_load(Edges *edges, const BlockEnd *ends);

#endif
