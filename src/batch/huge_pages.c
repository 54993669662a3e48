/*
 * huge_pages.c
 *	  Has the memory that a large statement is about to allocate come in huge pages.
 *
 * A page fault for each 4 kB can be a tenth of a statement's time, above all in a worker, whose
 * memory is all new.  An extension cannot give memory contexts another source than malloc.  So we
 * leave untouched addresses at the top of glibc's heap, and advise Linux of them.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"

#include "batch/huge_pages.h"

#if defined(__linux__) && defined(__GLIBC__)

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES ((Size) 2 * 1024 * 1024)
#define MAX_RESERVED_BYTES (8 * HUGE_PAGE_BYTES)

/* The advised addresses, while a statement uses them. */
static char *start;
static char *end;

/* Keeps malloc from the addresses below them, if those have never been touched. */
static void *padding;

static void
give_back(void *unused)
{
	free(padding);
	if (!IsParallelWorker() && start < end)
	{
		(void) madvise(start, end - start, MADV_NOHUGEPAGE);
		malloc_trim(HUGE_PAGE_BYTES);
	}
	padding = start = end = NULL;
}

void
use_huge_pages(MemoryContext statement, bool only_if_new)
{
	static bool is_new = true;
	static MemoryContextCallback callback = {give_back};
	Size size = Min(get_hash_memory_limit(), MAX_RESERVED_BYTES);
	char *volatile block;

	if ((only_if_new && !is_new) || sbrk(0) == end || size < 2 * HUGE_PAGE_BYTES)
		return;
	if (start == NULL)
	{
		start = (char *) TYPEALIGN(HUGE_PAGE_BYTES, sbrk(0));
		MemoryContextRegisterResetCallback(statement, &callback);
	}

	/* Once it has unmapped a block, malloc takes smaller ones from its heap, and keeps that room.
	 */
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
use_huge_pages(MemoryContext statement, bool only_if_new)
{
}

#endif
