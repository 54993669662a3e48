/*
 * key_index.h
 *	  Finds rows, or their places, by the hashes of their keys, in bounded memory.
 */
#ifndef SKEWSALT_SUBQUERY_KEY_INDEX_H
#define SKEWSALT_SUBQUERY_KEY_INDEX_H

#include "executor/tuptable.h"

#include "runtime/store.h"

#define KEY_INDEX_PLACE_BITS 36

typedef struct KeyIndex KeyIndex;

/* What another member of the team needs to read a sealed index. */
typedef struct IndexSummary
{
	uint64 count;
	uint64 file_size;
	uint32 nleaves;
	ChunkRef directory;
} IndexSummary;

/* It allocates in the team's context.  Closing it releases only its files. */
extern KeyIndex *key_index_create(Team *team, Size memory_limit, bool has_rows);
extern void key_index_close(KeyIndex *index);

/* One member adds all entries and seals the index.  The others open it.  Then it is searched. */
extern void key_index_add_place(KeyIndex *index, uint32 hash, uint64 place);
extern void key_index_add_row(KeyIndex *index, uint32 hash, MinimalTuple row);
extern IndexSummary key_index_seal(KeyIndex *index);
extern void key_index_open(KeyIndex *index, IndexSummary summary);

/*
 * After a seek come all entries with that hash: places in ascending order, and rows as they were
 * added.  Others may be among them, so the caller must compare the keys.
 */
extern void key_index_seek(KeyIndex *index, uint32 hash);
extern void key_index_seek_all(KeyIndex *index);
extern bool key_index_next_place(KeyIndex *index, uint64 *place);

/* The row lasts until the next call.  At the end it returns NULL. */
extern TupleTableSlot *key_index_next_row(KeyIndex *index, TupleTableSlot *slot);

extern bool key_index_is_empty(const KeyIndex *index);

/* Just after a seek: whether clearly more than one in this many entries have the hash. */
extern bool key_index_is_common(const KeyIndex *index, int one_in);

#endif
