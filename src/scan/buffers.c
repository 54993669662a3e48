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
#include "utils/rel.h"

#include "scan/heap_reader.h"

/* Buffers that were in use when the pages were read leave gaps between them. */
#define MAX_GAP 8

/* Linux maps so many at each page fault. */
#define MAPPED_PAGES 8

/* Buffers are unmapped so many at a time, if at least so many of them were read. */
#define STRETCH_PAGES 256
#define MIN_UNMAPPED_PAGES 24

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

void
expect_next_buffers(Buffer buffer)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	int head_bytes = ((PageHeader) BufferGetPage(buffer))->pd_lower + CACHE_LINE_BYTES / 2;

	if (BufferIsLocal(buffer))
		return;

	/* A prefetch does nothing where this process has yet to map the page, but a read maps it. */
	if (block % MAPPED_PAGES == 0 && find_nearby(buffer + MAPPED_PAGES, block + MAPPED_PAGES))
		(void) *(volatile char *) BufferGetPage(Min(buffer + MAPPED_PAGES + 2, NBuffers));

	buffer = find_nearby(buffer + 2, block + 2);
	for (int offset = 0; offset < head_bytes && buffer; offset += CACHE_LINE_BYTES)
		prefetch(BufferGetPage(buffer) + offset);
}

/*
 * The leader waits for a worker to exit, of which unmapping its buffers can be a seventh of the
 * scan's time.  Doing that during the scan costs less, and the others take more of the pages
 * meanwhile.  It keeps one stretch behind, since the batch's pages have yet to be deformed.
 */
void
unmap_earlier_buffers(Buffer buffer)
{
#ifdef __linux__
	static int stretch;
	static int pages_read;
	static char *finished;

	if (buffer / STRETCH_PAGES != stretch && pages_read >= MIN_UNMAPPED_PAGES)
	{
		if (finished)
			(void) madvise(finished, (Size) STRETCH_PAGES * BLCKSZ, MADV_DONTNEED);

		/* Only what lies within the buffers is sure to be shared, and so to keep its contents. */
		finished = stretch + 2 > NBuffers / STRETCH_PAGES ?
					   NULL :
					   (char *) TYPEALIGN(MAPPED_PAGES * BLCKSZ,
										  BufferGetPage(stretch * STRETCH_PAGES + 1));
	}
	pages_read = buffer / STRETCH_PAGES == stretch ? pages_read + 1 : 1;
	stretch = buffer / STRETCH_PAGES;
#endif
}

void
expect_tuple(int64 guess, BlockNumber block, OffsetNumber offset, bool is_near)
{
	Page page;

	if (is_near)
		guess = find_nearby(guess, block);
	if (guess <= 0 || guess > NBuffers || offset > MaxHeapTuplesPerPage)
		return;
	page = BufferGetPage((Buffer) guess);
	if (is_near)
	{
		/* Without a pin this may be any number, but it is only prefetched. */
		page += ItemIdGetOffset(PageGetItemId(page, offset));
		prefetch(page + CACHE_LINE_BYTES - 1);
	}
	else
	{
		prefetch(GetBufferDescriptor(guess - 1));
		prefetch(PageGetItemId(page, offset));
	}
	prefetch(page);
}
