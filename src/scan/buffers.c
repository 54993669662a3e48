/*
 * buffers.c
 *	  Reads cached pages that follow each other with fewer cache misses and page faults.
 *
 * Most of a cached page's cost is cache misses: in the buffer table, and then in the page.  But
 * pages that were read in order mostly lie in ascending buffers, close together.  So a scan guesses
 * where the next ones are, prefetches them, and pins them without a lookup if the guess was right.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "pgstat.h"
#include "storage/buf_internals.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "scan/heap_reader.h"

/* Enough for the header and the line pointers of most pages. */
#define PAGE_HEAD_BYTES 320

/* Buffers that were in use when the pages were read leave gaps between them. */
#define MAX_GAP 8

/* A fault would map so many by itself. */
#define MIN_MAPPED_PAGES 8

/* Linux has it from 5.14, and refuses it before.  The C library's headers may be older. */
#if defined(__linux__) && !defined(MADV_POPULATE_READ)
#define MADV_POPULATE_READ 22
#endif

/* The first buffer from this one that may hold the block, or none.  It takes no lock. */
static Buffer
find_nearby(int64 from, BlockNumber block)
{
	for (int64 buffer = from; buffer > 0 && buffer <= Min(from + MAX_GAP, NBuffers); buffer++)
	{
		if (GetBufferDescriptor(buffer - 1)->tag.blockNum == block)
			return (Buffer) buffer;
	}
	return InvalidBuffer;
}

/* This way of pinning does not count as a use, so it is only for buffers whose count is full. */
Buffer
read_guessed_buffer(Relation table, BlockNumber block, int64 guess)
{
	Buffer buffer = find_nearby(guess, block);

	/* A temporary table can have the file number, and so the tags, of a permanent one. */
	if (buffer == InvalidBuffer || RelationUsesLocalBuffers(table) ||
		BUF_STATE_GET_USAGECOUNT(pg_atomic_read_u32(&GetBufferDescriptor(buffer - 1)->state)) <
			BM_MAX_USAGE_COUNT ||
		!read_recent_buffer(table, block, buffer))
		return ReadBuffer(table, block);
	pgstat_count_buffer_read(table);
	pgstat_count_buffer_hit(table);
	count_io_hit();
	return buffer;
}

/* A new process, as each worker is, would otherwise spend a third of a scan on page faults. */
static void
map_next_buffers(Buffer first, BlockNumber block, int wanted)
{
#ifdef MADV_POPULATE_READ
	static bool *is_mapped; /* for each MIN_MAPPED_PAGES buffers */
	int limit = Min(NBuffers - first, Min(wanted, MAX_MAPPED_PAGES - 1));
	int count = 1;

	if (is_mapped == NULL)
		is_mapped = MemoryContextAllocZero(TopMemoryContext, NBuffers / MIN_MAPPED_PAGES + 1);
	if (is_mapped[first / MIN_MAPPED_PAGES])
		return;

	while (count <= limit && GetBufferDescriptor(first + count - 1)->tag.blockNum == block + count)
		count++;
	if (count <= MIN_MAPPED_PAGES)
		return;
	(void) madvise(BufferGetPage(first), (Size) count * BLCKSZ, MADV_POPULATE_READ);
	memset(is_mapped + first / MIN_MAPPED_PAGES, true, count / MIN_MAPPED_PAGES);
#endif
}

void
expect_next_buffers(Buffer buffer, int count)
{
	BlockNumber block = BufferGetBlockNumber(buffer);

	if (BufferIsLocal(buffer) || count == 0)
		return;
	map_next_buffers(buffer, block, count);
	buffer = find_nearby(buffer + 2, block + 2);
	for (int offset = 0; offset < PAGE_HEAD_BYTES && buffer; offset += CACHE_LINE_BYTES)
		prefetch(BufferGetPage(buffer) + offset);
}
