/*
 * run_writer.h
 *	  Stores what one participant has made, for any other to read after the next barrier.
 *
 * The writer must call store_flush() before that barrier.
 */
#ifndef SKEWSALT_RUNTIME_RUN_WRITER_H
#define SKEWSALT_RUNTIME_RUN_WRITER_H

#include "runtime/exchange.h"

/* Unlike an exchange, this keeps the rows in order.  The columns may be of any length. */
extern Run run_write(Store *store, const RowLayout *layout, const Column *columns, uint32 nrows);

/* store_get() returns a palloc'd copy of what store_put() was given. */
extern ChunkRef store_put(Store *store, const void *bytes, Size size);
extern void *store_get(Store *store, ChunkRef chunk);

#endif
