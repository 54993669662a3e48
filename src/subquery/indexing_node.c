/*
 * indexing_node.c
 *	  What the nodes share that may build a KeyIndex: once, for all the participants of a Gather.
 *
 * The participants add up what they spend without the index.  The first to find it due builds it.
 * Each of the others, at its next call, waits for that and then reads the same index.
 *
 * Why that cannot deadlock.  Nobody waits for the index until it has a builder, so a participant
 *that is late, idle or blocked on its tuple queue holds nobody up.  The builder stays within one
 *call of obtain_index(), and emits no row.  It runs a plan that has no Gather and no parallel scan,
 *so it can wait only for the index of a node within that plan, and by induction that gets built.
 *Those who wait for it may be awaited at the barrier of a node above, but the builder never goes to
 *such a barrier before it has let them go.  See also runtime/team.c.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "utils/memutils.h"

#include "subquery/indexing_node.h"

#define BUILD_PHASE 0

/* Shared costs are counted in these fractions of a unit. */
#define COST_STEPS 1000.0

typedef struct SharedIndex
{
	TeamShared team;
	pg_atomic_uint64 spent;
	pg_atomic_uint32 has_builder;
	IndexSummary summary; /* once the build phase is over */
} SharedIndex;

Cost
spend_without_index(IndexingNode *node, Cost cost)
{
	if (node->shared)
		node->spent =
			(Cost) pg_atomic_add_fetch_u64(&node->shared->spent, (int64) (cost * COST_STEPS)) /
			COST_STEPS;
	else
		node->spent += cost;
	return node->spent;
}

static Team *
create_team(IndexingNode *node)
{
	MemoryContext caller;
	Meter *meter;
	Team *team;

	node->index_context = AllocSetContextCreate(node->css.ss.ps.state->es_query_cxt,
												"skewsalt index", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(node->index_context);
	meter = palloc(sizeof(Meter));
	*meter = (Meter){.own = palloc0(sizeof(ParticipantCounters)), .context = node->index_context};
	team = node->shared ? team_create(&node->shared->team, node->area,
									  IsParallelWorker() ? ParallelWorkerNumber + 1 : 0, meter) :
						  team_create_solo(memory_budget(), meter);
	MemoryContextSwitchTo(caller);
	return team;
}

bool
obtain_index(IndexingNode *node, bool is_due)
{
	SharedIndex *shared = node->shared;
	bool is_builder;
	Team *team;

	if (node->index)
		return true;
	if (!is_due && (shared == NULL || pg_atomic_read_u32(&shared->has_builder) == 0))
		return false;

	team = create_team(node);
	node->index = key_index_create(team, node->index_memory, node->indexes_rows);
	node->nindexes++;

	team_enter(team);
	is_builder = team->phase == BUILD_PHASE && team_elect(team);
	if (is_builder)
	{
		if (shared)
			pg_atomic_write_u32(&shared->has_builder, 1);
		node->fill(node);
		node->summary = key_index_seal(node->index);
		if (shared)
			shared->summary = node->summary;
	}
	if (team->phase == BUILD_PHASE)
		team_finish_phase(team);
	team_leave(team);

	if (shared && !is_builder)
	{
		node->summary = shared->summary;
		key_index_open(node->index, node->summary);
	}
	return true;
}

void
forget_index(IndexingNode *node)
{
	if (node->index)
	{
		key_index_close(node->index);
		MemoryContextDelete(node->index_context);
	}
	node->index = NULL;
	node->spent = 0;
}

Size
indexing_estimate_dsm(CustomScanState *state, ParallelContext *context)
{
	shared_area_estimate(context);
	return sizeof(SharedIndex);
}

static void
start_sharing(SharedIndex *shared)
{
	pg_atomic_init_u64(&shared->spent, 0);
	pg_atomic_init_u32(&shared->has_builder, 0);
}

/*
 * Core comes here once for each call of the subquery in the Gather's plan, and may do so for
 * several Gathers.  A worker finds the first space of its own Gather, and the leader uses the first
 * of all.
 */
void
indexing_initialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	IndexingNode *node = (IndexingNode *) state;
	SharedIndex *shared = space;
	SharedArea *area;

	if (context->seg == NULL)
		return;
	team_shared_init(&shared->team, context->nworkers + 1, context->seg);
	start_sharing(shared);
	area = shared_area_contribute(context,
								  node->shared ? 0 : allowance_of_one_node(state->ss.ps.state));
	if (node->shared == NULL)
	{
		node->shared = shared;
		node->area = area;
	}
}

/* The area is that of all the Gather's nodes, so the index cannot outlast a rescan. */
void
indexing_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	IndexingNode *node = (IndexingNode *) state;
	SharedIndex *shared = space;

	if (context->seg == NULL)
		return;
	if (shared == node->shared)
		forget_index(node);
	team_shared_reset(&shared->team);
	start_sharing(shared);
	shared_area_reset(shared_area_contribute(context, 0));
}

void
indexing_initialize_worker(CustomScanState *state, shm_toc *toc, void *space)
{
	IndexingNode *node = (IndexingNode *) state;

	if (node->shared)
		return;
	node->shared = space;
	node->area = team_shared_attach(&node->shared->team, toc);
}

/* The shared memory is about to go. */
void
indexing_shutdown(CustomScanState *state)
{
	IndexingNode *node = (IndexingNode *) state;

	if (node->shared)
		forget_index(node);
	node->shared = NULL;
}

void
explain_index_size(const IndexingNode *node, ExplainState *es)
{
	if (node->summary.file_size > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Disk Usage", "kB", (node->summary.file_size + 1023) / 1024, es);
}

uint64
count_indexes(const PlanState *state)
{
	return ((const IndexingNode *) state)->nindexes;
}
