/*
 * keyed_reader.h
 *	  Collects the tuples that have a join's keys, through a btree.
 */
#ifndef SKEWSALT_SCAN_KEYED_READER_H
#define SKEWSALT_SCAN_KEYED_READER_H

#include "scan/heap_reader.h"
#include "scan/index_way.h"

typedef struct KeyedReader KeyedReader;

/* It takes over the open index.  Participants that pass the same counter divide the keys. */
extern KeyedReader *keyed_reader_create(IndexWay *way, PlanState *node, Oid starting_user,
										pg_atomic_uint64 *next_search);

/* As heap_reader_advance(). */
extern int keyed_reader_advance(KeyedReader *reader, HeapReader *tuples, int max_rows);

/* Tells which of the last tuples passed the scan's conditions. */
extern void keyed_reader_note_passed(KeyedReader *reader, const Selection *passed);

/* It does not touch the keys, which may be gone. */
extern void keyed_reader_end(KeyedReader *reader);

/* The most addresses of tuples that a reader sorts at a time. */
extern int keyed_reader_capacity(void);

#endif
