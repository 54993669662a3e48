/*
 * group_sorter.c
 *	  Collects the rows of a table's groups, and returns them group by group.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/guc.h"
#include "utils/tuplesort.h"

#include "aggregate/group_sorter.h"

struct GroupSorter
{
	int ncolumns; /* the group's number follows them */
	Oid sort_operator;
	Oid collation;
	TupleTableSlot *input;
	TupleTableSlot *output;

	MemoryContext context;
	int memory_kb;
	Meter *meter;
	Tuplesortstate *sort; /* NULL while there are no rows */
	bool sorted;
	bool output_is_pending; /* it was read ahead, and belongs to a later group */
};

GroupSorter *
group_sorter_create(PlanState *node, List *columns, Oid sort_operator)
{
	GroupSorter *sorter = palloc0(sizeof(GroupSorter));
	TupleDesc row_type =
		ExecTypeFromExprList(lappend(list_copy(columns), makeNullConst(INT4OID, -1, InvalidOid)));

	sorter->ncolumns = list_length(columns);
	sorter->sort_operator = sort_operator;
	if (OidIsValid(sort_operator))
		sorter->collation = exprCollation(linitial(columns));
	sorter->input = ExecInitExtraTupleSlot(node->state, row_type, &TTSOpsVirtual);
	sorter->output = ExecInitExtraTupleSlot(node->state, row_type, &TTSOpsMinimalTuple);
	return sorter;
}

void
group_sorter_start(GroupSorter *sorter, Size memory, Meter *meter)
{
	sorter->context = CurrentMemoryContext;
	sorter->memory_kb = (int) Min(memory / 1024, MAX_KILOBYTES);
	sorter->meter = meter;
}

static void
begin_sort(GroupSorter *sorter)
{
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);
	AttrNumber columns[] = {(AttrNumber) (sorter->ncolumns + 1), 1};
	Oid operators[] = {Int4LessOperator, sorter->sort_operator};
	Oid collations[] = {InvalidOid, sorter->collation};
	bool nulls_first[] = {false, false};

	sorter->sort = tuplesort_begin_heap(
		sorter->input->tts_tupleDescriptor, OidIsValid(sorter->sort_operator) ? 2 : 1, columns,
		operators, collations, nulls_first, sorter->memory_kb, NULL, TUPLESORT_NONE);
	MemoryContextSwitchTo(caller);
}

void
group_sorter_put(GroupSorter *sorter, GroupId group, const Column *columns, RowIndex row)
{
	TupleTableSlot *slot = ExecClearTuple(sorter->input);

	if (sorter->sort == NULL)
		begin_sort(sorter);
	for (int c = 0; c < sorter->ncolumns; c++)
	{
		slot->tts_values[c] = columns[c].values[row];
		slot->tts_isnull[c] = columns[c].nulls[row];
	}
	slot->tts_values[sorter->ncolumns] = Int32GetDatum((int32) group);
	slot->tts_isnull[sorter->ncolumns] = false;
	tuplesort_puttupleslot(sorter->sort, ExecStoreVirtualTuple(slot));
}

static void
finish_sort(GroupSorter *sorter)
{
	TuplesortInstrumentation usage;

	meter_note_memory(sorter->meter);
	tuplesort_performsort(sorter->sort);
	tuplesort_get_stats(sorter->sort, &usage);
	if (usage.spaceType == SORT_SPACE_TYPE_DISK)
		sorter->meter->own->spilled_bytes += usage.spaceUsed * 1024;
	sorter->sorted = true;
}

TupleTableSlot *
group_sorter_next(GroupSorter *sorter, GroupId group)
{
	TupleTableSlot *slot = sorter->output;
	GroupId found;

	if (sorter->sort == NULL)
		return NULL;
	if (!sorter->sorted)
		finish_sort(sorter);

	do
	{
		CHECK_FOR_INTERRUPTS();
		if (!sorter->output_is_pending &&
			!tuplesort_gettupleslot(sorter->sort, true, false, slot, NULL))
			return NULL;
		slot_getallattrs(slot);
		found = (GroupId) DatumGetInt32(slot->tts_values[sorter->ncolumns]);
		sorter->output_is_pending = found > group;
	} while (found < group);
	return found == group ? slot : NULL;
}

void
group_sorter_reset(GroupSorter *sorter)
{
	ExecClearTuple(sorter->output);
	if (sorter->sort)
		tuplesort_end(sorter->sort);
	sorter->sort = NULL;
	sorter->sorted = sorter->output_is_pending = false;
}
