/*
 * kept_rows.h
 *	  A node's output, kept so that a rescan can replay it.
 */
#ifndef SKEWSALT_RUNTIME_KEPT_ROWS_H
#define SKEWSALT_RUNTIME_KEPT_ROWS_H

#include "scan/batch_node.h"

typedef struct KeptRows KeptRows;

/* Keeps the columns that the node must fill.  Rows past the memory go to a file. */
extern KeptRows *kept_rows_create(const BatchNode *node, Size memory);
extern void kept_rows_destroy(KeptRows *kept);

/* Appends a batch that follows the last one replayed. */
extern void kept_rows_add(KeptRows *kept, const Batch *batch);

/* Returns the next rows in their first order, or NULL when all have been replayed. */
extern Batch *kept_rows_replay(KeptRows *kept, int max_rows);
extern void kept_rows_rewind(KeptRows *kept);

#endif
