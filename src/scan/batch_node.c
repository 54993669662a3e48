/*
 * batch_node.c
 *	  A CustomScan node that makes batches, and hands out rows to a parent that needs them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"

#include "expr/expr.h"
#include "scan/batch_node.h"

void
batch_node_init(BatchNode *node, Batch *(*next_batch)(BatchNode *, int) )
{
	Plan *plan = node->css.ss.ps.plan;

	node->next_batch = next_batch;
	node->output_columns = referenced_columns((Node *) list_make2(plan->targetlist, plan->qual));
	node->copied_columns = palloc(bms_num_members(node->output_columns) * sizeof(int));
	for (int column = -1; (column = bms_next_member(node->output_columns, column)) >= 0;)
		node->copied_columns[node->ncopied++] = column;

	ExecStoreAllNullTuple(node->css.ss.ss_ScanTupleSlot);
}

void
batch_node_forget_batch(BatchNode *node)
{
	node->current = NULL;
	node->batch_size = 0;
}

TupleTableSlot *
batch_node_store_row(const BatchNode *node, const Batch *batch, int row, TupleTableSlot *slot)
{
	ExecClearTuple(slot);
	for (int i = 0; i < node->ncopied; i++)
	{
		int column = node->copied_columns[i];

		slot->tts_values[column] = batch->columns[column].values[row];
		slot->tts_isnull[column] = batch->columns[column].nulls[row];
	}
	return ExecStoreVirtualTuple(slot);
}

TupleTableSlot *
batch_node_next_row(CustomScanState *state)
{
	BatchNode *node = (BatchNode *) state;
	PlanState *ps = &state->ss.ps;
	TupleTableSlot *slot = state->ss.ss_ScanTupleSlot;

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(ps->ps_ExprContext);

		if (node->current == NULL || node->next_row == node->current->nrows)
		{
			ExecClearTuple(slot);
			node->batch_size = next_batch_size(node->batch_size, 0);
			node->current = node->next_batch(node, node->batch_size);
			node->next_row = 0;
			if (node->current == NULL)
				return NULL;
		}

		ps->ps_ExprContext->ecxt_scantuple =
			batch_node_store_row(node, node->current, node->next_row++, slot);
		if (ExecQual(ps->qual, ps->ps_ExprContext))
			return ps->ps_ProjInfo ? ExecProject(ps->ps_ProjInfo) : slot;
		InstrCountFiltered1(ps, 1);
	}
}

bool
is_batch_node(const PlanState *node)
{
	return IsA(node, CustomScanState) &&
		   ((const CustomScanState *) node)->methods->ExecCustomScan == batch_node_next_row;
}

List *
append_column(List *tlist, void *expr)
{
	return lappend(tlist,
				   makeTargetEntry(expr, (AttrNumber) (list_length(tlist) + 1), NULL, false));
}

List *
refer_to_columns(List *tlist, int varno)
{
	List *references = NIL;

	foreach_node(TargetEntry, original, tlist)
	{
		TargetEntry *entry = flatCopyTargetEntry(original);

		entry->expr = (Expr *) makeVarFromTargetEntry(varno, entry);
		references = lappend(references, entry);
	}
	return references;
}
