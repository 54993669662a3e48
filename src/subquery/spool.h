/*
 * spool.h
 *	  Records that are appended, and read back by their offsets, from memory or a file.
 */
#ifndef SKEWSALT_SUBQUERY_SPOOL_H
#define SKEWSALT_SUBQUERY_SPOOL_H

#include "executor/tuptable.h"

typedef struct Spool Spool;

/* It allocates in the current context.  Closing it releases only its file. */
extern Spool *spool_create(Size memory_limit);
extern void spool_close(Spool *spool);

/* Returns the record's offset, which is aligned.  A record is read whole, until the next call. */
extern uint64 spool_append(Spool *spool, const void *record, Size size);
extern const void *spool_read(Spool *spool, uint64 offset, Size size);

/* The same for rows.  The one after a row begins at its offset plus MAXALIGN(t_len). */
extern uint64 spool_append_row(Spool *spool, TupleTableSlot *slot);
extern MinimalTuple spool_read_row(Spool *spool, uint64 offset);

extern uint64 spool_size(const Spool *spool);
extern uint64 spool_file_size(const Spool *spool);

#endif
