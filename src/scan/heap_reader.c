/*
 * heap_reader.c
 *	  Collects a scan node's heap tuples in batches, before its qual and target list see them.
 *
 * Core still shares pages among workers, decides visibility and takes predicate locks.  Asking a
 * Seq Scan or a Bitmap Heap Scan for one tuple makes it list all the visible ones of the page.  We
 * take the rest of that list ourselves, and move its cursor past them.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "scan/heap_reader.h"

/* If its pages hold fewer rows, a batch from an index goes on with copies of tuples. */
#define MIN_BATCH_ROWS (BATCH_ROWS / 4)

/* A parallel scan of a large table claims this many pages at once, or that part of those left. */
#define CLAIMED_PAGES 2048
#define CLAIMED_SHARE 64
#define MIN_LENGTHENED_PAGES 4096

bool
heap_reader_supports(PlanState *node)
{
	if (node->state->es_epq_active)
		return false;
	if (IsA(node, CteScanState))
		return true;
	return (IsA(node, SeqScanState) || IsA(node, BitmapHeapScanState) ||
			IsA(node, IndexScanState)) &&
		   ((ScanState *) node)->ss_currentRelation->rd_tableam == GetHeapamTableAmRoutine() &&
		   IsMVCCSnapshot(node->state->es_snapshot);
}

HeapReader *
heap_reader_create(void)
{
	HeapReader *reader = palloc0(sizeof(HeapReader));

	reader->copies = arena_create();
	return reader;
}

/* A fair share of the buffer pool, allowing for several scans in each backend. */
static int
pins_allowed(Relation table)
{
	int share =
		RelationUsesLocalBuffers(table) ? num_temp_buffers / 64 : NBuffers / MaxBackends / 8;

	return Max(Min(share, MAX_PINS), 1);
}

static void
forget_tuples(HeapReader *reader)
{
	while (reader->npins > 0)
		ReleaseBuffer(reader->pins[--reader->npins]);
	arena_reset(reader->copies);
	reader->ntuples = 0;
}

void
heap_reader_release(HeapReader *reader)
{
	forget_tuples(reader);
	reader->exhausted = reader->finds_pages = false;
}

static void
pin_page(HeapReader *reader, Buffer buffer)
{
	IncrBufferRefCount(buffer);
	reader->pins[reader->npins++] = buffer;
}

/* Takes tuples from the scan's list of visible ones, and returns how many.  The page is pinned. */
static int
take_listed_tuples(HeapReader *reader, HeapScanDesc scan, int first, int max_rows)
{
	Page page = BufferGetPage(scan->rs_cbuf);
	int count = Min((int) scan->rs_ntuples - first, max_rows - reader->ntuples);
	HeapTupleHeader *tuples = reader->tuples + reader->ntuples;
	uint32 *lengths = reader->lengths + reader->ntuples;

	for (int i = 0; i < count; i++)
	{
		ItemId item = PageGetItemId(page, scan->rs_vistuples[first + i]);

		tuples[i] = (HeapTupleHeader) PageGetItem(page, item);
		lengths[i] = ItemIdGetLength(item);
	}
	for (int i = 0; i < count && reader->tids; i++)
		ItemPointerSet(&reader->tids[reader->ntuples + i], scan->rs_cblock,
					   scan->rs_vistuples[first + i]);
	reader->ntuples += count;
	return count;
}

/*
 * A process maps several pages at each fault.  Core's short claims, which end as single pages,
 * would make every participant map the same ones.  But they suit a small table of which few rows
 * pass, as those may lie together: a batch is then kept small too.
 */
static void
lengthen_claims(HeapScanDesc scan, int max_rows)
{
	ParallelBlockTableScanWorker own = scan->rs_parallelworkerdata;
	uint64 left = scan->rs_nblocks - Min(own->phsw_nallocated, scan->rs_nblocks);

	if (scan->rs_nblocks >= MIN_LENGTHENED_PAGES || max_rows == BATCH_ROWS)
		own->phsw_chunk_size = Max(own->phsw_chunk_size, Min(left / CLAIMED_SHARE, CLAIMED_PAGES));
}

static BlockNumber
next_block(HeapScanDesc scan)
{
	Relation table = scan->rs_base.rs_rd;
	ParallelBlockTableScanDesc shared = (ParallelBlockTableScanDesc) scan->rs_base.rs_parallel;
	BlockNumber next = scan->rs_inited ? scan->rs_cblock + 1 : 0;

	if (shared == NULL)
		return next < scan->rs_nblocks ? next : InvalidBlockNumber;
	if (!scan->rs_inited)
		table_block_parallelscan_startblock_init(table, scan->rs_parallelworkerdata, shared);
	return table_block_parallelscan_nextpage(table, scan->rs_parallelworkerdata, shared);
}

/* Where all of a page is visible, core's list would only name each of its tuples. */
static bool
take_visible_page(HeapReader *reader, HeapScanDesc scan, int max_rows)
{
	Page page = BufferGetPage(scan->rs_cbuf);
	Size ntuples = reader->ntuples;
	int nitems;
	bool takes;

	LockBuffer(scan->rs_cbuf, BUFFER_LOCK_SHARE);
	nitems = PageGetMaxOffsetNumber(page);
	takes = is_visible_to_all(page, scan->rs_base.rs_snapshot) && !reader->tids &&
			reader->ntuples + nitems <= max_rows;
	nitems = takes ? nitems : 0;

	UNROLLED
	for (int i = 0; i < nitems; i++)
	{
		ItemIdData item = ((PageHeader) page)->pd_linp[i];

		reader->tuples[ntuples] = (HeapTupleHeader) (page + ItemIdGetOffset(&item));
		reader->lengths[ntuples] = ItemIdGetLength(&item);
		ntuples += ItemIdIsNormal(&item);
	}
	LockBuffer(scan->rs_cbuf, BUFFER_LOCK_UNLOCK);

	if (ntuples > (Size) reader->ntuples)
		pin_page(reader, scan->rs_cbuf);
	reader->ntuples = (int) ntuples;
	return takes;
}

/*
 * Moves the scan to its next page as core would, and returns false at the end.  After one that was
 * not cached the rest are left to core, which reads ahead.
 */
static bool
find_next_page(HeapReader *reader, HeapScanDesc scan, int max_rows)
{
	Relation table = scan->rs_base.rs_rd;
	BlockNumber block = next_block(scan);
	int64 guess = scan->rs_inited ? (int64) scan->rs_cbuf + block - scan->rs_cblock : 0;
	int64 reads = pgBufferUsage.shared_blks_read;

	CHECK_FOR_INTERRUPTS();
	if (BufferIsValid(scan->rs_cbuf))
		ReleaseBuffer(scan->rs_cbuf);
	scan->rs_cbuf = InvalidBuffer;
	scan->rs_cblock = block;
	scan->rs_inited = BlockNumberIsValid(block);
	if (!scan->rs_inited)
		return false;

	scan->rs_cbuf = read_guessed_buffer(table, block, guess);
	reader->finds_pages = pgBufferUsage.shared_blks_read == reads;
	ItemPointerSetBlockNumber(&scan->rs_ctup.t_self, block);
	expect_next_buffers(scan->rs_cbuf);
	scan->rs_ntuples = 0;
	scan->rs_cindex = -1;
	if (!reader->finds_pages || !take_visible_page(reader, scan, max_rows))
		list_visible_tuples(scan);
	return true;
}

/* Takes tuples from at most one page, and returns false at the end. */
static bool
read_page(HeapReader *reader, HeapScanDesc scan, TupleTableSlot *slot, int max_rows)
{
	Relation table = scan->rs_base.rs_rd;

	/* A table that is too large to stay cached has a ring of buffers, and may start anywhere. */
	if (!scan->rs_inited)
		reader->finds_pages = CAN_LIST_VISIBLE_TUPLES && scan->rs_strategy == NULL &&
							  !RelationUsesLocalBuffers(table);
	else if (scan->rs_base.rs_parallel)
		lengthen_claims(scan, max_rows);

	if (reader->finds_pages && (!scan->rs_inited || scan->rs_cindex + 1 == scan->rs_ntuples))
		return find_next_page(reader, scan, max_rows);
	if (!table_scan_getnextslot(&scan->rs_base, ForwardScanDirection, slot))
		return false;
	if (!reader->finds_pages)
		expect_next_buffers(scan->rs_cbuf);

	/* The cursor is on the tuple that core returned, which we count with the rest. */
	pin_page(reader, scan->rs_cbuf);
	scan->rs_cindex += take_listed_tuples(reader, scan, (int) scan->rs_cindex, max_rows) - 1;
	if (pgstat_should_count_relation(table))
		tuples_returned_count(table)--;
	return true;
}

static void
read_sequentially(HeapReader *reader, ScanState *node, int max_rows)
{
	Relation table = node->ss_currentRelation;
	int max_pins = pins_allowed(table);
	int page_rows = 0;
	HeapScanDesc scan;

	/* A parallel scan got its descriptor along with the shared memory. */
	if (node->ss_currentScanDesc == NULL)
		node->ss_currentScanDesc = table_beginscan(table, node->ps.state->es_snapshot, 0, NULL);
	scan = (HeapScanDesc) node->ss_currentScanDesc;
	Assert(scan->rs_base.rs_flags & SO_ALLOW_PAGEMODE);

	/* A batch ends early rather than take part of a page. */
	while (!reader->exhausted && reader->ntuples + page_rows + page_rows / 8 < max_rows &&
		   reader->npins < max_pins)
	{
		int before = reader->ntuples;

		reader->exhausted = !read_page(reader, scan, node->ss_ScanTupleSlot, max_rows);
		page_rows = reader->ntuples - before;
		if (page_rows > 0 && scan->rs_base.rs_parallel && IsParallelWorker())
			unmap_earlier_buffers(scan->rs_cbuf);
	}
	if (pgstat_should_count_relation(table))
		tuples_returned_count(table) += reader->ntuples;
}

TupleTableSlot *
next_scan_tuple(PlanState *node)
{
	ExprState *qual = node->qual;
	ProjectionInfo *projection = node->ps_ProjInfo;
	TupleTableSlot *slot;

	node->qual = NULL;
	node->ps_ProjInfo = NULL;
	slot = node->ExecProcNodeReal(node);
	node->qual = qual;
	node->ps_ProjInfo = projection;
	return slot;
}

bool
heap_reader_pin(HeapReader *reader, Relation table, Buffer buffer)
{
	if (reader->npins > 0 && reader->pins[reader->npins - 1] == buffer)
		return true;
	if (!BufferIsValid(buffer) || reader->npins >= pins_allowed(table))
		return false;
	pin_page(reader, buffer);
	return true;
}

void
heap_reader_add(HeapReader *reader, const HeapTupleData *tuple, bool lasts)
{
	if (reader->tids)
		reader->tids[reader->ntuples] = tuple->t_self;
	reader->lengths[reader->ntuples] = tuple->t_len;
	reader->tuples[reader->ntuples++] =
		lasts ? tuple->t_data :
				memcpy(arena_alloc(reader->copies, tuple->t_len, MAXIMUM_ALIGNOF), tuple->t_data,
					   tuple->t_len);
}

/* Returns whether the tuple's page is pinned; if not, it was copied. */
static bool
take_tuple(HeapReader *reader, Relation table, TupleTableSlot *slot)
{
	HeapTuple tuple = ExecFetchSlotHeapTuple(slot, false, NULL);
	bool pinned = heap_reader_pin(reader, table, ((BufferHeapTupleTableSlot *) slot)->buffer);

	Assert(TTS_IS_BUFFERTUPLE(slot));
	heap_reader_add(reader, tuple, pinned);
	return pinned;
}

static void
take_rest_of_bitmap_page(HeapReader *reader, BitmapHeapScanState *node, int max_rows)
{
	HeapScanDesc scan = (HeapScanDesc) node->ss.ss_currentScanDesc;
	Relation table = node->ss.ss_currentRelation;
	int more;

	if (bitmap_page_needs_recheck(node))
		return;

	/* The cursor is after the tuple that core returned. */
	more = take_listed_tuples(reader, scan, (int) scan->rs_cindex, max_rows);
	scan->rs_cindex += more;
	if (pgstat_should_count_relation(table))
		tuples_fetched_count(table) += more;
}

static void
read_through_index(HeapReader *reader, ScanState *node, int max_rows)
{
	int max_pins = pins_allowed(node->ss_currentRelation);

	while (heap_reader_has_room(reader, max_rows) &&
		   (reader->npins < max_pins || reader->ntuples < MIN_BATCH_ROWS))
	{
		TupleTableSlot *slot = next_scan_tuple(&node->ps);

		reader->exhausted = TupIsNull(slot);
		if (reader->exhausted)
			return;
		if (take_tuple(reader, node->ss_currentRelation, slot) && IsA(node, BitmapHeapScanState))
			take_rest_of_bitmap_page(reader, (BitmapHeapScanState *) node, max_rows);
	}
}

/* A minimal tuple is a heap tuple without its first bytes. */
static void
take_minimal_tuple(HeapReader *reader, TupleTableSlot *slot)
{
	MinimalTuple tuple = ExecFetchSlotMinimalTuple(slot, NULL);
	char *copy = arena_alloc(reader->copies, MINIMAL_TUPLE_OFFSET + tuple->t_len, MAXIMUM_ALIGNOF);

	Assert(TTS_IS_MINIMALTUPLE(slot));
	memcpy(copy + MINIMAL_TUPLE_OFFSET, tuple, tuple->t_len);
	reader->lengths[reader->ntuples] = MINIMAL_TUPLE_OFFSET + tuple->t_len;
	reader->tuples[reader->ntuples++] = (HeapTupleHeader) copy;
}

/* Rows that the CTE has stored already are taken without the copy that the node would make. */
static void
read_cte(HeapReader *reader, CteScanState *node, int max_rows)
{
	Tuplestorestate *store = node->leader->cte_table;

	while (heap_reader_has_room(reader, max_rows))
	{
		TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

		tuplestore_select_read_pointer(store, node->readptr);
		if (tuplestore_ateof(store) || !tuplestore_gettupleslot(store, true, false, slot))
			slot = next_scan_tuple(&node->ss.ps);

		reader->exhausted = TupIsNull(slot);
		if (reader->exhausted)
			return;
		take_minimal_tuple(reader, slot);
	}
}

int
heap_reader_advance(HeapReader *reader, ScanState *node, int max_rows)
{
	forget_tuples(reader);
	if (reader->exhausted)
		return 0;

	if (IsA(node, SeqScanState))
		read_sequentially(reader, node, max_rows);
	else if (IsA(node, CteScanState))
		read_cte(reader, (CteScanState *) node, max_rows);
	else
		read_through_index(reader, node, max_rows);
	return reader->ntuples;
}
