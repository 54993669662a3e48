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
#include "utils/memutils.h"
#include "utils/ruleutils.h"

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

/* One side of a match. */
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

static KeyPart *
compile_key_part(const OpExpr *match, KeySide side)
{
	KeyPart *part = palloc(sizeof(KeyPart));

	part->value = ExecInitExpr(list_nth(match->args, side), NULL);
	part->length = get_typlen(exprType(list_nth(match->args, side)));
	key_column_init(&part->key, match->opno, match->inputcollid, side);
	return part;
}

void
proxy_begin(Proxy *node, int eflags, List *matches, void (*fill)(Proxy *node))
{
	PlanState *state = &node->css.ss.ps;

	outerPlanState(state) = ExecInitNode(outerPlan(state->plan), state->state, eflags);
	if (state->plan->parallel_aware)
		allowance_enroll(state->state);
	state->resultopsset = true;
	state->resultopsfixed = false;

	node->fill = fill;
	node->index_memory = get_hash_memory_limit();
	foreach_node(OpExpr, match, matches)
	{
		KeySide side = contain_var_clause(linitial(match->args)) ? KEY_LEFT : KEY_RIGHT;

		node->row_values = lappend(node->row_values, list_nth(match->args, side));
		node->row_key = lappend(node->row_key, compile_key_part(match, side));
		node->sought_key = lappend(node->sought_key, compile_key_part(match, 1 - side));
	}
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

/* As batch/keys.c does for a batch. */
static bool
hash_key(List *key, ExprContext *context, uint32 *hash)
{
	ResetExprContext(context);
	*hash = 0;
	foreach_ptr(KeyPart, part, key)
	{
		bool isnull;
		Datum value = ExecEvalExprSwitchContext(part->value, context, &isnull);

		if (isnull)
			return false;
		if (part->key.kind == KEY_WORD)
			value = sign_extend(value, part->length);
		*hash = key_hash_value(&part->key, value, *hash);
	}
	return true;
}

bool
hash_row(Proxy *node, TupleTableSlot *row, uint32 *hash)
{
	CHECK_FOR_INTERRUPTS();
	node->css.ss.ps.ps_ExprContext->ecxt_scantuple = row;
	return hash_key(node->row_key, node->css.ss.ps.ps_ExprContext, hash);
}

/* With no row to compare it with, core might not evaluate the key, which could fail. */
bool
seek_key(Proxy *node)
{
	uint32 hash;

	if (node->summary.count == 0 ||
		!hash_key(node->sought_key, node->css.ss.ps.ps_ExprContext, &hash))
		return false;
	key_index_seek(node->index, hash);
	return true;
}

MinimalTuple
row_of_slot(Proxy *node, TupleTableSlot *slot)
{
	MemoryContext caller =
		MemoryContextSwitchTo(node->css.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	MinimalTuple row = ExecFetchSlotMinimalTuple(slot, &(bool){false});

	MemoryContextSwitchTo(caller);
	return row;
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

	node->index_context = AllocSetContextCreate(node->css.ss.ps.state->es_query_cxt,
												"skewsalt index", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(node->index_context);
	team = create_team(node);
	node->index = key_index_create(team, node->index_memory, node->slot != NULL);
	node->nindexes++;
	MemoryContextSwitchTo(caller);

	team_enter(team);
	if (team->phase == BUILD_PHASE && team_elect(team))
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

void
proxy_end(CustomScanState *state)
{
	forget_index((Proxy *) state);
	ExecEndNode(outerPlanState(state));
	ExecEndNode(innerPlanState(state));
}

Size
proxy_estimate_dsm(CustomScanState *state, ParallelContext *context)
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
proxy_initialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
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
void
proxy_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *space)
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

void
proxy_initialize_worker(CustomScanState *state, shm_toc *toc, void *space)
{
	Proxy *node = (Proxy *) state;

	if (node->shared)
		return;
	node->shared = space;
	node->area = team_shared_attach(&node->shared->team, toc);
}

/* The shared memory is about to go. */
void
proxy_shutdown(CustomScanState *state)
{
	Proxy *node = (Proxy *) state;

	if (node->shared)
		forget_index(node);
	node->shared = NULL;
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
