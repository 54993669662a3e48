/*
 * proxy.c
 *	  What the nodes share that stand in for a finished plan, and may answer for it from an index.
 *
 * The participants of a Gather add up what they spend without the index.  The first to find it due
 * builds it.  Each of the others, at its next call, waits for that and then reads the same index.
 *
 * Why that cannot deadlock.  Nobody waits for the index until it has a builder, so a participant
 * that is late, idle or blocked on its tuple queue holds nobody up.  The builder stays within one
 * call of obtain_index(), and emits no row.  It runs a plan that has no Gather and no parallel
 * scan, so it can wait only for the index of a node within that plan, and by induction that gets
 * built.  Those who wait for it may be awaited at the barrier of a node above, but the builder
 * never goes to such a barrier before it has let them go.  See also runtime/team.c.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "expr/expr.h"
#include "scan/batch_node.h"
#include "subquery/proxy.h"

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

/* The side of a match that reads parameters. */
typedef struct KeyPart
{
	ExprState *value;
	int length; /* of its type */
	KeyColumn key;
} KeyPart;

CustomScan *
make_proxy(PlannerGlobal *glob, const CustomScanMethods *methods, Plan *child)
{
	CustomScan *proxy = makeNode(CustomScan);
	Plan *plan = &proxy->scan.plan;

	*plan = *child;
	plan->type = T_CustomScan;
	plan->plan_node_id = glob->lastPlanNodeId++;
	plan->parallel_aware = plan->async_capable = false;
	plan->targetlist = refer_to_columns(child->targetlist, INDEX_VAR);
	plan->qual = plan->initPlan = NIL;
	plan->extParam = bms_copy(child->extParam);
	plan->allParam = bms_copy(child->extParam);
	outerPlan(plan) = child;
	innerPlan(plan) = NULL;
	proxy->custom_scan_tlist = refer_to_columns(child->targetlist, OUTER_VAR);
	proxy->methods = methods;
	return proxy;
}

Node *
proxy_create_state(Size size, const CustomExecMethods *methods)
{
	CustomScanState *state = (CustomScanState *) newNode(size, T_CustomScanState);

	state->methods = methods;
	return (Node *) state;
}

void
proxy_begin(Proxy *node, List *matches)
{
	PlanState *state = &node->css.ss.ps;

	if (state->plan->parallel_aware)
		allowance_enroll(state->state);
	state->resultopsset = true;
	state->resultopsfixed = false;

	node->index_memory = get_hash_memory_limit();
	node->row_keys = palloc(list_length(matches) * sizeof(KeyColumn));
	foreach_node(OpExpr, match, matches)
	{
		KeySide side = contain_var_clause(linitial(match->args)) ? KEY_LEFT : KEY_RIGHT;
		Expr *sought = list_nth(match->args, 1 - side);
		KeyPart *part = palloc_copy(
			(KeyPart){ExecInitExpr(sought, NULL), get_typlen(exprType((Node *) sought))});

		key_column_init(&node->row_keys[foreach_current_index(match)], match->opno,
						match->inputcollid, side);
		key_column_init(&part->key, match->opno, match->inputcollid, 1 - side);
		node->row_values = lappend(node->row_values, list_nth(match->args, side));
		node->sought_key = lappend(node->sought_key, part);
	}
}

/* The caller lists it as the outer or the inner plan, so that core passes parameters on to it. */
PlanState *
proxy_open_input(Proxy *node, Plan *plan, List *keys, int eflags)
{
	PlanState *state = &node->css.ss.ps;
	TupleDesc row_type;

	node->input = batch_input_create(&node->css, plan, eflags);
	node->css.custom_ps = NIL;
	row_type = ExecGetResultType(node->input->child);
	node->key_exprs =
		batch_exprs_compile(evaluator_create(state, row_type, 1, node->input->values), keys);
	node->slot =
		ExecStoreAllNullTuple(ExecInitExtraTupleSlot(state->state, row_type, &TTSOpsVirtual));
	return node->input->child;
}

TupleTableSlot *
proxy_slot_for(PlanState *plan)
{
	return ExecInitExtraTupleSlot(plan->state, ExecGetResultType(plan), &TTSOpsMinimalTuple);
}

TupleTableSlot *
proxy_first_row(PlanState *child)
{
	/* With changed parameters, ExecProcNode() does the rescan. */
	if (child->chgParam == NULL)
		ExecReScan(child);
	return ExecProcNode(child);
}

/* With no row to compare it with, core might not evaluate the key, which could fail. */
bool
seek_key(Proxy *node)
{
	ExprContext *context = node->css.ss.ps.ps_ExprContext;
	uint32 hash = 0;

	if (node->summary.count == 0)
		return false;
	ResetExprContext(context);
	foreach_ptr(KeyPart, part, node->sought_key)
	{
		bool isnull;
		Datum value = ExecEvalExprSwitchContext(part->value, context, &isnull);

		if (isnull)
			return false;
		if (part->key.kind == KEY_WORD)
			value = sign_extend(value, part->length);
		hash = key_hash_value(&part->key, value, hash);
	}
	key_index_seek(node->index, hash);
	return true;
}

static IndexSummary
build_index(Proxy *node)
{
	IndexEntries *entries = MemoryContextAllocZero(node->index_context, sizeof(IndexEntries));
	const Batch *batch;
	Selection all;

	batch_input_rescan(node->input, NULL);
	while ((batch = batch_input_next(node->input)) != NULL)
	{
		select_all(&all, batch->nrows);
		select_all(&entries->rows, batch->nrows);
		memset(entries->hashes, 0, sizeof(entries->hashes));
		foreach_ptr(BatchExpr, expr, node->key_exprs)
		{
			Column key = batch_expr_eval(expr, batch, &all);

			keys_hash_more(&node->row_keys[foreach_current_index(expr)], 1, &key, &all,
						   entries->hashes);
			select_not_null(&entries->rows, &entries->rows, key);
		}
		node->arrange(node, batch, entries);
		if (entries->rows.count > 0)
			key_index_add(node->index, batch, entries);
	}
	return key_index_seal(node->index);
}

void
spend_without_index(Proxy *node, Cost cost)
{
	if (node->shared)
		node->spent =
			(Cost) pg_atomic_add_fetch_u64(&node->shared->spent, (int64) (cost * COST_STEPS)) /
			COST_STEPS;
	else
		node->spent += cost;
}

static Team *
create_team(Proxy *node)
{
	Meter *meter = palloc_copy(
		(Meter){.own = palloc0(sizeof(ParticipantCounters)), .context = node->index_context});

	if (node->shared == NULL)
		return team_create_solo(memory_budget(), meter);
	return team_create(&node->shared->team, node->area, ParallelWorkerNumber + 1, meter);
}

bool
obtain_index(Proxy *node, bool is_due)
{
	SharedIndex *shared = node->shared;
	MemoryContext caller;
	Team *team;

	if (!is_due && (shared == NULL || pg_atomic_read_u32(&shared->has_builder) == 0))
		return false;

	if (node->input == NULL)
		node->open_input(node);
	node->index_context = AllocSetContextCreate(node->css.ss.ps.state->es_query_cxt,
												"skewsalt index", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(node->index_context);
	team = create_team(node);
	node->index =
		key_index_create(team, node->index_memory, node->input->types, node->kept_columns);
	node->nindexes++;
	MemoryContextSwitchTo(caller);

	team_enter(team);
	if (team->phase == BUILD_PHASE && team_elect(team))
	{
		if (shared)
			pg_atomic_write_u32(&shared->has_builder, 1);
		node->summary = build_index(node);
		if (shared)
			shared->summary = node->summary;
	}
	if (team->phase == BUILD_PHASE)
		team_finish_phase(team);
	team_leave(team);

	if (shared)
	{
		node->summary = shared->summary;
		key_index_open(node->index, node->summary);
	}
	return true;
}

void
forget_index(Proxy *node)
{
	if (node->index)
	{
		key_index_close(node->index);
		MemoryContextDelete(node->index_context);
	}
	node->index = NULL;
	node->spent = 0;
}

static void
end_proxy(CustomScanState *state)
{
	Proxy *node = (Proxy *) state;

	forget_index(node);
	if (node->input == NULL || node->input->child != outerPlanState(node))
		ExecEndNode(outerPlanState(node));
	if (node->input)
		batch_input_end(node->input);
}

static Size
estimate_dsm(CustomScanState *state, ParallelContext *context)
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
static void
initialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	Proxy *node = (Proxy *) state;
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
static void
reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
{
	Proxy *node = (Proxy *) state;
	SharedIndex *shared = space;

	if (context->seg == NULL)
		return;
	if (shared == node->shared)
		forget_index(node);
	team_shared_reset(&shared->team);
	start_sharing(shared);
	shared_area_reset(shared_area_contribute(context, 0));
}

static void
initialize_worker(CustomScanState *state, shm_toc *toc, void *space)
{
	Proxy *node = (Proxy *) state;

	if (node->shared)
		return;
	node->shared = space;
	node->area = team_shared_attach(&node->shared->team, toc);
}

/* The shared memory is about to go. */
static void
shut_down(CustomScanState *state)
{
	Proxy *node = (Proxy *) state;

	if (node->shared)
		forget_index(node);
	node->shared = NULL;
}

Node *
create_indexing_state(const CustomScan *scan, Size size, CustomExecMethods methods)
{
	methods.CustomName = scan->methods->CustomName;
	methods.EndCustomScan = end_proxy;
	methods.EstimateDSMCustomScan = estimate_dsm;
	methods.InitializeDSMCustomScan = initialize_dsm;
	methods.ReInitializeDSMCustomScan = reinitialize_dsm;
	methods.InitializeWorkerCustomScan = initialize_worker;
	methods.ShutdownCustomScan = shut_down;
	return proxy_create_state(size, palloc_copy(methods));
}

void
proxy_explain_list(Proxy *node, const char *label, List *exprs, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, node->css.ss.ps.plan, ancestors);
	List *texts = NIL;

	foreach_ptr(Node, expr, exprs)
		texts =
			lappend(texts, deparse_expression(expr, context, explain_qualifies_names(es), false));
	if (texts != NIL)
		ExplainPropertyList(label, texts, es);
}

void
explain_index_size(const Proxy *node, ExplainState *es)
{
	if (node->summary.file_size > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Disk Usage", "kB", (node->summary.file_size + 1023) / 1024, es);
}

void
explain_lookups(CustomScanState *state, List *ancestors, ExplainState *es)
{
	const Proxy *node = (Proxy *) state;

	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Scans", NULL, node->scans, es);
	ExplainPropertyUInteger("Lookups", NULL, node->lookups, es);
	explain_index_size(node, es);
}

uint64
count_indexes(const PlanState *state)
{
	return ((const Proxy *) state)->nindexes;
}
