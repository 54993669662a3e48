/*
 * edges.h
 *	  Tells each stored slab what lies beyond its two ends.
 */
#ifndef SKEWSALT_WINDOW_EDGES_H
#define SKEWSALT_WINDOW_EDGES_H

#include "window/function.h"

/* Less than any count of keys. */
#define NO_NEIGHBOUR (-1)

/* One end of a stored slab.  It holds no local pointer, so that the team can share it. */
typedef struct SlabEnd
{
	ChunkRef edge;	 /* the keys of the row at this end, and each function's Tally */
	ChunkRef beyond; /* the same for all the slabs on this side together */
	int equal_keys;	 /* how many keys that row shares with the next slab's, or NO_NEIGHBOUR */
} SlabEnd;

typedef struct Edges Edges;

/* The first of the types are those of the keys. */
extern Edges *edges_create(Store *store, SortKeys *keys, const ColumnType *types,
						   WindowFunction *functions, int nfunctions);

/* Step 1, for each slab as it is stored. */
extern SlabEnd edges_describe(Edges *edges, const Slab *slab, End end);

/*
 * Step 2, by one participant: sweeps over the slabs from the first, and then from the last.  Each
 * call sets what lies beyond the slab's end that faces the start of the sweep.
 */
extern void edges_begin_sweep(Edges *edges);
extern void edges_sweep(Edges *edges, SlabEnd *ends, End facing, uint64 nrows);

/* Step 3, for each slab as it is computed: sets the functions' tallies, to none for NULL. */
extern void edges_load(Edges *edges, const SlabEnd *ends);

#endif
