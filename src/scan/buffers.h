/*
 * buffers.h
 *	  Reads cached pages that follow each other with fewer cache misses and page faults.
 */
#ifndef SKEWSALT_SCAN_BUFFERS_H
#define SKEWSALT_SCAN_BUFFERS_H

#include "storage/bufmgr.h"

#define MAX_MAPPED_PAGES 64

/* As ReadBuffer().  Any number will do for a guess. */
extern Buffer read_guessed_buffer(Relation table, BlockNumber block, int64 guess);

/* Tells that so many of the pages after this pinned one will be read next. */
extern void expect_next_buffers(Buffer buffer, int count);

#endif
