/*
 * huge_pages.h
 *	  Has the memory that a large statement is about to allocate come in huge pages.
 */
#ifndef SKEWSALT_BATCH_HUGE_PAGES_H
#define SKEWSALT_BATCH_HUGE_PAGES_H

/*
 * Until the context is deleted.  It is cheap enough to call for each batch.  A process that is new
 * to large statements has no memory to reuse, and so gains even from a short one.
 */
extern void use_huge_pages(MemoryContext statement, bool only_if_new);

#endif
