/*
 * salted_node.c
 *	  What every salted node does in the same way: shared memory, rescans and clean-up.
 *
 * A node learns only at its first row whether it has shared memory: cursors, and a server with no
 * free segment, run a parallel plan without, and a Gather that gets no workers needs none.  So
 * everything that depends on it is made then.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "runtime/salted_node.h"
#include "scan/starting_user.h"

/* Kept rows take up to this part of the budget. */
#define KEPT_ROWS_SHARE 8

/* A Gather launches its workers before it asks for a row. */
static bool
has_company(const SaltedNode *node)
{
	return node->shared != NULL && (node->gather == NULL || node->gather->nworkers_launched > 0);
}

static void
start_scan(SaltedNode *node)
{
	Meter *meter = palloc0(sizeof(Meter));
	int member = node->shared && IsParallelWorker() ? ParallelWorkerNumber + 1 : 0;

	if (node->counters == NULL)
	{
		node->counters = MemoryContextAlloc(GetMemoryChunkContext(node), counters_size(1));
		counters_init(node->counters, 1, memory_budget().total);
	}
	meter->node = node->counters;
	meter->own = &node->counters->participants[member];
	meter->own->took_part = true;
	meter->context = node->context;

	node->team = has_company(node) ? team_create(node->shared, node->area, member, meter) :
									 team_create_solo(memory_budget(), meter);
	node->store = store_create(node->team);
	node->methods->start(node);
}

static void
drop_team(SaltedNode *node)
{
	if (node->methods->stop)
		node->methods->stop(node);
	store_close(node->store);
	node->team = NULL;
	MemoryContextReset(node->scan_context);
}

static void
stop_scan(SaltedNode *node)
{
	if (node->team != NULL)
		drop_team(node);
	batch_node_forget_batch(&node->base);
	node->finished = false;
}

void
salted_node_start_over(SaltedNode *node)
{
	meter_note_memory(node->team->meter);
	drop_team(node);
	start_scan(node);
}

static Batch *
compute_batch(SaltedNode *node, int max_rows)
{
	MemoryContext caller;
	instr_time started;
	instr_time elapsed;
	Batch *batch;

	if (node->finished)
		return NULL;

	check_stack_depth();
	INSTR_TIME_SET_CURRENT(started);
	caller = MemoryContextSwitchTo(node->scan_context);
	if (node->team == NULL)
	{
		(void) settings_changed(&node->settings);
		start_scan(node);
	}
	batch = node->methods->next_batch(node, max_rows);
	MemoryContextSwitchTo(caller);

	/* Our parent may block on a tuple queue, so nobody may be waiting for us. */
	Assert(!node->team->entered);

	INSTR_TIME_SET_CURRENT(elapsed);
	INSTR_TIME_SUBTRACT(elapsed, started);
	node->team->meter->own->busy_ms += INSTR_TIME_GET_MILLISEC(elapsed);

	if (batch == NULL)
	{
		meter_note_memory(node->team->meter);
		if (!node->expects_rewind)
			stop_scan(node);
		node->finished = true;
	}
	return batch;
}

static Batch *
next_batch(BatchNode *base, int max_rows)
{
	SaltedNode *node = (SaltedNode *) base;
	Batch *batch;

	salted_node_prepare(node);
	if (node->expects_replay && node->kept == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->context);

		node->kept = kept_rows_create(base, memory_budget().total / KEPT_ROWS_SHARE);
		MemoryContextSwitchTo(caller);
	}
	if (node->kept == NULL)
		return compute_batch(node, max_rows);

	/* A scan that was left unfinished goes on from where its replay ends. */
	if ((batch = kept_rows_replay(node->kept, max_rows)) == NULL &&
		(batch = compute_batch(node, max_rows)) != NULL)
		kept_rows_add(node->kept, batch);
	return batch;
}

static bool
can_keep_result(const SaltedNode *node)
{
	return node->keeps_result && !node->base.css.ss.ps.plan->parallel_aware;
}

static void
forget_result(SaltedNode *node)
{
	if (node->kept)
		kept_rows_destroy(node->kept);
	node->kept = NULL;
}

/* The qual and the target list are applied afterwards, so their parameters do not count. */
static bool
result_may_change(const SaltedNode *node)
{
	const Bitmapset *changed = node->base.css.ss.ps.chgParam;

	if (changed == NULL)
		return false;
	foreach_ptr(const BatchInput, input, node->inputs)
	{
		if (bms_overlap(changed, input->child->plan->allParam))
			return true;
	}
	return node->has_subplans || bms_overlap(changed, node->own_params);
}

void
salted_node_prepare(SaltedNode *node)
{
	CustomScanState *state = &node->base.css;
	ResourceOwner owner = CurrentResourceOwner;
	MemoryContext caller;
	Oid reader;

	if (node->is_prepared)
		return;
	check_stack_depth();

	/* Even in a subtransaction, the row types that slots pin must last as the plan does. */
	CurrentResourceOwner = node->owner;
	reader = switch_user(node->user);
	node->inputs = NIL;
	node->context =
		AllocSetContextCreate(GetMemoryChunkContext(node), "skewsalt node", ALLOCSET_DEFAULT_SIZES);
	node->scan_context =
		AllocSetContextCreate(node->context, "skewsalt scan", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(node->context);

	foreach_ptr(PlanState, child, state->custom_ps)
		node->inputs = lappend(node->inputs, batch_input_over(state, child));
	node->methods->begin(node, node->eflags);

	if (can_keep_result(node))
	{
		List *exprs = castNode(CustomScan, state->ss.ps.plan)->custom_exprs;

		node->own_params = pull_paramids((Expr *) exprs);
		node->has_subplans = contain_subplans((Node *) exprs);
		node->expects_replay = (node->eflags & EXEC_FLAG_REWIND) != 0;
	}
	MemoryContextSwitchTo(caller);
	switch_user(reader);
	CurrentResourceOwner = owner;
	node->is_prepared = true;
}

void
salted_node_begin(CustomScanState *state, EState *estate, int eflags)
{
	SaltedNode *node = (SaltedNode *) state;
	const CustomScan *scan = castNode(CustomScan, state->ss.ps.plan);

	node->eflags = eflags;
	node->owner = CurrentResourceOwner;
	node->user = GetUserId();
	if (scan->scan.plan.parallel_aware)
		allowance_enroll(estate);
	batch_node_init(&node->base, next_batch);
	foreach_ptr(Plan, child, scan->custom_plans)
		init_child(state, child, eflags);

	/* Core must know a node's subplans from the start, and a write's recheck needs its join. */
	if (!node->methods->begins_late || (eflags & EXEC_FLAG_EXPLAIN_ONLY) ||
		estate->es_plannedstmt->commandType != CMD_SELECT ||
		estate->es_plannedstmt->hasModifyingCTE || contain_subplans((Node *) scan->custom_exprs))
		salted_node_prepare(node);
}

static void
salted_node_end(CustomScanState *state)
{
	SaltedNode *node = (SaltedNode *) state;

	stop_scan(node);
	forget_result(node);
	if (node->methods->end)
		node->methods->end(node);
	foreach_ptr(BatchInput, input, node->is_prepared ? node->inputs : NIL)
		batch_input_end(input);
	foreach_ptr(PlanState, child, node->is_prepared ? NIL : state->custom_ps)
		ExecEndNode(child);
}

static bool
rewind_scan(SaltedNode *node)
{
	MemoryContext caller = MemoryContextSwitchTo(node->scan_context);
	bool rewound = node->methods->rewind(node);

	MemoryContextSwitchTo(caller);
	if (!rewound)
		return false;
	batch_node_forget_batch(&node->base);
	node->finished = false;
	batch_input_rescan(linitial(node->inputs), node->base.css.ss.ps.chgParam);
	return true;
}

/*
 * Rows are kept from the first scan if the parent said that it would rewind us, and otherwise from
 * the first that repeats the one before it.
 *
 * Shared state is reset by salted_node_reinitialize_dsm(), which an idle leader calls too.
 */
void
salted_node_rescan(CustomScanState *state)
{
	SaltedNode *node = (SaltedNode *) state;
	bool is_stale = settings_changed(&node->settings);
	bool repeats = !is_stale && can_keep_result(node) && !result_may_change(node);

	salted_node_prepare(node);
	if (repeats && node->kept)
	{
		batch_node_forget_batch(&node->base);
		kept_rows_rewind(node->kept);
		return;
	}

	node->expects_rewind = node->methods->rewind && !state->ss.ps.plan->parallel_aware;
	if (node->expects_rewind && node->team != NULL && !is_stale && rewind_scan(node))
		return;

	/* A parent may rescan us before it has asked for any row. */
	if (node->team != NULL || node->finished)
		node->expects_replay = repeats;
	forget_result(node);
	stop_scan(node);
	foreach_ptr(BatchInput, input, node->inputs)
		batch_input_rescan(input, state->ss.ps.chgParam);
}

static NodeCounters *
counters_after(TeamShared *shared)
{
	return (NodeCounters *) ((char *) shared + MAXALIGN(sizeof(TeamShared)));
}

static Size
salted_node_estimate_dsm(CustomScanState *state, ParallelContext *context)
{
	shared_area_estimate(context);
	return MAXALIGN(sizeof(TeamShared)) + counters_size(context->nworkers + 1);
}

static void
use_shared_memory(SaltedNode *node, TeamShared *shared, SharedArea *area)
{
	node->shared = shared;
	node->area = area;
	node->counters = counters_after(shared);
}

static void
salted_node_initialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	SaltedNode *node = (SaltedNode *) state;

	stop_scan(node);
	if (context->seg == NULL)
		return;

	team_shared_init(space, context->nworkers + 1, context->seg);
	use_shared_memory(node, space,
					  shared_area_contribute(context, allowance_of_one_node(state->ss.ps.state)));
	counters_init(node->counters, context->nworkers + 1, node->shared->budget.total);
	node->segment = context->seg;
	node->gather = context;
}

static void
salted_node_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	SaltedNode *node = (SaltedNode *) state;

	stop_scan(node);
	if (node->shared == NULL)
		return;

	/* The area is that of all the Gather's nodes, but they are all reset together. */
	team_shared_reset(node->shared);
	shared_area_reset(node->area);
}

static void
salted_node_initialize_worker(CustomScanState *state, shm_toc *toc, void *space)
{
	use_shared_memory((SaltedNode *) state, space, team_shared_attach(space, toc));
}

static void
keep_counters(dsm_segment *segment, Datum argument)
{
	SaltedNode *node = (SaltedNode *) DatumGetPointer(argument);
	Size size = counters_size(node->counters->nparticipants);

	node->counters =
		memcpy(MemoryContextAlloc(GetMemoryChunkContext(node), size), node->counters, size);
	node->shared = NULL;
	node->area = NULL;
	node->gather = NULL;
}

/*
 * Runs after every ExecutorRun(), so it frees nothing.  Under a LIMIT the workers are still
 * running, so their counters are copied later, when the Gather lets go of the shared memory.
 */
static void
salted_node_shutdown(CustomScanState *state)
{
	SaltedNode *node = (SaltedNode *) state;

	if (node->team && has_company(node) && node->methods->pause)
		node->methods->pause(node);
	if (node->segment)
		on_dsm_detach(node->segment, keep_counters, PointerGetDatum(node));
	node->segment = NULL;
}

Node *
salted_node_create(const CustomScan *scan, Size size, const ScanMethods *methods)
{
	SaltedNode *node = (SaltedNode *) newNode(size, T_CustomScanState);

	node->methods = methods;
	node->base.css.methods = &node->exec_methods;
	node->exec_methods =
		(CustomExecMethods){.CustomName = scan->methods->CustomName,
							.BeginCustomScan = salted_node_begin,
							.ExecCustomScan = batch_node_next_row,
							.EndCustomScan = salted_node_end,
							.ReScanCustomScan = salted_node_rescan,
							.EstimateDSMCustomScan = salted_node_estimate_dsm,
							.InitializeDSMCustomScan = salted_node_initialize_dsm,
							.ReInitializeDSMCustomScan = salted_node_reinitialize_dsm,
							.InitializeWorkerCustomScan = salted_node_initialize_worker,
							.ShutdownCustomScan = salted_node_shutdown,
							.ExplainCustomScan = methods->explain};
	return (Node *) node;
}

char *
salted_node_deparse(SaltedNode *node, Node *expr, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, node->base.css.ss.ps.plan, ancestors);

	return deparse_expression(expr, context, explain_qualifies_names(es), false);
}

void
salted_node_explain_list(SaltedNode *node, const char *label, List *exprs, List *ancestors,
						 ExplainState *es)
{
	List *texts = NIL;

	foreach_ptr(Node, expr, exprs)
		texts = lappend(texts, salted_node_deparse(node, expr, ancestors, es));
	if (texts != NIL)
		ExplainPropertyList(label, texts, es);
}

void
salted_node_explain_condition(SaltedNode *node, const char *label, List *conditions,
							  List *ancestors, ExplainState *es)
{
	if (conditions != NIL)
		ExplainPropertyText(
			label,
			salted_node_deparse(node, (Node *) make_ands_explicit(conditions), ancestors, es), es);
}
