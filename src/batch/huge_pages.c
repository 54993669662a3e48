/*
 * huge_pages.c
 *	  Has the memory that a large statement is about to allocate come in huge pages.
 *
 * A page fault for each 4 kB can be a tenth of a statement's time, above all in a worker, whose
 * memory is all new.  An extension cannot give memory contexts another source than malloc.  So we
 * leave untouched addresses at the top of glibc's heap, and advise Linux of them.
 *
 * That and giving them back cost a millisecond, which a statement that reuses memory does not earn.
 * So after its first time, a process waits for its heap to grow.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "batch/huge_pages.h"

#if defined(__linux__) && defined(__GLIBC__)

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES ((Size) 2 * 1024 * 1024)
#define MAX_RESERVED_BYTES (8 * HUGE_PAGE_BYTES)

/* The least that a use of them costs, and how many times its cost must pass before the next. */
#define USE_MICROSECONDS 1000
#define REST_FACTOR 20

static bool is_new = true;
static char *top_at_start; /* of the heap, as the latest statement began */
static TimestampTz rests_until;

/* The advised addresses, while a statement uses them. */
static char *start;
static char *end;

/* Keeps malloc from the addresses below them, if those have never been touched. */
static void *padding;

/* Trimming makes a system call for each hole in the heap, of which there may be thousands. */
static void
give_back(void *unused)
{
	free(padding);
	if (!IsParallelWorker() && start < end)
	{
		TimestampTz began = GetCurrentTimestamp();

		(void) madvise(start, end - start, MADV_NOHUGEPAGE);
		malloc_trim(HUGE_PAGE_BYTES);
		rests_until = began + REST_FACTOR * (GetCurrentTimestamp() - began + USE_MICROSECONDS);
	}
	padding = start = end = NULL;
}

static bool
needs_addresses(void)
{
	char *top = sbrk(0);

	if (is_new || start != NULL)
		return top != end;
	return top >= top_at_start + HUGE_PAGE_BYTES && GetCurrentTimestamp() >= rests_until;
}

void
prepare_huge_pages(MemoryContext statement, bool looks_large)
{
	top_at_start = sbrk(0);
	if (is_new && looks_large)
		use_huge_pages(statement);
}

void
use_huge_pages(MemoryContext statement)
{
	static MemoryContextCallback callback = {give_back};
	Size size = Min(get_hash_memory_limit(), MAX_RESERVED_BYTES);
	char *volatile block;

	if (size < 2 * HUGE_PAGE_BYTES || !needs_addresses())
		return;
	if (start == NULL)
	{
		start = (char *) TYPEALIGN(HUGE_PAGE_BYTES, sbrk(0));
		MemoryContextRegisterResetCallback(statement, &callback);
	}

	/* Having unmapped a block, malloc takes smaller ones from its heap, and keeps that room. */
	block = malloc(size + BLCKSZ);
	free(block);
	block = malloc(size);
	end = sbrk(0);
	if (start < end)
		(void) madvise(start, end - start, MADV_HUGEPAGE);
	if (is_new && block && block < start && start < block + size)
		padding = realloc(block, start - block);
	else
		free(block);
	end = sbrk(0);
	is_new = false;
}

#else

void
prepare_huge_pages(MemoryContext statement, bool looks_large)
{
}

void
use_huge_pages(MemoryContext statement)
{
}

#endif
