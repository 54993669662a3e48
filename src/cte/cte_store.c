/*
 * cte_store.c
 *	  The rows of a shared CTE, which outlast the Gather that made them.
 *
 * They have a segment of their own, laid out as a Gather's is for one node.  Each writer keeps as
 * much in memory as core's tuplestore would, and puts the rest in its file.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "cte/cte_store.h"
#include "runtime/run_reader.h"

#define TOC_MAGIC UINT64CONST(0x5A170C7E)
#define TEAM_KEY 1

static CteStore *
open_store(CteHandle handle, TeamShared *shared, SharedArea *area, RowLayout *layout, int member)
{
	CteStore *rows = palloc(sizeof(CteStore));
	Meter *meter = palloc0(sizeof(Meter));

	meter->own = palloc0(sizeof(ParticipantCounters));
	meter->context = rows->context = CurrentMemoryContext;
	rows->handle = handle;
	rows->store = store_create(shared ? team_create(shared, area, member, meter) :
										team_create_solo(memory_budget(), meter));
	store_raise_limit(rows->store, (Size) work_mem * 1024);
	rows->exchange = exchange_create(rows->store, layout, 1, 1);
	return rows;
}

CteStore *
cte_store_create(const EState *estate, RowLayout *layout, int participants)
{
	ParallelContext space = {0};
	TeamShared *shared;
	Size size;

	shared_area_estimate(&space);
	shm_toc_estimate_chunk(&space.estimator, sizeof(TeamShared));
	shm_toc_estimate_keys(&space.estimator, 1);
	size = shm_toc_estimate(&space.estimator);
	if (participants == 0 || (space.seg = try_create_segment(size)) == NULL)
		return open_store((CteHandle){DSM_HANDLE_INVALID}, NULL, NULL, layout, 0);

	dsm_unpin_mapping(space.seg);
	space.toc = shm_toc_create(TOC_MAGIC, dsm_segment_address(space.seg), size);
	shared = shm_toc_allocate(space.toc, sizeof(TeamShared));
	shm_toc_insert(space.toc, TEAM_KEY, shared);
	team_shared_init(shared, participants, space.seg);
	return open_store((CteHandle){shared->segment}, shared,
					  shared_area_contribute(&space, allowance_of_one_node(estate)), layout, 0);
}

/* A worker may have several readers of one CTE, so it keeps the segment until it exits. */
CteStore *
cte_store_attach(CteHandle handle, RowLayout *layout, int member)
{
	dsm_segment *segment = dsm_find_mapping(handle.segment);
	shm_toc *toc;
	TeamShared *shared;

	if (segment == NULL && (segment = dsm_attach(handle.segment)) == NULL)
		elog(ERROR, "could not attach to the rows of a CTE");
	dsm_pin_mapping(segment);
	toc = shm_toc_attach(TOC_MAGIC, dsm_segment_address(segment));
	shared = shm_toc_lookup(toc, TEAM_KEY, false);
	return open_store(handle, shared, team_shared_attach(shared, toc), layout, member);
}

void
cte_store_write(CteStore *rows, BatchInput *input)
{
	static const PartitionIndex only_partition[BATCH_ROWS];
	MemoryContext caller = MemoryContextSwitchTo(rows->context);
	const Batch *batch;
	Selection all;

	while ((batch = batch_input_next(input)) != NULL)
	{
		select_all(&all, batch->nrows);
		exchange_write(rows->exchange, batch->columns, &all, only_partition);
	}
	exchange_seal(rows->exchange);
	MemoryContextSwitchTo(caller);
}

/* The chunks are chained from the newest, and readers must be able to start at any. */
Partition
cte_store_complete(CteStore *rows)
{
	Partition total = exchange_partition(rows->exchange, 0);
	Team *team = rows->store->team;
	Run rest = total.rows;
	Run *chunks;

	rows->handle.nchunks = total.nchunks;
	rows->handle.chunks = team_alloc(team, total.nchunks * sizeof(Run));
	chunks = team_address(team, rows->handle.chunks);
	for (uint64 left = total.nchunks; left > 0; left--)
		chunks[left - 1] = run_cut(rows->store, &rest, PG_UINT64_MAX, 0);
	return total;
}

void
cte_store_close(CteStore *rows)
{
	store_close(rows->store);
	if (rows->handle.segment != DSM_HANDLE_INVALID && !IsParallelWorker())
		dsm_detach(dsm_find_mapping(rows->handle.segment));
}
