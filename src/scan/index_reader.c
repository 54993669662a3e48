/*
 * index_reader.c
 *	  Collects a btree's tuples in batches, in a form that the deformer can read.
 *
 * Asking a btree for one tuple makes it list all the matches of a leaf page.  We take those that
 * follow on the list for as long as their heap pages are all-visible, and move its cursor past
 * them.  Core finds the next one, and so makes every visit to the heap.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/visibilitymap.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/rel.h"

#include "scan/index_reader.h"

#define HEADER_SIZE MAXALIGN(SizeofHeapTupleHeader)
#define HEADER_SIZE_WITH_NULLS MAXALIGN(SizeofHeapTupleHeader + sizeof(IndexAttributeBitMapData))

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

/* Moves the cursor over at most that many items that need no visit to the heap, and counts them. */
static int
pass_visible_items(IndexScanDesc scan, int step, int limit, Buffer *map_page)
{
	BTScanPos list = &((BTScanOpaque) scan->opaque)->currPos;
	int left = step > 0 ? list->lastItem - list->itemIndex : list->itemIndex - list->firstItem;
	BlockNumber visible_block = InvalidBlockNumber;
	int count = 0;

	for (; count < Min(left, limit); count++, list->itemIndex += step)
	{
		BlockNumber block = ItemPointerGetBlockNumber(&list->items[list->itemIndex + step].heapTid);

		if (block == visible_block)
			continue;
		if (!VM_ALL_VISIBLE(scan->heapRelation, block, map_page))
			break;
		if (IsolationIsSerializable())
			PredicateLockPage(scan->heapRelation, block, scan->xs_snapshot);
		visible_block = block;
	}
	pgstat_count_index_tuples(scan->indexRelation, count);
	return count;
}

/*
 * An index tuple's values are laid out as a heap tuple's are.  The deformer reads only the last
 * fields of a heap tuple's header, and those fit in the place of the index tuple's.
 */
static HeapTupleHeader
as_heap_tuple(char *copy, IndexTuple entry, int natts)
{
	bool has_nulls = IndexTupleHasNulls(entry);
	uint8 header_size = has_nulls ? HEADER_SIZE_WITH_NULLS : HEADER_SIZE;
	HeapTupleHeader tuple =
		(HeapTupleHeader) (copy + IndexInfoFindDataOffset(entry->t_info) - header_size);

	tuple->t_infomask2 = (uint16) natts;
	tuple->t_infomask = has_nulls ? HEAP_HASNULL : 0;
	tuple->t_hoff = header_size;
	if (has_nulls)
		memcpy(tuple->t_bits, entry + 1, sizeof(IndexAttributeBitMapData));
	return tuple;
}

/* The items' tuples lie side by side in the order of the scan, and duplicates may share one. */
void
take_index_tuples(HeapReader *reader, IndexScanDesc scan, int step, int max_rows, Buffer *map_page)
{
	BTScanOpaque btree = scan->opaque;
	const BTScanPosItem *item = &btree->currPos.items[btree->currPos.itemIndex];
	int count = 1 + pass_visible_items(scan, step, max_rows - reader->ntuples - 1, map_page);
	int natts = scan->xs_itupdesc->natts;
	char *first = btree->currTuples + item->tupleOffset;
	char *last = btree->currTuples + btree->currPos.items[btree->currPos.itemIndex].tupleOffset;
	Size size = last - first + IndexTupleSize((IndexTuple) last);
	char *copy = (char *) arena_alloc(reader->copies, HEADER_SIZE + size, MAXIMUM_ALIGNOF);

	copy = memcpy(copy + HEADER_SIZE, first, size);
	for (int i = 0; i < count; i++, item += step)
	{
		char *entry = btree->currTuples + item->tupleOffset;

		reader->tuples[reader->ntuples++] =
			as_heap_tuple(copy + (entry - first), (IndexTuple) entry, natts);
	}
}

int
index_reader_advance(HeapReader *reader, IndexOnlyScanState *node, int max_rows)
{
	int step =
		ScanDirectionIsBackward(((IndexOnlyScan *) node->ss.ps.plan)->indexorderdir) ? -1 : 1;

	if (reader->exhausted)
		return 0;
	heap_reader_release(reader);
	while (!reader->exhausted && heap_reader_has_room(reader, max_rows))
	{
		TupleTableSlot *slot = next_scan_tuple(&node->ss.ps);

		reader->exhausted = TupIsNull(slot);
		if (!reader->exhausted)
			take_index_tuples(reader, node->ioss_ScanDesc, step, max_rows, &node->ioss_VMBuffer);
	}
	return reader->ntuples;
}
