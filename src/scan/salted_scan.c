/*
 * salted_scan.c
 *	  The SaltedScan node, which runs a scan in batches for a parent that takes rows.
 *
 * Its child is core's own scan, or an Append of scans, so sharing pages among workers, pruning and
 * EXPLAIN all stay as they are.  The node only reads that child through a BatchInput.  It returns
 * the same rows in the same order, and evaluates nothing of its own.
 *
 * A scan that does not project gives its parent the stored tuple, which a sort copies whole and an
 * aggregate deforms only in part.  So does this node, since forming a tuple again would cost more
 * than the batches save.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"

#include "scan/batch_node.h"
#include "scan/input.h"
#include "scan/salted_scan.h"

typedef struct SaltedScan
{
	CustomScanState css;
	BatchInput *input;
	bool may_stop_early;

	Batch *batch;
	int next_row;
	bool decided;
	bool reads_ahead;
} SaltedScan;

static void
begin(CustomScanState *state, EState *estate, int eflags)
{
	SaltedScan *self = (SaltedScan *) state;
	CustomScan *plan = castNode(CustomScan, state->ss.ps.plan);

	self->input = batch_input_create_for_slots(state, outerPlan(plan), eflags);
	self->may_stop_early = boolVal(linitial(plan->custom_private));
	if (self->input->gives_tuples)
		ExecInitResultSlot(&state->ss.ps, &TTSOpsHeapTuple);

	/* If it does not read ahead, it returns its child's slots. */
	state->ss.ps.resultopsfixed = !self->may_stop_early;
}

/*
 * SELECT INTO and the like stop at their first row, and must not fail on a later one.  A plan that
 * has been given workers is always run to its end.
 */
static bool
may_read_ahead(const SaltedScan *self)
{
	return !self->may_stop_early || IsParallelWorker() ||
		   self->css.ss.ps.state->es_use_parallel_mode || !batch_input_can_fail(self->input);
}

static TupleTableSlot *
store_columns(TupleTableSlot *slot, const Batch *batch, int row)
{
	ExecClearTuple(slot);
	for (int c = 0; c < batch->ncolumns; c++)
	{
		slot->tts_values[c] = batch->columns[c].values[row];
		slot->tts_isnull[c] = batch->columns[c].nulls[row];
	}
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	SaltedScan *self = (SaltedScan *) state;
	TupleTableSlot *slot = state->ss.ps.ps_ResultTupleSlot;
	int row;

	if (unlikely(self->batch == NULL || self->next_row == self->batch->nrows))
	{
		if (!self->decided)
			self->reads_ahead = may_read_ahead(self);
		self->decided = true;
		if (!self->reads_ahead)
			return ExecProcNode(self->input->child);

		ExecClearTuple(slot);
		self->batch = batch_input_next(self->input);
		self->next_row = 0;
		if (self->batch == NULL)
			return NULL;
	}

	row = self->next_row++;
	if (self->input->gives_tuples)
		return ExecStoreHeapTuple((HeapTuple) DatumGetPointer(self->batch->columns[0].values[row]),
								  slot, false);
	return store_columns(slot, self->batch, row);
}

static void
rescan(CustomScanState *state)
{
	SaltedScan *self = (SaltedScan *) state;

	self->batch = NULL;
	batch_input_rescan(self->input, state->ss.ps.chgParam);
}

static void
end(CustomScanState *state)
{
	batch_input_end(((SaltedScan *) state)->input);
}

static Node *
create_state(CustomScan *scan)
{
	static const CustomExecMethods methods = {.CustomName = "SaltedScan",
											  .BeginCustomScan = begin,
											  .ExecCustomScan = next_row,
											  .EndCustomScan = end,
											  .ReScanCustomScan = rescan};
	CustomScanState *state = (CustomScanState *) newNode(sizeof(SaltedScan), T_CustomScanState);

	state->methods = &methods;
	return (Node *) state;
}

const CustomScanMethods salted_scan_methods = {"SaltedScan", create_state};

Plan *
make_salted_scan(Plan *input, int plan_node_id, bool may_stop_early)
{
	CustomScan *scan = makeNode(CustomScan);
	Plan *plan = &scan->scan.plan;

	/* It has its input's costs, size and parameters. */
	*plan = *input;
	plan->type = T_CustomScan;
	plan->plan_node_id = plan_node_id;
	plan->parallel_aware = plan->async_capable = false;
	plan->qual = plan->initPlan = NIL;
	outerPlan(plan) = input;
	innerPlan(plan) = NULL;

	plan->targetlist = refer_to_columns(input->targetlist, INDEX_VAR);

	/* An INSERT insists on a constant NULL for a dropped or generated column. */
	foreach_node(TargetEntry, entry, plan->targetlist)
	{
		Expr *given = list_nth_node(TargetEntry, input->targetlist, entry->resno - 1)->expr;

		if (IsA(given, Const))
			entry->expr = given;
	}
	scan->custom_scan_tlist = refer_to_columns(input->targetlist, OUTER_VAR);
	scan->custom_private = list_make1(makeBoolean(may_stop_early));
	scan->methods = &salted_scan_methods;
	return plan;
}
