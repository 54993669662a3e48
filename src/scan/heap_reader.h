/*
 * heap_reader.h
 *	  Collects a scan node's heap tuples in batches, before its qual and target list see them.
 */
#ifndef SKEWSALT_SCAN_HEAP_READER_H
#define SKEWSALT_SCAN_HEAP_READER_H

#include "access/xact.h"
#include "nodes/execnodes.h"
#include "storage/bufpage.h"

#include "batch/arena.h"

#define MAX_PINS 16
#define CACHE_LINE_BYTES 64

typedef struct HeapReader
{
	int ntuples;
	HeapTupleHeader tuples[BATCH_ROWS];
	uint32 lengths[BATCH_ROWS];
	ItemPointerData *tids; /* if its owner has made room for them */

	int npins;
	Buffer pins[MAX_PINS];
	Arena *copies;	  /* of the tuples that lie in no pinned page */
	bool exhausted;	  /* asking core again would restart the scan */
	bool finds_pages; /* of a Seq Scan, in core's place */
} HeapReader;

/* Whether the node is a Seq Scan, a Bitmap Heap Scan or an Index Scan of a heap, or a CTE Scan. */
extern bool heap_reader_supports(PlanState *node);
extern HeapReader *heap_reader_create(void);

/* Moves on to the next visible tuples and returns their number, which is zero at the end. */
extern int heap_reader_advance(HeapReader *reader, ScanState *node, int max_rows);

extern void heap_reader_release(HeapReader *reader);

/*
 * For one who finds the tuples in another way.  A tuple is copied unless it lasts, as it does in a
 * page that the reader has agreed to pin.
 */
extern bool heap_reader_pin(HeapReader *reader, Relation table, Buffer buffer);
extern void heap_reader_add(HeapReader *reader, const HeapTupleData *tuple, bool lasts);

static inline bool
heap_reader_has_room(const HeapReader *reader, int max_rows)
{
	return reader->ntuples < max_rows && reader->copies->used < BATCH_VALUE_BYTES / 2;
}

/* For a locked page.  A serializable transaction must still check each tuple for conflicts. */
static inline bool
is_visible_to_all(Page page, Snapshot snapshot)
{
	return PageIsAllVisible(page) && !snapshot->takenDuringRecovery && !IsolationIsSerializable();
}

/* Runs the node as if it had no qual and no target list, which makes it return its scan tuple. */
extern TupleTableSlot *next_scan_tuple(PlanState *node);

/* buffers.c: as ReadBuffer().  Any number will do for a guess. */
extern Buffer read_guessed_buffer(Relation table, BlockNumber block, int64 guess);

/* Tells that the pages after this pinned one will be read next. */
extern void expect_next_buffers(Buffer buffer);

/* For each shared buffer that a worker reads and will not read again. */
extern void unmap_earlier_buffers(Buffer buffer);

/* To be told twice of a tuple that will be read: well before, and again when it is near. */
extern void expect_tuple(int64 guess, BlockNumber block, OffsetNumber offset, bool is_near);

#endif
