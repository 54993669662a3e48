/*
 * index_reader.c
 *	  Collects an Index Only Scan's columns in batches, before its qual and target list see them.
 *
 * Asking a btree for one tuple makes it list all the matches of a leaf page.  We take those that
 * follow on the list for as long as their heap pages are all-visible, and move its cursor past
 * them.  Core's node finds the next one, and so makes every visit to the heap.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/rel.h"

#include "scan/heap_reader.h"
#include "scan/index_reader.h"

struct IndexReader
{
	Batch *batch;
	Arena *copies;	/* of index tuples, into which the values point */
	bool exhausted; /* asking core again would restart the scan */
};

bool
index_reader_supports(PlanState *node)
{
	Relation index;
	TupleDesc row_type;

	if (!IsA(node, IndexOnlyScanState) || node->state->es_epq_active)
		return false;

	/* A plain EXPLAIN does not open the index. */
	index = ((IndexOnlyScanState *) node)->ioss_RelationDesc;
	if (index == NULL || index->rd_rel->relam != BTREE_AM_OID)
		return false;

	/* A name, for one, is stored as a cstring. */
	row_type = ((ScanState *) node)->ss_ScanTupleSlot->tts_tupleDescriptor;
	for (int i = 0; i < row_type->natts; i++)
	{
		if (TupleDescAttr(row_type, i)->attlen != TupleDescAttr(RelationGetDescr(index), i)->attlen)
			return false;
	}
	return true;
}

IndexReader *
index_reader_create(Batch *batch)
{
	IndexReader *reader = palloc0(sizeof(IndexReader));

	reader->batch = batch;
	reader->copies = arena_create();
	return reader;
}

void
index_reader_release(IndexReader *reader)
{
	arena_reset(reader->copies);
	reader->exhausted = false;
}

/* Moves the cursor over at most that many items that need no visit to the heap, and counts them. */
static int
pass_visible_items(IndexOnlyScanState *node, int step, int limit)
{
	IndexScanDesc scan = node->ioss_ScanDesc;
	BTScanPos list = &((BTScanOpaque) scan->opaque)->currPos;
	int left = step > 0 ? list->lastItem - list->itemIndex : list->itemIndex - list->firstItem;
	BlockNumber visible_block = InvalidBlockNumber;
	int count = 0;

	for (; count < Min(left, limit); count++, list->itemIndex += step)
	{
		BlockNumber block = ItemPointerGetBlockNumber(&list->items[list->itemIndex + step].heapTid);

		if (block == visible_block)
			continue;
		if (!VM_ALL_VISIBLE(scan->heapRelation, block, &node->ioss_VMBuffer))
			break;
		if (IsolationIsSerializable())
			PredicateLockPage(scan->heapRelation, block, scan->xs_snapshot);
		visible_block = block;
	}
	pgstat_count_index_tuples(scan->indexRelation, count);
	return count;
}

/* The items' tuples lie side by side in the order of the scan, and duplicates may share one. */
static void
take_items(IndexReader *reader, IndexScanDesc scan, const BTScanPosItem *first, int step, int count)
{
	Batch *batch = reader->batch;
	const char *tuples = ((BTScanOpaque) scan->opaque)->currTuples;
	int last_offset = first[(ptrdiff_t) (count - 1) * step].tupleOffset;
	Size size =
		last_offset - first->tupleOffset + IndexTupleSize((IndexTuple) (tuples + last_offset));
	char *copy = memcpy(arena_alloc(reader->copies, size, MAXIMUM_ALIGNOF),
						tuples + first->tupleOffset, size);

	for (int c = 0; c < batch->ncolumns; c++)
	{
		Column column = batch->columns[c];

		for (int i = 0; i < count && column.values; i++)
		{
			int offset = first[(ptrdiff_t) i * step].tupleOffset - first->tupleOffset;
			int row = batch->nrows + i;

			column.values[row] = index_getattr((IndexTuple) (copy + offset), c + 1,
											   scan->xs_itupdesc, &column.nulls[row]);
		}
	}
	batch->nrows += count;
}

int
index_reader_advance(IndexReader *reader, IndexOnlyScanState *node, int max_rows)
{
	int step =
		ScanDirectionIsBackward(((IndexOnlyScan *) node->ss.ps.plan)->indexorderdir) ? -1 : 1;
	Batch *batch = reader->batch;

	arena_reset(reader->copies);
	batch->nrows = 0;
	while (!reader->exhausted && batch->nrows < max_rows &&
		   reader->copies->used < BATCH_VALUE_BYTES / 2)
	{
		TupleTableSlot *slot = next_scan_tuple(&node->ss.ps);

		reader->exhausted = TupIsNull(slot);
		if (!reader->exhausted)
		{
			/* The cursor is on the tuple that core returned. */
			BTScanPos list = &((BTScanOpaque) node->ioss_ScanDesc->opaque)->currPos;
			const BTScanPosItem *first = &list->items[list->itemIndex];
			int more = pass_visible_items(node, step, max_rows - batch->nrows - 1);

			take_items(reader, node->ioss_ScanDesc, first, step, more + 1);
		}
	}
	return batch->nrows;
}
