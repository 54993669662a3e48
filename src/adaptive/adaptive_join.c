/*
 * adaptive_join.c
 *	  The AdaptiveJoin node: core's nested loop, with a hash join as its way out.
 *
 * The node reads the outer side itself, and deals each row to exactly one of its two joins.  That
 * is enough for an inner, left, semi or anti join, whose result for an outer row does not depend on
 * the other outer rows.  A scan has these phases:
 *
 * 1. The loop.  The Nested Loop gets one row at a time, and its work is measured.  Before each row
 *    we ask whether the rows to come would cost more than hashing does.  If so, the loop is told
 *    that its input has ended.
 * 2. The hash join.  The SaltedJoin gets all the rows that are left.
 * 3. The last loop, only for a participant that reached the SaltedJoin after the others had
 *    finished with the outer side.  It joins the few rows that it still holds.
 *
 * In a parallel plan, the first participant to change tells the others, who follow after their
 * current row.  Nobody waits for that, and a participant that never follows is merely slower.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "port/atomics.h"

#include "adaptive/adaptive_plan.h"
#include "adaptive/loop_meter.h"
#include "adaptive/outer_rows.h"
#include "adaptive/row_queue.h"
#include "scan/batch_node.h"
#include "settings.h"

/* So many rows show what a typical one costs. */
#define SAMPLE_ROWS 64

/* Outer rows that one participant has read cannot be joined by another, so it takes few. */
#define PARALLEL_READ_ROWS 64
#define PARALLEL_READ_COST 100.0

/* While it counts them, it takes this many more for each one that it joins. */
#define PARALLEL_READ_AHEAD 8

typedef enum Phase
{
	PHASE_LOOP,
	PHASE_HASH,
	PHASE_LAST_LOOP,
	PHASE_DONE,
} Phase;

/* Shared by the participants, if there are several. */
typedef struct Changes
{
	pg_atomic_uint32 in_this_scan; /* a flag */
	pg_atomic_uint64 count;
	pg_atomic_uint64 looped_rows; /* before those changes, over all participants */
	pg_atomic_uint64 dear_rows;	  /* of this scan, over all participants */
	int nworkers;
} Changes;

typedef struct AdaptiveJoin
{
	BatchNode base;
	AdaptivePlan plan;
	int eflags;
	RowQueue *outer;
	RowQueue *loop;
	RowQueue *hash; /* NULL until it is needed */
	Changes *changes;
	Changes own_changes;

	Phase phase;
	LoopMeter meter;
	uint64 dear_rows; /* joined while hashing looked cheaper for each row */
	bool wants_hash;
	bool hash_took_rows;
} AdaptiveJoin;

static bool
is_parallel(const AdaptiveJoin *self)
{
	return self->changes != &self->own_changes;
}

/*
 * Reads ahead no faster than the other participants do.  So if the input ends too soon for hashing,
 * each is left with about as many rows to join.
 */
static void
read_ahead_in_step(AdaptiveJoin *self, double wanted)
{
	int step = PARALLEL_READ_ROWS / PARALLEL_READ_AHEAD;
	uint64 of_others;
	double allowed;

	if (++self->dear_rows % step != 0)
		return;
	of_others = pg_atomic_add_fetch_u64(&self->changes->dear_rows, step) - self->dear_rows;
	allowed = PARALLEL_READ_AHEAD *
			  Min((double) self->dear_rows, (double) of_others / self->changes->nworkers);
	row_queue_read_ahead(self->outer, Min(wanted, allowed),
						 (int) Min(PARALLEL_READ_ROWS + allowed / 16, BATCH_ROWS));
}

/*
 * Where we may, we count the rows to come by reading them.  Beyond those we expect as many again as
 * are done, so that the loop is given up once it has spent what the hash join costs.
 */
static bool
hashing_pays(AdaptiveJoin *self)
{
	const LoopMeter *meter = &self->meter;
	RowQueue *outer = self->outer;
	Cost fixed_cost = self->plan.hash_fixed_cost;
	double done = (double) meter->nrows;
	double rows_to_pay;
	Cost saving;

	/* One hot key among the first rows says little about the rest, until it has cost enough. */
	if (meter->nrows > 0 && meter->spent >= fixed_cost / 2)
		saving = meter->spent / done - self->plan.hash_row_cost;
	else if (meter->nrows >= SAMPLE_ROWS)
		saving = meter->spent_without_peaks / done - self->plan.hash_row_cost;
	else
		return false;
	if (saving <= 0)
		return false;

	rows_to_pay = fixed_cost / saving;
	if (!self->plan.may_stop_early && is_parallel(self))
		read_ahead_in_step(self, rows_to_pay);
	else if (!self->plan.may_stop_early)
		row_queue_read_ahead(outer, rows_to_pay, BATCH_ROWS);
	return Max((double) outer->nrows, outer->input_ended ? 0 : done) >= rows_to_pay;
}

static bool
should_change(AdaptiveJoin *self)
{
	if (pg_atomic_read_u32(&self->changes->in_this_scan))
		return true;
	if (skewsalt_debug_loop_rows >= 0)
		return self->meter.nrows >= (uint64) skewsalt_debug_loop_rows;
	return hashing_pays(self);
}

static int
rows_to_read(const AdaptiveJoin *self)
{
	const LoopMeter *meter = &self->meter;

	if (self->plan.may_stop_early)
		return 1;
	if (!is_parallel(self))
		return BATCH_ROWS;
	return (int) Min(1 + PARALLEL_READ_COST * (double) meter->nrows / (meter->spent + 1),
					 PARALLEL_READ_ROWS);
}

static Batch *
feed_loop(void *owner, int max_rows)
{
	AdaptiveJoin *self = owner;
	Batch *row = NULL;

	loop_meter_end_row(&self->meter);
	if (self->outer->nrows == 0 && !row_queue_fill(self->outer, rows_to_read(self)))
		return NULL;

	self->wants_hash = self->phase == PHASE_LOOP && should_change(self);
	if (!self->wants_hash)
	{
		row = row_queue_take(self->outer, 1);
		loop_meter_begin_row(&self->meter);
	}
	return row;
}

static Batch *
feed_hash(void *owner, int max_rows)
{
	AdaptiveJoin *self = owner;

	self->hash_took_rows = true;
	return row_queue_next(self->outer, max_rows);
}

static RowQueue *
create_child(AdaptiveJoin *self, AdaptiveChild child, Batch *(*next)(void *owner, int max_rows))
{
	CustomScanState *state = &self->base.css;
	EState *estate = state->ss.ps.state;
	List *plans = castNode(CustomScan, state->ss.ps.plan)->custom_plans;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	RowFeed feed = {.next = next, .owner = self};
	RowQueue *rows;

	offer_row_feed(estate, self->plan.feed_param, &feed);
	rows = row_queue_create(batch_input_create(state, list_nth(plans, child), self->eflags));
	offer_row_feed(estate, self->plan.feed_param, NULL);
	MemoryContextSwitchTo(caller);
	return rows;
}

static void
change_to_hash(AdaptiveJoin *self)
{
	if (pg_atomic_exchange_u32(&self->changes->in_this_scan, true) == false)
		pg_atomic_fetch_add_u64(&self->changes->count, 1);
	pg_atomic_fetch_add_u64(&self->changes->looped_rows, (int64) self->meter.nrows);

	if (self->hash == NULL)
		self->hash = create_child(self, CHILD_HASH, feed_hash);
	self->phase = PHASE_HASH;
}

static void
end_phase(AdaptiveJoin *self)
{
	/* A participant whose own rows are done can still help the others to hash. */
	if (self->phase == PHASE_LOOP &&
		(self->wants_hash || pg_atomic_read_u32(&self->changes->in_this_scan)))
		change_to_hash(self);
	else if (self->phase == PHASE_HASH && is_parallel(self) && !self->hash_took_rows)
	{
		row_queue_rescan(self->loop, NULL);
		self->phase = PHASE_LAST_LOOP;
	}
	else
		self->phase = PHASE_DONE;
}

static Batch *
next_batch(BatchNode *node, int max_rows)
{
	AdaptiveJoin *self = (AdaptiveJoin *) node;

	check_stack_depth();
	for (; self->phase != PHASE_DONE; end_phase(self))
	{
		Batch *batch;

		if (self->phase == PHASE_HASH)
			batch = row_queue_next(self->hash, max_rows);
		else
		{
			work_meter_start(&self->meter.work);
			batch = row_queue_next(self->loop, self->plan.may_stop_early ? 1 : max_rows);
			work_meter_stop(&self->meter.work);
		}
		if (batch)
			return batch;
	}
	return NULL;
}

static void
init_changes(Changes *changes, uint64 count, uint64 looped_rows)
{
	pg_atomic_init_u32(&changes->in_this_scan, false);
	pg_atomic_init_u64(&changes->count, count);
	pg_atomic_init_u64(&changes->looped_rows, looped_rows);
	pg_atomic_init_u64(&changes->dear_rows, 0);
}

static void
begin(CustomScanState *state, EState *estate, int eflags)
{
	AdaptiveJoin *self = (AdaptiveJoin *) state;
	CustomScan *scan = castNode(CustomScan, state->ss.ps.plan);

	batch_node_init(&self->base, next_batch);
	self->plan = load_plan(AdaptivePlan, scan);
	self->eflags = eflags;
	self->changes = &self->own_changes;
	init_changes(self->changes, 0, 0);

	self->outer = create_child(self, CHILD_OUTER, NULL);
	self->loop = create_child(self, CHILD_LOOP, feed_loop);
	work_meter_init(&self->meter.work, innerPlanState(self->loop->input->child));

	/* Most scans never hash.  But EXPLAIN and a Gather must see every node from the start. */
	if (scan->scan.plan.parallel_aware || estate->es_instrument ||
		(eflags & EXEC_FLAG_EXPLAIN_ONLY))
		self->hash = create_child(self, CHILD_HASH, feed_hash);
}

static void
rescan_hash(AdaptiveJoin *self, Bitmapset *changed_params)
{
	CustomScanState *join = castNode(CustomScanState, self->hash->input->child);
	PlanState *outer_rows = list_nth(join->custom_ps, self->plan.outer_side);

	/* The loop may leave other rows this time, so the join must not keep the last ones. */
	outer_rows->chgParam = bms_add_member(outer_rows->chgParam, self->plan.feed_param);
	row_queue_rescan(self->hash, changed_params);
}

static void
rescan(CustomScanState *state)
{
	AdaptiveJoin *self = (AdaptiveJoin *) state;

	batch_node_forget_batch(&self->base);
	row_queue_rescan(self->outer, state->ss.ps.chgParam);
	row_queue_rescan(self->loop, state->ss.ps.chgParam);
	if (self->hash)
		rescan_hash(self, state->ss.ps.chgParam);

	self->phase = PHASE_LOOP;
	self->wants_hash = self->hash_took_rows = false;
	self->dear_rows = 0;
	loop_meter_reset(&self->meter);
	pg_atomic_write_u32(&self->own_changes.in_this_scan, false);
}

static void
end(CustomScanState *state)
{
	AdaptiveJoin *self = (AdaptiveJoin *) state;

	if (self->hash)
		batch_input_end(self->hash->input);
	batch_input_end(self->loop->input);
	batch_input_end(self->outer->input);
}

static Size
estimate_dsm(CustomScanState *state, ParallelContext *context)
{
	return sizeof(Changes);
}

static void
move_changes(AdaptiveJoin *self, Changes *to)
{
	init_changes(to, pg_atomic_read_u64(&self->changes->count),
				 pg_atomic_read_u64(&self->changes->looped_rows));
	self->changes = to;
}

static void
initialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	Changes *changes = space;

	move_changes((AdaptiveJoin *) state, changes);
	changes->nworkers = Max(context->nworkers, 1);
}

static void
reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	Changes *changes = space;

	pg_atomic_write_u32(&changes->in_this_scan, false);
	pg_atomic_write_u64(&changes->dear_rows, 0);
}

static void
initialize_worker(CustomScanState *state, shm_toc *toc, void *space)
{
	((AdaptiveJoin *) state)->changes = space;
}

/* The Gather is about to release the shared memory. */
static void
shut_down(CustomScanState *state)
{
	AdaptiveJoin *self = (AdaptiveJoin *) state;

	if (is_parallel(self))
		move_changes(self, &self->own_changes);
}

static void
explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	Changes *changes = ((AdaptiveJoin *) state)->changes;
	uint64 count = pg_atomic_read_u64(&changes->count);

	if (!es->analyze || state->ss.ps.instrument->nloops == 0)
		return;

	ExplainPropertyText("Method", count > 0 ? "Nested Loop, then Hash" : "Nested Loop", es);
	if (count > 1 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Changes of Method", NULL, count, es);
	if (count > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Outer Rows Before Change", NULL,
								pg_atomic_read_u64(&changes->looped_rows) / Max(count, 1), es);
}

static const CustomExecMethods exec_methods = {.CustomName = "AdaptiveJoin",
											   .BeginCustomScan = begin,
											   .ExecCustomScan = batch_node_next_row,
											   .EndCustomScan = end,
											   .ReScanCustomScan = rescan,
											   .EstimateDSMCustomScan = estimate_dsm,
											   .InitializeDSMCustomScan = initialize_dsm,
											   .ReInitializeDSMCustomScan = reinitialize_dsm,
											   .InitializeWorkerCustomScan = initialize_worker,
											   .ShutdownCustomScan = shut_down,
											   .ExplainCustomScan = explain};

uint64
adaptive_join_changes(const PlanState *node)
{
	if (!IsA(node, CustomScanState) || ((const CustomScanState *) node)->methods != &exec_methods)
		return 0;
	return pg_atomic_read_u64(&((const AdaptiveJoin *) node)->changes->count);
}

static Node *
create_state(CustomScan *scan)
{
	CustomScanState *state = (CustomScanState *) newNode(sizeof(AdaptiveJoin), T_CustomScanState);

	state->methods = &exec_methods;
	return (Node *) state;
}

const CustomScanMethods adaptive_join_scan_methods = {"AdaptiveJoin", create_state};
