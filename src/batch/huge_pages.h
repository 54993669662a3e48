/*
 * huge_pages.h
 *	  Has the memory that a large statement is about to allocate come in huge pages.
 */
#ifndef SKEWSALT_BATCH_HUGE_PAGES_H
#define SKEWSALT_BATCH_HUGE_PAGES_H

/* As it begins.  A new process has no memory to reuse, and so starts on them at once. */
extern void prepare_huge_pages(MemoryContext statement, bool looks_large);

/* Until the context is deleted, if they will pay.  It is cheap enough to call for each batch. */
extern void use_huge_pages(MemoryContext statement);

#endif
