/*
 * salted_join.c
 *	  The SaltedJoin node.
 *
 * Each participant takes a pass over the inputs through these stages, in advance() below:
 *
 *	BUILD		All store the build side in partitions, with each hot key in one of its own, and
 *				meet at a barrier.  (build_stage.c)
 *	PROBE		Each loads the resident build rows into a private table: all of them if they are
 *				few, else the matches of hot probe keys.  It joins the probe rows whose matches are
 *				resident, and stores the others.  (residents.c, probe_stage.c)
 *				The last to finish cuts the stored rows into tiles, while the others wait.
 *				(tiles.c, handover.c)
 *	TILES		Each claims a tile, loads its build slice and probes that with its probe slice.  A
 *				partition far too large for memory gets a private pass, through the same stages.
 *				(tile_stage.c)
 *
 * In both PROBE and TILES, a step hands one batch of probe rows to the matcher, which makes the
 * node's output from it.  docs/internals/joins.md follows an example through the stages.
 *
 * The scans of the probe side are handed the build side's keys, and may look them up in an index
 * (join_filters.c).  A join that stands in for a nested loop may take its build side in portions,
 * and goes through all the stages for each (portions.c).
 *
 * Without workers, a rescan starts again at PROBE, unless the build side may have changed.
 *
 * Why it cannot deadlock.  Nothing is emitted before the barrier (see team.c).  After it nobody has
 * to wait: the handover's wait may be given up (see handover.c), and a tile is claimed from a
 * counter and needs nothing from another.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"

#include "join/join_filters.h"
#include "join/recheck.h"
#include "runtime/salted_node.h"
#include "scan/keyed_scan.h"
#include "stats/planned_skew.h"

typedef struct SaltedJoin
{
	SaltedNode node;
	JoinPlan plan;
	KeySkew skew[NSIDES];
	Joiner joiner;
	Search *search;
	JoinOutput *output;
	Retries *retries;
	Bitmapset *build_params; /* that the keys and the bounds read */
	bool keys_run_subplans;	 /* which may read any parameter */

	/* These last for one scan. */
	JoinPass *first_pass;
	JoinPass *pass; /* the innermost */
} SaltedJoin;

static HotSetOptions
hot_set_options(SaltedJoin *self, Side side)
{
	const JoinInput *input = self->joiner.inputs[side];
	bool reports = self->node.base.css.ss.ps.instrument != NULL && !self->plan.is_keyless;

	return (HotSetOptions){.planned = self->skew[side].hot_keys,
						   .expected_rows = child_plan(&self->joiner, side)->plan_rows,
						   .report = reports ? &self->node.counters->observed[side] : NULL,
						   .types = reports && self->skew[side].visible ? input->key_types : NULL};
}

static bool
has_null_key_column(const JoinInput *input, TupleTableSlot *slot)
{
	for (int i = 0; i < input->nkeys; i++)
	{
		if (input->key_positions[i] < input->ncolumns &&
			slot_attisnull(slot, input->key_positions[i] + 1))
			return true;
	}
	return false;
}

/* One that may give output.  The scan is run as core would run it, since it has no keys yet. */
static bool
has_probe_row(SaltedJoin *self)
{
	const JoinInput *probe = self->joiner.inputs[PROBE];
	bool is_preserved = join_rules(self->plan.type).sides[PROBE].preserved;
	BatchInput *input = probe->child;
	MemoryContext caller = MemoryContextSwitchTo(input->child->state->es_query_cxt);
	TupleTableSlot *slot;
	bool found;

	if (input->child->chgParam != NULL)
		ExecReScan(input->child);
	do
		slot = input->child->ExecProcNodeReal(input->child);
	while (!TupIsNull(slot) && !is_preserved && has_null_key_column(probe, slot));
	found = !TupIsNull(slot);
	batch_input_rescan(input, NULL);
	MemoryContextSwitchTo(caller);
	return found;
}

static void
start(SaltedNode *node)
{
	SaltedJoin *self = (SaltedJoin *) node;
	HotSetOptions hot[NSIDES] = {hot_set_options(self, PROBE), hot_set_options(self, BUILD)};
	Joiner *joiner = &self->joiner;

	joiner->table =
		join_table_create(joiner->inputs[BUILD], joiner->inputs[PROBE], &self->plan,
						  join_output_start(self->output), node->team->shared->budget.tables);
	joiner->matcher = matcher_create(joiner->rules, joiner->inputs, joiner->table, self->search,
									 self->output, node->team->meter);
	hot[BUILD].expected_rows = portion_begin(joiner, hot[BUILD].expected_rows);
	self->pass = self->first_pass = create_first_pass(joiner, node->store, hot);
	if (self->plan.looks_first && !has_probe_row(self))
		self->pass->stage = STAGE_DONE;
}

/* Takes one step of the innermost pass.  Returns false at the end of the first pass. */
static bool
advance(SaltedJoin *self)
{
	JoinPass *pass = self->pass;

	switch (pass->stage)
	{
		case STAGE_BUILD:
			run_build_stage(pass);
			pass->stage = start_probe_stage(pass) ? STAGE_PROBE : STAGE_TILES;
			break;
		case STAGE_PROBE:
			if (!advance_probe_stage(pass))
				pass->stage = STAGE_TILES;
			break;
		case STAGE_TILES:
			if (!advance_tile_stage(pass, &self->pass))
				pass->stage = STAGE_DONE;
			break;
		case STAGE_DONE:
			if (pass == self->first_pass)
				return false;
			self->pass = end_pass(pass);
			break;
	}
	return true;
}

static Batch *
next_of_portion(SaltedNode *node, int max_rows)
{
	SaltedJoin *self = (SaltedJoin *) node;
	JoinPass *first = self->first_pass;
	Batch *batch;

	if (first->stage == STAGE_PROBE)
		handover_step_in(first->handover);
	do
		batch = matcher_next(self->joiner.matcher, max_rows);
	while (batch == NULL && advance(self));
	if (first->stage == STAGE_PROBE)
		handover_step_out(first->handover);
	return batch;
}

static Batch *
next_batch(SaltedNode *node, int max_rows)
{
	SaltedJoin *self = (SaltedJoin *) node;
	Batch *batch;

	while ((batch = next_of_portion(node, max_rows)) == NULL && portion_end(&self->joiner))
	{
		salted_node_start_over(node);
		batch_input_rescan(self->joiner.inputs[PROBE]->child, NULL);
	}
	return batch;
}

static void
pause_scan(SaltedNode *node)
{
	JoinPass *first = ((SaltedJoin *) node)->first_pass;

	if (first->stage == STAGE_PROBE)
		handover_abandon(first->handover);
}

static void
stop(SaltedNode *node)
{
	SaltedJoin *self = (SaltedJoin *) node;

	clear_key_filters(self->first_pass);
	while (self->pass != NULL)
		self->pass = end_pass(self->pass);
}

/* A parent's key filter may have changed too, so a build side that had one is never kept. */
static bool
build_may_change(const SaltedJoin *self)
{
	const BatchInput *build = self->joiner.inputs[BUILD]->child;
	const Bitmapset *changed = self->node.base.css.ss.ps.chgParam;

	return build->filtered || build->child->chgParam != NULL ||
		   bms_overlap(changed, build->child->plan->allParam) ||
		   bms_overlap(changed, self->build_params) || (changed != NULL && self->keys_run_subplans);
}

static bool
rewind_scan(SaltedNode *node)
{
	SaltedJoin *self = (SaltedJoin *) node;
	const Portions *portions = &self->joiner.portions;
	bool is_whole = portions->number == 0 && portions->nrows < portions->max_rows;

	if (build_may_change(self) || !is_whole || self->plan.looks_first)
		return false;

	matcher_stop(self->joiner.matcher);
	while (self->pass != self->first_pass)
		self->pass = end_pass(self->pass);
	restart_probe_stage(self->pass);
	self->pass->stage = STAGE_PROBE;
	return true;
}

static void
accept_filter(BatchNode *node, int column, KeyFilter *filter)
{
	salted_node_prepare((SaltedNode *) node);
	forward_key_filter(&((SaltedJoin *) node)->joiner, column, filter);
}

/* By the end, the parent has tried to change each row that we gave it. */
static TupleTableSlot *
next_row_or_retry(CustomScanState *state)
{
	SaltedJoin *self = (SaltedJoin *) state;
	TupleTableSlot *slot = batch_node_next_row(state);

	if (!TupIsNull(slot) || self->retries->tid_hashes == NULL || self->plan.type == JOIN_INNER)
		return slot;
	self->plan.type = JOIN_INNER;
	self->joiner.rules = join_rules(JOIN_INNER);
	self->joiner.inputs[PROBE]->retries = self->retries;
	salted_node_rescan(state);
	return batch_node_next_row(state);
}

static void
begin(SaltedNode *node, int eflags)
{
	SaltedJoin *self = (SaltedJoin *) node;
	CustomScanState *state = &node->base.css;
	int first_column = 0;

	self->plan = load_plan(JoinPlan, state->ss.ps.plan);
	self->joiner = (Joiner){&self->plan, join_rules(self->plan.type)};
	foreach_side(side)
	{
		self->skew[side] = unpack_skew(self->plan.skew[side]);
		self->joiner.inputs[side] =
			join_input_create(&state->ss.ps, list_nth(self->node.inputs, side), first_column,
							  self->plan.key_clauses, side);
		first_column += self->joiner.inputs[side]->ncolumns;
	}
	send_key_filters(&self->joiner, state->ss.ps.plan->parallel_aware);
	self->build_params = pull_paramids(
		(Expr *) list_make2(join_keys(self->plan.key_clauses, BUILD), self->plan.bounds));
	self->keys_run_subplans = contain_subplans((Node *) self->plan.key_clauses);
	if (self->plan.search_cond)
		self->search = fingerprints_create(self->plan.search_cond, self->joiner.inputs);
	else if (self->plan.bounds != NIL)
		self->search = range_search_create(&state->ss.ps, self->plan.bounds, self->joiner.inputs);
	self->retries = retries_create(state, &self->plan);
	if (self->retries)
		self->node.exec_methods.ExecCustomScan = next_row_or_retry;
	self->output = join_output_create(&state->ss.ps, &self->plan, self->joiner.inputs,
									  self->node.base.output_columns);
}

/* The key clauses as core shows them, with the probe side on the left. */
static List *
shown_key_clauses(List *key_clauses)
{
	List *shown = copyObject(key_clauses);

	foreach_node(OpExpr, clause, shown)
	{
		if (OidIsValid(get_commutator(clause->opno)))
			CommuteOpExpr(clause);
	}
	return shown;
}

static void
explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	static const char *const distributions[] = {
		[DISTRIBUTION_BROADCAST] = "Broadcast", [DISTRIBUTION_SHUFFLE] = "Shuffle"};
	SaltedJoin *self = (SaltedJoin *) state;
	SaltedNode *node = &self->node;
	const JoinPlan *plan = &self->plan;

	salted_node_prepare(node);
	ExplainPropertyText("Join Type", self->joiner.rules.name, es);
	salted_node_explain_condition(node, "Hash Cond",
								  plan->is_keyless ? NIL : shown_key_clauses(plan->key_clauses),
								  ancestors, es);
	salted_node_explain_condition(node, "Range Cond", plan->bounds, ancestors, es);
	if (plan->search_cond)
		salted_node_explain_condition(node, "Search Cond", list_make1(plan->search_cond), ancestors,
									  es);
	salted_node_explain_condition(node, "Join Filter", plan->conditions, ancestors, es);
	salted_node_explain_condition(node, "Filter", plan->filters, ancestors, es);
	if (plan->distribution != DISTRIBUTION_AUTO)
		ExplainPropertyText("Distribution", distributions[plan->distribution], es);
	if (plan->portioning == PORTIONS_GROWING)
		ExplainPropertyText("Build Portions", "Growing", es);
	explain_offered_keys(self->joiner.keys, node->counters, es);
	explain_hot_keys("Hot Probe Keys", &self->skew[PROBE], node->counters, PROBE, es);
	explain_hot_keys("Hot Build Keys", &self->skew[BUILD], node->counters, BUILD, es);
	counters_explain(node->counters, es);
}

/* The scans that were read in another way than the planner priced. */
uint64
join_method_changes(const PlanState *node)
{
	const SaltedJoin *self = (const SaltedJoin *) node;
	ScanChoices choices = sum_choices(self->node.counters);

	return self->plan.replaces_loop ? choices.whole : choices.by_index;
}

bool
join_has_keyed_scan(const PlanState *node)
{
	KeySource *keys = ((const SaltedJoin *) node)->joiner.keys;

	return keys && (OidIsValid(keys->required_index) || keyed_scan_index_names(keys) != NIL);
}

static void
begin_join_or_recheck(CustomScanState *state, EState *estate, int eflags)
{
	if (!begin_recheck(state, estate, eflags))
		salted_node_begin(state, estate, eflags);
}

static Node *
create_state(CustomScan *scan)
{
	static const ScanMethods methods = {begin, start,	   next_batch,	explain,
										stop,  pause_scan, rewind_scan, .begins_late = true};
	SaltedNode *node = (SaltedNode *) salted_node_create(scan, sizeof(SaltedJoin), &methods);

	node->base.accept_filter = accept_filter;
	node->exec_methods.BeginCustomScan = begin_join_or_recheck;
	return (Node *) node;
}

const CustomScanMethods salted_join_scan_methods = {"SaltedJoin", create_state};
