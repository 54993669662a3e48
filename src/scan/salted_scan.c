/*
 * salted_scan.c
 *	  The SaltedScan node, which runs a scan in batches for a parent that takes rows.
 *
 * Its child is core's own scan, or an Append of scans, so sharing pages among workers, pruning and
 * EXPLAIN all stay as they are.  The node only reads that child through a BatchInput.  It returns
 *the same rows in the same order, and evaluates nothing of its own.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "batch/batch_node.h"
#include "batch/input.h"
#include "scan/salted_scan.h"

typedef struct SaltedScan
{
	CustomScanState css;
	BatchInput *input;
	int *positions; /* of the input's columns in our target list */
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
	ListCell *cell;

	self->input = batch_input_create(state, outerPlan(plan), eflags);
	self->may_stop_early = boolVal(linitial(plan->custom_private));

	ExecStoreAllNullTuple(state->ss.ps.ps_ResultTupleSlot);
	self->positions = palloc(self->input->ncolumns * sizeof(int));
	foreach(cell, plan->scan.plan.targetlist)
	{
		Var *column = (Var *) lfirst_node(TargetEntry, cell)->expr;

		if (IsA(column, Var))
			self->positions[column->varattno - 1] = foreach_current_index(cell);
	}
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
next_row_of_child(SaltedScan *self)
{
	TupleTableSlot *slot = self->css.ss.ps.ps_ResultTupleSlot;
	TupleTableSlot *row = ExecProcNode(self->input->child);

	if (TupIsNull(row))
		return NULL;
	slot_getallattrs(row);
	for (int c = 0; c < self->input->ncolumns; c++)
	{
		slot->tts_values[self->positions[c]] = row->tts_values[c];
		slot->tts_isnull[self->positions[c]] = row->tts_isnull[c];
	}
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	SaltedScan *self = (SaltedScan *) state;
	TupleTableSlot *slot = ExecClearTuple(state->ss.ps.ps_ResultTupleSlot);
	const Batch *batch = self->batch;
	int row = self->next_row;

	if (unlikely(batch == NULL || row == batch->nrows))
	{
		if (!self->decided)
			self->reads_ahead = may_read_ahead(self);
		self->decided = true;
		if (!self->reads_ahead)
			return next_row_of_child(self);

		batch = self->batch = batch_input_next(self->input);
		row = 0;
		if (batch == NULL)
			return NULL;
	}

	for (int c = 0; c < batch->ncolumns; c++)
	{
		slot->tts_values[self->positions[c]] = batch->columns[c].values[row];
		slot->tts_isnull[self->positions[c]] = batch->columns[c].nulls[row];
	}
	self->next_row = row + 1;
	return ExecStoreVirtualTuple(slot);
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

/* Sets the node's two target lists, and shortens that of its input. */
static void
connect_columns(CustomScan *scan, const Bitmapset *unread)
{
	Plan *plan = &scan->scan.plan;
	Plan *input = outerPlan(plan);
	List *columns = input->targetlist;
	ListCell *cell;

	plan->targetlist = input->targetlist = NIL;
	foreach(cell, columns)
	{
		TargetEntry *output = flatCopyTargetEntry(lfirst(cell));
		TargetEntry *read = flatCopyTargetEntry(output);
		Node *expr = (Node *) output->expr;

		plan->targetlist = lappend(plan->targetlist, output);
		if (IsA(expr, Var) && bms_is_member(output->resno, unread))
		{
			output->expr =
				(Expr *) makeNullConst(exprType(expr), exprTypmod(expr), exprCollation(expr));
			continue;
		}

		read->resno = (AttrNumber) (list_length(input->targetlist) + 1);
		input->targetlist = lappend(input->targetlist, read);
		scan->custom_scan_tlist =
			append_column(scan->custom_scan_tlist, makeVarFromTargetEntry(OUTER_VAR, read));
		output->expr = (Expr *) makeVarFromTargetEntry(INDEX_VAR, read);
	}
}

Plan *
make_salted_scan(Plan *input, const Bitmapset *unread, int plan_node_id, bool may_stop_early)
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

	connect_columns(scan, unread);
	scan->custom_private = list_make1(makeBoolean(may_stop_early));
	scan->methods = &salted_scan_methods;
	return plan;
}
