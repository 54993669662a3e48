/*
 * merge.h
 *	  Keeps sorted runs of rows in a private file, and reads them back as one.
 */
#ifndef SKEWSALT_SORT_MERGE_H
#define SKEWSALT_SORT_MERGE_H

#include "runtime/rows.h"
#include "sort/row_buffer.h"
#include "sort/sort_keys.h"

typedef struct Merge Merge;

/* It uses that much memory once it has started, and little before. */
extern Merge *merge_create(const RowLayout *layout, SortKeys *keys, Size memory);

/* Writes all of the buffer's rows, in that order. */
extern void merge_add_run(Merge *merge, const RowBuffer *rows, const uint64 *order);

/* Prepares for reading, and returns the size of the file. */
extern uint64 merge_start(Merge *merge);

/* As sorter_read(). */
extern uint32 merge_read(Merge *merge, const Column *columns, EqualKeys *equal_keys,
						 uint32 max_rows);

extern void merge_free(Merge *merge);

#endif
