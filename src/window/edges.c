/*
 * edges.c
 *	  Tells each stored slab what lies beyond its two ends.
 *
 * This is how a hot window partition's salt is undone.  Each slab records a tally of the rows at
 * each of its ends.  A sweep from the first slab adds these up for as long as a partition goes on,
 * and leaves the running tally with each slab that it passes.  Another does the same from the last.
 *
 * Edges hold values of any size, so they are kept in the store, which can spill.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "window/edges.h"

typedef struct Edge
{
	Column *keys; /* of one row */
	Tally *tallies;
} Edge;

struct Edges
{
	Store *store;
	SortKeys *keys;
	const ColumnType *types;
	WindowFunction *functions;
	int nfunctions;
	MemoryContext scratch; /* for the current slab's edges */
	StringInfoData passed; /* in a sweep, the packed edge of the slabs so far; empty at its start */
};

Edges *
edges_create(Store *store, SortKeys *keys, const ColumnType *types, WindowFunction *functions,
			 int nfunctions)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt edges", ALLOCSET_SMALL_SIZES);

	return palloc_copy(
		(Edges){store, keys, types, functions, nfunctions, scratch, *makeStringInfo()});
}

/* Frees the last slab's edges, and returns the caller's memory context. */
static MemoryContext
enter_scratch(Edges *edges)
{
	MemoryContextReset(edges->scratch);
	for (int i = 0; i < edges->nfunctions; i++)
		MemoryContextReset(edges->functions[i].reducer.sums);
	return MemoryContextSwitchTo(edges->scratch);
}

static Edge
allocate_edge(const Edges *edges)
{
	return (Edge){.keys = palloc(edges->keys->count * sizeof(Column)),
				  .tallies = palloc(edges->nfunctions * sizeof(Tally))};
}

static void
pack_edge(const Edges *edges, Edge edge, StringInfo bytes)
{
	resetStringInfo(bytes);
	for (int k = 0; k < edges->keys->count; k++)
		append_value(bytes, column_value(edge.keys[k], 0), edges->types[k]);
	for (int i = 0; i < edges->nfunctions; i++)
	{
		Datum value = *frame_state_reference(edges->functions[i].plan.kind, &edge.tallies[i].state);

		appendBinaryStringInfo(bytes, (const char *) &edge.tallies[i], sizeof(Tally));
		append_value(bytes, (NullableDatum){value, value == 0},
					 edges->functions[i].reducer.value_type);
	}
}

static Edge
unpack_edge(const Edges *edges, char *cursor)
{
	Edge edge = allocate_edge(edges);
	Datum *values = palloc(edges->keys->count * sizeof(Datum));
	bool *nulls = palloc(edges->keys->count * sizeof(bool));

	for (int k = 0; k < edges->keys->count; k++)
	{
		values[k] = datumRestore(&cursor, &nulls[k]);
		edge.keys[k] = (Column){&values[k], &nulls[k]};
	}
	for (int i = 0; i < edges->nfunctions; i++)
	{
		Tally *tally = memcpy(&edge.tallies[i], cursor, sizeof(Tally));
		bool is_zero;

		cursor += sizeof(Tally);
		*frame_state_reference(edges->functions[i].plan.kind, &tally->state) =
			datumRestore(&cursor, &is_zero);
	}
	return edge;
}

SlabEnd
edges_describe(Edges *edges, const Slab *slab, End end)
{
	MemoryContext caller = enter_scratch(edges);
	int row = end == HEAD ? 0 : slab->own.end - 1;
	Edge edge = allocate_edge(edges);
	StringInfo bytes = makeStringInfo();
	SlabEnd described = {.equal_keys = NO_NEIGHBOUR};

	for (int k = 0; k < edges->keys->count; k++)
		edge.keys[k] = column_from(slab->rows->columns[k], row);
	for (int i = 0; i < edges->nfunctions; i++)
		edge.tallies[i] = function_tally(&edges->functions[i], slab, end);
	pack_edge(edges, edge, bytes);
	described.edge = store_put(edges->store, bytes->data, bytes->len);
	MemoryContextSwitchTo(caller);
	return described;
}

/* What is left of a neighbour's tally for a slab that shares only so many keys with it. */
static Tally
tally_beyond(const FunctionPlan *plan, Tally tally, End end, int equal_keys)
{
	if (equal_keys < plan->partition_keys)
		return (Tally){0};

	if (equal_keys >= plan->peer_keys)
		tally.groups--;
	else
	{
		tally.peers = 0;
		if (plan->frame[end].kind == BOUND_PEERS)
			tally.state = (FrameState){0};
	}
	return tally;
}

/* Adds what lies beyond a slab's facing end to its other end's tally, if that spans it. */
static void
extend_tally(WindowFunction *function, Tally *tally, Tally beyond, End facing, int64 nrows)
{
	bool one_partition = tally->rows == nrows;
	bool one_group = tally->peers == nrows;

	if (function->plan.frame[facing].kind == BOUND_PEERS ? one_group : one_partition)
	{
		FrameState earlier = facing == HEAD ? beyond.state : tally->state;
		FrameState later = facing == HEAD ? tally->state : beyond.state;

		frame_state_add(&function->reducer, function->plan.kind, &earlier, &later);
		tally->state = earlier;
	}
	tally->peers += one_group ? beyond.peers : 0;
	tally->rows += one_partition ? beyond.rows : 0;
	tally->groups += one_partition ? beyond.groups : 0;
}

void
edges_begin_sweep(Edges *edges)
{
	resetStringInfo(&edges->passed);
}

void
edges_sweep(Edges *edges, SlabEnd *ends, End facing, uint64 nrows)
{
	MemoryContext caller = enter_scratch(edges);
	SlabEnd *near = &ends[facing];
	Edge far = unpack_edge(edges, store_get(edges->store, ends[facing == HEAD ? TAIL : HEAD].edge));

	if (edges->passed.len > 0)
	{
		Edge passed = unpack_edge(edges, edges->passed.data);
		Edge own = unpack_edge(edges, store_get(edges->store, near->edge));

		near->equal_keys = count_equal_keys(edges->keys, passed.keys, 0, own.keys, 0);
		near->beyond = store_put(edges->store, edges->passed.data, edges->passed.len);
		for (int i = 0; i < edges->nfunctions; i++)
		{
			WindowFunction *function = &edges->functions[i];

			extend_tally(function, &far.tallies[i],
						 tally_beyond(&function->plan, passed.tallies[i], facing, near->equal_keys),
						 facing, (int64) nrows);
		}
	}
	pack_edge(edges, far, &edges->passed);
	MemoryContextSwitchTo(caller);
}

void
edges_load(Edges *edges, const SlabEnd *ends)
{
	MemoryContext caller = enter_scratch(edges);

	for (End end = HEAD; end < NENDS; end++)
	{
		Edge beyond = {0};

		if (ends && ends[end].equal_keys != NO_NEIGHBOUR)
			beyond = unpack_edge(edges, store_get(edges->store, ends[end].beyond));
		for (int i = 0; i < edges->nfunctions; i++)
		{
			WindowFunction *function = &edges->functions[i];

			function->beyond[end] =
				beyond.tallies ?
					tally_beyond(&function->plan, beyond.tallies[i], end, ends[end].equal_keys) :
					(Tally){0};
		}
	}
	MemoryContextSwitchTo(caller);
}
