/*
 * keyed_reader.c
 *	  Collects the tuples that have a join's keys, through a btree.
 *
 * Keys that differ only in their last column go to the btree as one array, which it searches in one
 * sweep.  The addresses that it finds are sorted, so that each heap page is visited once.  As for a
 * bitmap scan, an MVCC snapshot makes that safe without a pin on the index's page, and core's
 * functions follow HOT chains and take the predicate locks.
 *
 * Where the index covers the scan, or one row of each key will do, entries are taken as they come.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/nbtree.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/array.h"
#include "utils/spccache.h"

#include "scan/index_reader.h"
#include "scan/keyed_reader.h"
#include "scan/starting_user.h"

/* A claim is this part of the searches, so that a hot key has few others behind it. */
#define CLAIMS 128
#define MAX_CLAIMED 256

/* A page with fewer wanted tuples is not worth one of the few pins. */
#define TUPLES_WORTH_A_PIN 8

/* So many rows of a key are read before asking whether one of them has passed. */
#define FIRST_TRIES 4

/* The addresses of a first round, and of one after which the reader takes all that it can. */
#define FEW_ADDRESSES 32
#define MANY_ADDRESSES 8192

/* So many addresses ahead a tuple is prefetched, and twice as far ahead the way to it. */
#define PREFETCH_DISTANCE 3

#define OFFSET_BITS 16
#define block_of(address) ((BlockNumber) ((address) >> OFFSET_BITS))

struct KeyedReader
{
	IndexWay *way;
	IndexScanDesc scan;
	MemoryContext array_context;
	bool is_searching;

	pg_atomic_uint64 *next_search;
	pg_atomic_uint64 own_next_search;
	int search; /* the next of those that it has claimed */
	int claim_end;

	int64 *addresses;
	int capacity;
	int naddresses;
	int next_address;
	int64 buffer_offset; /* the last page's buffer, less its block */
	int next_prefetch;
	int prefetch_distance; /* zero until a page has had to be read */

	TupleTableSlot *slot;
	Buffer map_page;
	int rows_of_key;	  /* so far */
	int first_row_of_key; /* in the batch */
};

int
keyed_reader_capacity(void)
{
	return (int) Max(Min(get_hash_memory_limit() / 8, MaxAllocSize) / sizeof(uint64), BATCH_ROWS);
}

KeyedReader *
keyed_reader_create(IndexWay *way, PlanState *node, Oid starting_user,
					pg_atomic_uint64 *next_search)
{
	KeyedReader *reader = palloc0(sizeof(KeyedReader));

	for (int i = 0; i < way->nscan_keys; i++)
	{
		Oid user = switch_user(starting_user);
		ExprState *argument = ExecInitExpr(way->arguments[i], NULL);
		bool isnull = false;

		switch_user(user);
		if (argument)
			way->scan_keys[i].sk_argument = ExecEvalExpr(argument, node->ps_ExprContext, &isnull);
		way->scan_keys[i].sk_flags |= isnull ? SK_ISNULL : 0;
	}

	reader->way = way;
	reader->scan =
		begin_index_scan(way->table, way->index, node->state->es_snapshot, way->nscan_keys);
	reader->scan->xs_want_itup = way->covers;
	reader->slot = table_slot_create(way->table, NULL);
	reader->array_context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt search", ALLOCSET_DEFAULT_SIZES);
	reader->addresses = palloc(sizeof(uint64));
	pg_atomic_init_u64(&reader->own_next_search, 0);
	reader->next_search = next_search ? next_search : &reader->own_next_search;
	return reader;
}

void
keyed_reader_end(KeyedReader *reader)
{
	if (BufferIsValid(reader->map_page))
		ReleaseBuffer(reader->map_page);
	ExecDropSingleTupleTableSlot(reader->slot);
	index_endscan(reader->scan);
	index_close(reader->way->index, NoLock);
}

/* Moves on to a search that is wanted, and that no other participant makes. */
static bool
claim_search(KeyedReader *reader)
{
	int total = reader->way->list->nsearches;
	bool is_shared = reader->next_search != &reader->own_next_search;
	int size = is_shared ? Min(1 + total / CLAIMS, MAX_CLAIMED) : MAX_CLAIMED;

	for (;; reader->search++)
	{
		if (reader->search == reader->claim_end)
		{
			uint64 first = pg_atomic_fetch_add_u64(reader->next_search, size);

			if (first >= (uint64) total)
				return false;
			reader->search = (int) first;
			reader->claim_end = Min(reader->search + size, total);
		}
		if (reader->way->wanted[reader->search])
			return true;
	}
}

/* The last column's values in the claimed searches that agree with the next in all the others. */
static Datum
take_array(KeyedReader *reader)
{
	const IndexWay *way = reader->way;
	int last = way->nsearched - 1;
	Form_pg_attribute column = TupleDescAttr(way->table->rd_att, way->columns[last].attno - 1);
	Datum values[MAX_CLAIMED];
	int first = reader->search;
	int count = 0;

	for (; reader->search < reader->claim_end &&
		   key_list_common_columns(way->list, first, reader->search) == last;
		 reader->search++)
	{
		values[count] = searched_values(way->list, reader->search)[last];
		count += way->wanted[reader->search];
	}
	return PointerGetDatum(construct_array(values, count, column->atttypid, column->attlen,
										   column->attbyval, column->attalign));
}

static bool
start_search(KeyedReader *reader)
{
	IndexWay *way = reader->way;
	int next;
	ScanKey last = NULL;
	const Datum *values;

	if (!claim_search(reader))
		return false;

	values = searched_values(way->list, reader->search);
	for (int i = 0; i < way->nscan_keys; i++)
	{
		if (way->arguments[i])
			continue;
		last = &way->scan_keys[i];
		last->sk_argument = *values++;
		last->sk_flags = 0;
	}

	next = reader->search + 1;
	if (last && !way->one_row_each && next < reader->claim_end &&
		key_list_common_columns(way->list, reader->search, next) == way->nsearched - 1)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->array_context);

		MemoryContextReset(reader->array_context);
		last->sk_argument = take_array(reader);
		last->sk_flags = SK_SEARCHARRAY;
		MemoryContextSwitchTo(caller);
	}
	else
		reader->search = next;

	index_rescan(reader->scan, way->scan_keys, way->nscan_keys, NULL, 0);
	reader->rows_of_key = 0;
	return true;
}

static ItemPointer
next_entry(KeyedReader *reader)
{
	while (reader->is_searching || start_search(reader))
	{
		ItemPointer address = index_getnext_tid(reader->scan, ForwardScanDirection);

		CHECK_FOR_INTERRUPTS();
		reader->is_searching = address != NULL;
		if (address)
			return address;
	}
	return NULL;
}

/* Takes the address that the btree has just returned, and the rest of those from its page. */
static void
take_addresses(KeyedReader *reader)
{
	BTScanPos list = &((BTScanOpaque) reader->scan->opaque)->currPos;
	int count = Min(list->lastItem - list->itemIndex + 1, reader->capacity - reader->naddresses);
	BTScanPosItem *items = &list->items[list->itemIndex];
	int64 *addresses = &reader->addresses[reader->naddresses];

	for (int i = 0; i < count; i++)
		addresses[i] = (int64) ItemPointerGetBlockNumber(&items[i].heapTid) << OFFSET_BITS |
					   ItemPointerGetOffsetNumber(&items[i].heapTid);
	reader->naddresses += count;
	list->itemIndex += count - 1;
	pgstat_count_index_tuples(reader->way->index, count - 1);
}

/* It takes few at first, as few rows may be wanted.  But each round may visit the same pages. */
static bool
collect_addresses(KeyedReader *reader)
{
	int wanted =
		reader->capacity < MANY_ADDRESSES ? Max(reader->capacity * 16, FEW_ADDRESSES) : INT_MAX;

	reader->capacity = Min(wanted, keyed_reader_capacity());
	reader->addresses = repalloc(reader->addresses, reader->capacity * sizeof(int64));
	reader->naddresses = reader->next_address = reader->next_prefetch = 0;
	while (reader->naddresses < reader->capacity && next_entry(reader) != NULL)
		take_addresses(reader);
	sort_words(reader->addresses, reader->naddresses, OFFSET_BITS);
	return reader->naddresses > 0;
}

static int
end_of_page(const KeyedReader *reader, int first)
{
	int end = first + 1;

	while (end < reader->naddresses &&
		   block_of(reader->addresses[end]) == block_of(reader->addresses[first]))
		end++;
	return end;
}

/* Asking for a cached page ahead of time only costs, so that begins with the first that is not. */
static Buffer
read_next_page(KeyedReader *reader)
{
	Relation table = reader->way->table;
	int64 reads = pgBufferUsage.shared_blks_read;
	BlockNumber wanted = block_of(reader->addresses[reader->next_address]);
	Buffer buffer = read_guessed_buffer(table, wanted, reader->buffer_offset + wanted);
	int pages = reader->next_prefetch <= reader->next_address ? reader->prefetch_distance : 1;

	reader->buffer_offset = (int64) buffer - wanted;
	if (pgBufferUsage.shared_blks_read > reads && reader->prefetch_distance == 0)
		reader->prefetch_distance = get_tablespace_io_concurrency(table->rd_rel->reltablespace);
	if (reader->next_prefetch <= reader->next_address)
		reader->next_prefetch = end_of_page(reader, reader->next_address);
	for (; pages > 0 && reader->prefetch_distance > 0 && reader->next_prefetch < reader->naddresses;
		 pages--)
	{
		BlockNumber block = block_of(reader->addresses[reader->next_prefetch]);

		/* The kernel reads ahead by itself where pages follow each other. */
		if (block != block_of(reader->addresses[reader->next_prefetch - 1]) + 1)
			(void) PrefetchBuffer(table, MAIN_FORKNUM, block);
		reader->next_prefetch = end_of_page(reader, reader->next_prefetch);
	}
	return buffer;
}

/*
 * Where all of a page is visible, the tuple need not be touched, which would mostly miss the cache.
 * Vacuum may have freed its line pointer since we left the index.
 */
static bool
find_plain_tuple(Page page, HeapTuple tuple)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(&tuple->t_self);
	ItemId item = PageGetItemId(page, offset);

	if (offset > PageGetMaxOffsetNumber(page) || !ItemIdIsNormal(item))
		return false;
	tuple->t_data = (HeapTupleHeader) PageGetItem(page, item);
	tuple->t_len = ItemIdGetLength(item);
	return true;
}

static inline void
expect_address(const KeyedReader *reader, int position, bool is_near)
{
	int64 address = reader->addresses[Min(position, reader->naddresses - 1)];

	expect_tuple(reader->buffer_offset + block_of(address), block_of(address),
				 (OffsetNumber) address, is_near);
}

static void
visit_page(KeyedReader *reader, HeapReader *tuples, int max_rows)
{
	Relation table = reader->way->table;
	Snapshot snapshot = reader->scan->xs_snapshot;
	int first = reader->next_address;
	int end = Min(end_of_page(reader, first), first + max_rows - tuples->ntuples);
	Buffer buffer = read_next_page(reader);
	Page page = BufferGetPage(buffer);
	bool is_pinned = end - first >= TUPLES_WORTH_A_PIN && heap_reader_pin(tuples, table, buffer);
	bool is_all_visible;

	if (is_pinned)
		expect_next_buffers(buffer);
	heap_page_prune_opt(table, buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	is_all_visible = is_visible_to_all(page, snapshot);
	for (; reader->next_address < end; reader->next_address++)
	{
		int64 address = reader->addresses[reader->next_address];
		ItemPointerData root;
		HeapTupleData tuple;

		if (!is_pinned)
		{
			expect_address(reader, reader->next_address + 2 * PREFETCH_DISTANCE, false);
			expect_address(reader, reader->next_address + PREFETCH_DISTANCE, true);
		}
		ItemPointerSet(&root, block_of(address), (OffsetNumber) address);
		tuple.t_self = root;
		if (!(is_all_visible && find_plain_tuple(page, &tuple)) &&
			!heap_hot_search_buffer(&root, table, buffer, snapshot, &tuple, NULL, true))
			continue;
		heap_reader_add(tuples, &tuple, is_pinned);
		pgstat_count_heap_fetch(reader->way->index);
	}
	UnlockReleaseBuffer(buffer);
}

/* Returns whether the entry's row is visible. */
static bool
take_entry(KeyedReader *reader, ItemPointer address, HeapReader *tuples, int max_rows)
{
	const IndexWay *way = reader->way;
	BlockNumber block = ItemPointerGetBlockNumber(address);

	if (way->covers && VM_ALL_VISIBLE(way->table, block, &reader->map_page))
	{
		if (IsolationIsSerializable())
			PredicateLockPage(way->table, block, reader->scan->xs_snapshot);
	}
	else if (!index_fetch_heap(reader->scan, reader->slot))
		return false;

	if (way->covers)
		take_index_tuples(tuples, reader->scan, 1, way->one_row_each ? 0 : max_rows,
						  &reader->map_page);
	else
		heap_reader_add(tuples, ExecFetchSlotHeapTuple(reader->slot, false, NULL), false);
	return true;
}

static void
take_entries(KeyedReader *reader, HeapReader *tuples, int max_rows)
{
	const IndexWay *way = reader->way;
	ItemPointer address;

	reader->first_row_of_key = 0;
	while (heap_reader_has_room(tuples, max_rows) && (address = next_entry(reader)) != NULL)
	{
		if (reader->rows_of_key == 0)
			reader->first_row_of_key = tuples->ntuples;
		if (!take_entry(reader, address, tuples, max_rows) || !way->one_row_each)
			continue;

		reader->is_searching = way->has_conditions;
		reader->rows_of_key += reader->rows_of_key < INT_MAX;
		if (reader->rows_of_key >= FIRST_TRIES && pg_popcount32(reader->rows_of_key) == 1)
			return;
	}
}

int
keyed_reader_advance(KeyedReader *reader, HeapReader *tuples, int max_rows)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(reader));

	heap_reader_release(tuples);
	if (reader->way->covers || reader->way->one_row_each)
		take_entries(reader, tuples, max_rows);
	else
	{
		while (heap_reader_has_room(tuples, max_rows) &&
			   (tuples->npins < MAX_PINS || tuples->ntuples < BATCH_ROWS / 4) &&
			   (reader->next_address < reader->naddresses || collect_addresses(reader)))
		{
			CHECK_FOR_INTERRUPTS();
			visit_page(reader, tuples, max_rows);
		}
	}
	MemoryContextSwitchTo(caller);
	return tuples->ntuples;
}

void
keyed_reader_note_passed(KeyedReader *reader, const Selection *passed)
{
	if (reader->way->one_row_each && passed->count > 0 &&
		passed->rows[passed->count - 1] >= reader->first_row_of_key)
		reader->is_searching = false;
}
