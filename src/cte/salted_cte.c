/*
 * salted_cte.c
 *	  The nodes that store a CTE once, for the leader and for workers to read.
 *
 *		CTE totals
 *		  ->  SaltedCte							owns the rows, and returns none
 *				->  Gather						passes on nothing
 *					  ->  SaltedCteWrite		each participant stores its own
 *		->  Gather
 *			  ->  SaltedCteScan					each participant claims chunks
 *
 * The rows outlast the Gather that made them, so they have a segment of their own, laid out as a
 * Gather's is for one node.  Each writer keeps as much in memory as core's tuplestore would, and
 * puts the rest in its file.
 *
 * Why this cannot deadlock.  No process ever waits for a CTE.  Only the leader starts to compute
 * one, and it goes on to the end before it reads a row.  If the reader is beneath a Gather, the
 * leader does so while it sets that Gather up: none of its workers exists yet, and the leader is
 * attached to none of its barriers.  Workers of other Gathers may be blocked on their queues
 * meanwhile, as they are during any init plan, but the CTE needs nothing of them.  The writers
 * emit no row and do not wait for each other, and the Gather above them ends when all have ended.
 * From then on the rows do not change, so readers take no lock.
 *
 * A reader without workers takes the chunks in the order in which they were written.  So all such
 * readers agree, and they keep the order of a plan that has one.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "cte/salted_cte.h"
#include "runtime/plan_fields.h"
#include "runtime/exchange.h"
#include "scan/batch_node.h"
#include "scan/input.h"

#define TOC_MAGIC UINT64CONST(0x5A170C7E)
#define TEAM_KEY 1

/* The member number of a worker that only reads. */
#define READER (-1)

/* All that a worker needs to find the rows. */
typedef struct CteHandle
{
	dsm_handle segment;	  /* DSM_HANDLE_INVALID if they are in the leader's own memory */
	SharedPointer chunks; /* once it is complete: a Run for each, in the order of writing */
	uint64 nchunks;
} CteHandle;

typedef struct SharedReading
{
	CteHandle handle;
	pg_atomic_uint64 next_chunk;
} SharedReading;

typedef struct CteNode
{
	BatchNode base;
	CtePlan plan;
	MemoryContext context;
	BatchInput *input; /* NULL for a SaltedCteScan */
	RowLayout *layout;
	Exchange *rows; /* of one partition; NULL until they are needed */
	bool owns_rows; /* rather than borrows the SaltedCte's */
	CteHandle handle;
	Partition totals; /* for EXPLAIN */

	SharedReading *shared; /* NULL unless it is beneath a Gather that has started */
	uint64 next_chunk;	   /* otherwise */
	RunReader *reader;
	const Batch *unsent;
	int rows_sent;
	Batch *slice;
} CteNode;

static void
open_rows(CteNode *node, TeamShared *shared, SharedArea *area, int member)
{
	Meter *meter = palloc(sizeof(Meter));
	Store *store;

	*meter = (Meter){.own = palloc0(sizeof(ParticipantCounters)), .context = node->context};
	store = store_create(shared ? team_create(shared, area, member, meter) :
								  team_create_solo(memory_budget(), meter));
	store_raise_limit(store, (Size) work_mem * 1024);
	node->rows = exchange_create(store, node->layout, 1, 1);
	node->owns_rows = true;
}

/*
 * With no participants, or if the server has no segment to spare, only this process can use them.
 */
static void
create_rows(CteNode *node, const EState *estate)
{
	ParallelContext space = {0};
	TeamShared *shared;
	Size size;

	shared_area_estimate(&space);
	shm_toc_estimate_chunk(&space.estimator, sizeof(TeamShared));
	shm_toc_estimate_keys(&space.estimator, 1);
	size = shm_toc_estimate(&space.estimator);
	if (!estate->es_use_parallel_mode || node->plan.participants == 0 ||
		(space.seg = try_create_segment(size)) == NULL)
	{
		open_rows(node, NULL, NULL, 0);
		return;
	}

	dsm_unpin_mapping(space.seg);
	space.toc = shm_toc_create(TOC_MAGIC, dsm_segment_address(space.seg), size);
	shared = shm_toc_allocate(space.toc, sizeof(TeamShared));
	shm_toc_insert(space.toc, TEAM_KEY, shared);
	team_shared_init(shared, node->plan.participants, space.seg);
	node->handle.segment = shared->segment;
	open_rows(node, shared, shared_area_contribute(&space, allowance_of_one_node(estate)), 0);
}

/* They count as the node's rows, for EXPLAIN and profile(). */
static void
store_input(CteNode *node)
{
	static const PartitionIndex only_partition[BATCH_ROWS];
	MemoryContext caller = MemoryContextSwitchTo(node->rows->store->team->context);
	Instrumentation *instrument = node->base.css.ss.ps.instrument;
	const Batch *batch;
	Selection all;

	while ((batch = batch_input_next(node->input)) != NULL)
	{
		select_all(&all, batch->nrows);
		exchange_write(node->rows, batch->columns, &all, only_partition);
		if (instrument)
			InstrUpdateTupleCount(instrument, batch->nrows);
	}
	exchange_seal(node->rows);
	MemoryContextSwitchTo(caller);
}

/* The chunks are chained from the newest, and readers must be able to start at any. */
static void
compute_rows(CteNode *owner)
{
	MemoryContext caller = MemoryContextSwitchTo(owner->context);
	Instrumentation *instrument = owner->base.css.ss.ps.instrument;
	Store *store;
	Run *chunks;
	Run rest;

	check_stack_depth();
	if (instrument)
		InstrStartNode(instrument);
	create_rows(owner, owner->base.css.ss.ps.state);
	store_input(owner);

	/* This frees the plan's shared memory, and the workers' slots for the readers. */
	ExecShutdownNode(owner->input->child);

	store = owner->rows->store;
	owner->totals = exchange_partition(owner->rows, 0);
	owner->handle.nchunks = owner->totals.nchunks;
	owner->handle.chunks = team_alloc(store->team, owner->totals.nchunks * sizeof(Run));
	chunks = team_address(store->team, owner->handle.chunks);
	rest = owner->totals.rows;
	for (uint64 left = owner->totals.nchunks; left > 0; left--)
		chunks[left - 1] = run_cut(store, &rest, PG_UINT64_MAX, 0);
	if (instrument)
		InstrStopNode(instrument, (double) owner->totals.rows.nrows - instrument->tuplecount);
	MemoryContextSwitchTo(caller);
}

/* A writer in the leader runs within compute_rows(), and gets the rows as they are. */
static void
find_rows(CteNode *node)
{
	CteNode *owner;

	if (node->rows)
		return;
	owner = list_nth(node->base.css.ss.ps.state->es_subplanstates, node->plan.plan_id - 1);
	if (owner->rows == NULL)
		compute_rows(owner);
	node->rows = owner->rows;
	node->handle = owner->handle;
}

static Batch *
write_rows(BatchNode *base, int max_rows)
{
	find_rows((CteNode *) base);
	store_input((CteNode *) base);
	return NULL;
}

static Batch *
read_rows(BatchNode *base, int max_rows)
{
	CteNode *node = (CteNode *) base;

	find_rows(node);
	if (node->unsent && node->rows_sent == node->unsent->nrows)
	{
		node->unsent = run_reader_next(node->reader);
		node->rows_sent = 0;
	}
	if (node->unsent == NULL)
	{
		uint64 chunk = node->shared ? pg_atomic_fetch_add_u64(&node->shared->next_chunk, 1) :
									  node->next_chunk++;
		Store *store = node->rows->store;

		if (chunk >= node->handle.nchunks)
			return NULL;
		run_reader_start(node->reader, store,
						 ((const Run *) team_address(store->team, node->handle.chunks))[chunk]);
		node->unsent = run_reader_next(node->reader);
		node->rows_sent = 0;
	}
	batch_slice(node->slice, node->unsent, node->rows_sent, max_rows);
	node->rows_sent += node->slice->nrows;
	return node->slice;
}

static bool
is_writer(const CustomScanState *state)
{
	return ((const CustomScan *) state->ss.ps.plan)->methods == &salted_cte_write_methods;
}

static void
begin_node(CustomScanState *state, EState *estate, int eflags)
{
	CteNode *node = (CteNode *) state;
	const CustomScan *scan = castNode(CustomScan, state->ss.ps.plan);
	TupleDesc row_type = state->ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	ColumnType *types = palloc(row_type->natts * sizeof(ColumnType));

	node->plan = load_plan(CtePlan, scan);
	node->context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt CTE", ALLOCSET_DEFAULT_SIZES);
	batch_node_init(&node->base, is_writer(state) ? write_rows : read_rows);
	if (outerPlan(scan))
		node->input = batch_input_create(state, outerPlan(scan), eflags & ~EXEC_FLAG_REWIND);
	if (scan->methods == &salted_cte_methods && node->plan.participants > 0)
		allowance_enroll(estate);

	for (int i = 0; i < row_type->natts; i++)
		types[i] = column_type(TupleDescAttr(row_type, i)->atttypid);
	node->layout = row_layout_create(types, row_type->natts);
	node->reader = run_reader_create(node->layout);
	node->slice = batch_create_view(row_type->natts);
}

static void
end_node(CustomScanState *state)
{
	CteNode *node = (CteNode *) state;

	if (node->input)
		batch_input_end(node->input);
	if (node->owns_rows)
		store_close(node->rows->store);
	if (node->owns_rows && node->handle.segment != DSM_HANDLE_INVALID && !IsParallelWorker())
		dsm_detach(dsm_find_mapping(node->handle.segment));
}

/* The CTE reads no parameter that can change, so its rows stay. */
static void
rescan_node(CustomScanState *state)
{
	CteNode *node = (CteNode *) state;

	batch_node_forget_batch(&node->base);
	node->unsent = NULL;
	node->next_chunk = 0;
}

/* This is the last moment at which another Gather can run, and at which this one can be serial. */
static Size
estimate_dsm(CustomScanState *state, ParallelContext *context)
{
	find_rows((CteNode *) state);
	if (((CteNode *) state)->handle.segment == DSM_HANDLE_INVALID)
		context->nworkers = context->nworkers_to_launch = 0;
	return sizeof(SharedReading);
}

static void
initialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	CteNode *node = (CteNode *) state;

	node->shared = space;
	node->shared->handle = node->handle;
	pg_atomic_init_u64(&node->shared->next_chunk, 0);
}

/* A worker may have several readers of one CTE, so it keeps the segment until it exits. */
static void
initialize_worker(CustomScanState *state, shm_toc *toc, void *space)
{
	CteNode *node = (CteNode *) state;
	MemoryContext caller = MemoryContextSwitchTo(node->context);
	dsm_segment *segment;
	TeamShared *shared;

	node->shared = space;
	node->handle = node->shared->handle;
	if ((segment = dsm_find_mapping(node->handle.segment)) == NULL &&
		(segment = dsm_attach(node->handle.segment)) == NULL)
		elog(ERROR, "could not attach to the rows of a CTE");
	dsm_pin_mapping(segment);
	toc = shm_toc_attach(TOC_MAGIC, dsm_segment_address(segment));
	shared = shm_toc_lookup(toc, TEAM_KEY, false);
	open_rows(node, shared, team_shared_attach(shared, toc),
			  is_writer(state) ? ParallelWorkerNumber + 1 : READER);
	MemoryContextSwitchTo(caller);
}

static void
explain_node(CustomScanState *state, List *ancestors, ExplainState *es)
{
	const CteNode *node = (const CteNode *) state;
	const CustomScan *scan = castNode(CustomScan, state->ss.ps.plan);

	if (node->input == NULL)
		ExplainPropertyText(
			"CTE Name",
			exec_rt_fetch(bms_singleton_member(scan->custom_relids), state->ss.ps.state)->ctename,
			es);
	else if (es->analyze && node->owns_rows)
	{
		ExplainPropertyUInteger("Stored", "kB", (node->totals.bytes + 1023) / 1024, es);
		ExplainPropertyUInteger("Spilled", "kB", (node->totals.spilled_bytes + 1023) / 1024, es);
	}
}

static Node *
create_state(CustomScan *scan)
{
	CustomScanState *state = (CustomScanState *) newNode(sizeof(CteNode), T_CustomScanState);
	CustomExecMethods *methods = palloc(sizeof(CustomExecMethods));

	*methods = (CustomExecMethods){.CustomName = scan->methods->CustomName,
								   .BeginCustomScan = begin_node,
								   .ExecCustomScan = batch_node_next_row,
								   .EndCustomScan = end_node,
								   .ReScanCustomScan = rescan_node,
								   .EstimateDSMCustomScan = estimate_dsm,
								   .InitializeDSMCustomScan = initialize_dsm,
								   .ReInitializeDSMCustomScan = initialize_dsm,
								   .InitializeWorkerCustomScan = initialize_worker,
								   .ExplainCustomScan = explain_node};
	state->methods = methods;
	return (Node *) state;
}

const CustomScanMethods salted_cte_methods = {"SaltedCte", create_state};
const CustomScanMethods salted_cte_write_methods = {"SaltedCteWrite", create_state};
const CustomScanMethods salted_cte_scan_methods = {"SaltedCteScan", create_state};
