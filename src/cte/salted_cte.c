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

#include "cte/cte_store.h"
#include "cte/salted_cte.h"
#include "runtime/plan_fields.h"
#include "runtime/run_reader.h"
#include "scan/batch_node.h"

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
	CteStore *rows;	  /* NULL until they are needed */
	bool owns_rows;	  /* rather than borrows the SaltedCte's */
	Partition totals; /* for EXPLAIN */

	SharedReading *shared; /* NULL unless it is beneath a Gather that has started */
	uint64 next_chunk;	   /* otherwise */
	RunReader *reader;
	const Batch *unsent;
	int rows_sent;
	Batch *slice;
} CteNode;

/* In the leader.  The writer that it runs meanwhile gets the store as it is. */
static CteStore *
computed_rows(const CteNode *node)
{
	EState *estate = node->base.css.ss.ps.state;
	CteNode *owner = list_nth(estate->es_subplanstates, node->plan.plan_id - 1);

	if (owner->rows == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(owner->context);
		Instrumentation *instrument = owner->base.css.ss.ps.instrument;

		check_stack_depth();
		if (instrument)
			InstrStartNode(instrument);
		owner->owns_rows = true;
		owner->rows = cte_store_create(estate, owner->layout,
									   estate->es_use_parallel_mode ? owner->plan.participants : 0);
		cte_store_write(owner->rows, owner->input);

		/* This frees the plan's shared memory, and the workers' slots for the readers. */
		ExecShutdownNode(owner->input->child);
		owner->totals = cte_store_complete(owner->rows);
		if (instrument)
			InstrStopNode(instrument, (double) owner->totals.rows.nrows);
		MemoryContextSwitchTo(caller);
	}
	return owner->rows;
}

static Batch *
write_rows(BatchNode *base, int max_rows)
{
	CteNode *node = (CteNode *) base;

	cte_store_write(node->rows ? node->rows : computed_rows(node), node->input);
	return NULL;
}

static Batch *
read_rows(BatchNode *base, int max_rows)
{
	CteNode *node = (CteNode *) base;

	if (node->rows == NULL)
		node->rows = computed_rows(node);
	if (node->unsent && node->rows_sent == node->unsent->nrows)
	{
		node->unsent = run_reader_next(node->reader);
		node->rows_sent = 0;
	}
	if (node->unsent == NULL)
	{
		uint64 chunk = node->shared ? pg_atomic_fetch_add_u64(&node->shared->next_chunk, 1) :
									  node->next_chunk++;

		if (chunk >= node->rows->handle.nchunks)
			return NULL;
		run_reader_start(node->reader, node->rows->store, cte_store_chunk(node->rows, chunk));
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
		cte_store_close(node->rows);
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
	if (computed_rows((CteNode *) state)->handle.segment == DSM_HANDLE_INVALID)
		context->nworkers = context->nworkers_to_launch = 0;
	return sizeof(SharedReading);
}

static void
initialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	CteNode *node = (CteNode *) state;

	node->shared = space;
	node->shared->handle = computed_rows(node)->handle;
	pg_atomic_init_u64(&node->shared->next_chunk, 0);
}

static void
initialize_worker(CustomScanState *state, shm_toc *toc, void *space)
{
	CteNode *node = (CteNode *) state;
	MemoryContext caller = MemoryContextSwitchTo(node->context);

	node->shared = space;
	node->rows = cte_store_attach(node->shared->handle, node->layout,
								  is_writer(state) ? ParallelWorkerNumber + 1 : CTE_READER);
	node->owns_rows = true;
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
