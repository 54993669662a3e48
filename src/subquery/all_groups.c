/*
 * all_groups.c
 *	  Answers a scalar aggregate subquery from its groups, which are all computed at once.
 *
 * Only the aggregates are computed for every group.  The expressions around them and HAVING are
 * evaluated when a key is asked for, so they raise no error for any other key.  A key without a
 * group gets the aggregates of no rows, and then the same treatment.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "subquery/all_groups.h"
#include "subquery/key_hash.h"
#include "subquery/proxy.h"

struct AllGroups
{
	const GroupsPlan *plan;
	PlanState *input;
	ExprContext *exprs;
	List *row_key;
	List *sought_key;
	ExprState *matches;
	ExprState *having;
	ProjectionInfo *outputs;
	TupleTableSlot *slot;
	MinimalTuple empty_row;
};

static MinimalTuple
form_constant_row(TupleTableSlot *slot, List *constants)
{
	ExecClearTuple(slot);
	foreach_node(Const, constant, constants)
	{
		slot->tts_values[foreach_current_index(constant)] = constant->constvalue;
		slot->tts_isnull[foreach_current_index(constant)] = constant->constisnull;
	}
	return ExecCopySlotMinimalTuple(ExecStoreVirtualTuple(slot));
}

AllGroups *
all_groups_create(PlanState *node, const GroupsPlan *plan)
{
	AllGroups *groups = palloc0(sizeof(AllGroups));

	groups->plan = plan;
	groups->input = innerPlanState(node);
	groups->exprs = node->ps_ExprContext;
	groups->row_key = compile_key(plan->row_key);
	groups->sought_key = compile_key(plan->sought_key);
	groups->matches = ExecInitQual(plan->matches, NULL);
	groups->having = ExecInitQual(plan->having, NULL);
	groups->outputs =
		ExecBuildProjectionInfo(plan->outputs, groups->exprs, node->ps_ResultTupleSlot, NULL, NULL);
	groups->slot = proxy_slot_for(groups->input);
	groups->empty_row = form_constant_row(groups->slot, plan->empty_row);
	return groups;
}

void
all_groups_compute(AllGroups *groups, KeyIndex *index)
{
	for (TupleTableSlot *slot = proxy_first_row(groups->input); !TupIsNull(slot);
		 slot = ExecProcNode(groups->input))
	{
		uint32 hash;

		ResetExprContext(groups->exprs);
		groups->exprs->ecxt_scantuple = slot;
		if (hash_key(groups->row_key, groups->exprs, &hash))
			key_index_add_row(index, hash, row_of_slot(slot, groups->exprs));
	}
}

/* Leaves the key's group in the slot, if it has one. */
static bool
find_group(AllGroups *groups, KeyIndex *index)
{
	uint32 hash;

	/* With no row to compare it with, core might not evaluate the key, which could fail. */
	if (key_index_is_empty(index) || !hash_key(groups->sought_key, groups->exprs, &hash))
		return false;

	key_index_seek(index, hash);
	while (key_index_next_row(index, groups->slot))
	{
		if (ExecQual(groups->matches, groups->exprs))
			return true;
	}
	return false;
}

TupleTableSlot *
all_groups_answer(AllGroups *groups, KeyIndex *index)
{
	ResetExprContext(groups->exprs);
	groups->exprs->ecxt_scantuple = groups->slot;
	if (!find_group(groups, index))
		ExecStoreMinimalTuple(groups->empty_row, groups->slot, false);
	return ExecQual(groups->having, groups->exprs) ? ExecProject(groups->outputs) : NULL;
}

Cost
hot_miss_cost(AllGroups *groups)
{
	const GroupsPlan *plan = groups->plan;
	uint32 hash;

	ResetExprContext(groups->exprs);
	if (plan->nhot == 0 || !hash_key(groups->sought_key, groups->exprs, &hash))
		return 0;
	for (int i = 0; i < plan->nhot; i++)
	{
		if (plan->hot[i].hash == hash)
			return plan->hot[i].cost;
	}
	return 0;
}
