/*
 * recheck.c
 *	  What a SaltedJoin does when another transaction has changed a row that the statement is to.
 *
 * Under READ COMMITTED, core then starts a second copy of the plan, whose scans give only the row's
 * new version and the rows that it was joined with (see EvalPlanQual in core's executor README).
 * In that copy, a spare hash join of core's takes our place, over the same children and with the
 * same conditions.  So none of our code decides a recheck.
 *
 *		DELETE FROM t a USING t b WHERE a.k = b.k AND a.id > b.id
 *
 * We run this as a semi join, since a row is deleted only once.  But if the recheck of that one
 * pair fails, core would go on to the row's other pairs, and one of them might pass.  So such rows
 * are noted, and when the join has ended, it runs again as an inner join for them alone.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "join/recheck.h"
#include "scan/batch_node.h"

#define TID_HASHES (1 << 18)

typedef struct Translation
{
	const JoinPlan *plan;
	int ncolumns[NSIDES];
	int varnos[NSIDES];
} Translation;

/* Makes an expression over our scan tuple read the two inputs of core's join. */
static Node *
translate(Node *node, Translation *translation)
{
	Var *var;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, translate, translation);

	var = (Var *) copyObject(node);
	foreach_side(side)
	{
		var->varno = translation->varnos[side];
		if (var->varattno <= translation->ncolumns[side])
			return (Node *) var;
		var->varattno = (AttrNumber) (var->varattno - translation->ncolumns[side]);
	}
	return translate(list_nth(translation->plan->computed, var->varattno - 1), translation);
}

/* Each side's keys are computed by the node just above that side's plan. */
static List *
translate_keys(const Translation *translation, Side side)
{
	Translation below = {translation->plan,
						 {translation->ncolumns[PROBE], translation->ncolumns[BUILD]},
						 {OUTER_VAR, OUTER_VAR}};

	return (List *) translate((Node *) join_keys(translation->plan->key_clauses, side), &below);
}

static Plan *
make_hash(const Plan *input, List *keys)
{
	Hash *hash = makeNode(Hash);

	/* Core would size the table for all the rows, in each recheck. */
	outerPlan(hash) = (Plan *) copyObject(input);
	outerPlan(hash)->plan_rows = 1;

	hash->plan.targetlist = refer_to_columns(input->targetlist, OUTER_VAR);
	hash->plan.extParam = hash->plan.allParam = input->extParam;
	hash->hashkeys = keys;
	return &hash->plan;
}

/* It gives our scan tuples.  Not every server can build on the side that matches once. */
static Plan *
make_spare_join(const CustomScan *scan, const JoinPlan *plan)
{
	JoinRules rules = join_rules(plan->type);
	Side outer = rules.sides[BUILD].matches_once ? BUILD : PROBE;
	Translation translation = {plan};
	HashJoin *spare = makeNode(HashJoin);
	Plan *node = &spare->join.plan;

	foreach_side(side)
	{
		translation.ncolumns[side] =
			list_length(((Plan *) list_nth(scan->custom_plans, side))->targetlist);
		translation.varnos[side] = side == outer ? OUTER_VAR : INNER_VAR;
	}

	spare->join.jointype = !stops_at_first_match(&rules) ? plan->type :
						   rules.emits_matches			 ? JOIN_SEMI :
														   JOIN_ANTI;
	spare->join.joinqual = (List *) translate((Node *) plan->conditions, &translation);
	spare->hashclauses = (List *) translate((Node *) plan->key_clauses, &translation);
	spare->hashkeys = translate_keys(&translation, outer);
	foreach_node(OpExpr, clause, plan->key_clauses)
	{
		spare->hashoperators = lappend_oid(
			spare->hashoperators, outer == BUILD ? clause->opno : get_commutator(clause->opno));
		spare->hashcollations = lappend_oid(spare->hashcollations, clause->inputcollid);
	}

	node->targetlist = (List *) translate(
		(Node *) refer_to_columns(scan->custom_scan_tlist, INDEX_VAR), &translation);
	node->qual = (List *) translate((Node *) plan->filters, &translation);
	node->extParam = node->allParam = scan->scan.plan.allParam;
	outerPlan(node) = list_nth(scan->custom_plans, outer);
	innerPlan(node) = make_hash(list_nth(scan->custom_plans, other_side(outer)),
								translate_keys(&translation, other_side(outer)));
	return node;
}

static int
hash_tid(Datum tid)
{
	return (
		int) (hash_bytes((const unsigned char *) DatumGetPointer(tid), sizeof(ItemPointerData)) %
			  TID_HASHES);
}

/* The copy of the plan has the values of the original's parameters, one of which points there. */
static void
note_failure(const CustomScanState *state)
{
	const JoinPlan *plan = &load_plan(JoinPlan, state->ss.ps.plan);
	MemoryContext caller;
	Retries *retries;

	if (plan->target_tid == NULL)
		return;
	retries = (Retries *) DatumGetPointer(
		state->ss.ps.state->es_param_exec_vals[plan->retries_param].value);
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(retries));
	retries->tid_hashes = bms_add_member(
		retries->tid_hashes, hash_tid(retries->last_pair->tts_values[retries->tid_column]));
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
next_rechecked_row(CustomScanState *state)
{
	PlanState *node = &state->ss.ps;
	TupleTableSlot *pair = ExecProcNode(linitial(state->custom_ps));
	ExprContext *econtext = node->ps_ExprContext;

	Assert(node->qual == NULL);
	ResetExprContext(econtext);
	if (TupIsNull(pair))
	{
		MemoryContext caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);

		note_failure(state);
		MemoryContextSwitchTo(caller);
		return NULL;
	}
	econtext->ecxt_scantuple = ExecCopySlot(state->ss.ss_ScanTupleSlot, pair);
	return node->ps_ProjInfo ? ExecProject(node->ps_ProjInfo) : econtext->ecxt_scantuple;
}

static void
rescan_spare(CustomScanState *state)
{
	PlanState *spare = linitial(state->custom_ps);

	if (state->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(spare, state->ss.ps.chgParam);
	if (spare->chgParam == NULL)
		ExecReScan(spare);
}

static void
end_spare(CustomScanState *state)
{
	ExecEndNode(linitial(state->custom_ps));
}

bool
begin_recheck(CustomScanState *state, EState *estate, int eflags)
{
	static const CustomExecMethods methods = {.CustomName = "SaltedJoin",
											  .ExecCustomScan = next_rechecked_row,
											  .EndCustomScan = end_spare,
											  .ReScanCustomScan = rescan_spare};
	const CustomScan *scan = (CustomScan *) state->ss.ps.plan;

	/* A subquery's plan is copied too, but reads all its rows. */
	if (estate->es_epq_active == NULL ||
		!bms_is_member(estate->es_epq_active->epqParam, scan->scan.plan.extParam))
		return false;

	state->methods = &methods;
	state->custom_ps =
		list_make1(ExecInitNode(make_spare_join(scan, &load_plan(JoinPlan, scan)), estate, eflags));
	return true;
}

Retries *
retries_create(CustomScanState *state, const JoinPlan *plan)
{
	Retries *retries;

	if (plan->target_tid == NULL)
		return NULL;
	retries = palloc_copy((Retries){state->ss.ss_ScanTupleSlot, plan->target_tid->varattno - 1});
	state->ss.ps.state->es_param_exec_vals[plan->retries_param].value = PointerGetDatum(retries);
	return retries;
}

void
select_retried_rows(const Retries *retries, const Batch *probe_rows, Selection *rows)
{
	const Datum *tids = probe_rows->columns[retries->tid_column].values;
	int count = 0;

	foreach_selected(row, rows)
	{
		rows->rows[count] = row;
		count += bms_is_member(hash_tid(tids[row]), retries->tid_hashes);
	}
	rows->count = count;
}
