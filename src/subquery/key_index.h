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
	uint64 size;	   /* of the entries */
	ChunkRef resident; /* the first of them */
	int builder;	   /* whose file has the rest */
	uint64 file_size;
	uint32 nbuckets;
	ChunkRef directory;
} IndexSummary;

/* Entries for the selected rows of a batch. */
typedef struct IndexEntries
{
	Selection rows;
	uint32 hashes[BATCH_ROWS];
	uint64 places[BATCH_ROWS];
} IndexEntries;

/*
 * An entry keeps the first ncolumns of its row, or its place if that is none.  The index lives in
 * the team's context, which must be current.  Closing it releases only its files.
 */
extern KeyIndex *key_index_create(Team *team, Size memory_limit, const ColumnType *types,
								  int ncolumns);
extern void key_index_close(KeyIndex *index);

/* One member adds all entries and seals the index.  If it is shared, each member then opens it. */
extern void key_index_add(KeyIndex *index, const Batch *batch, const IndexEntries *entries);
extern IndexSummary key_index_seal(KeyIndex *index);
extern void key_index_open(KeyIndex *index, IndexSummary summary);

/*
 * After a seek come all entries with that hash, in the order of their places.  Others may be among
 * them, so the caller must compare the keys.  Of identical entries in succession, only one is kept.
 */
extern void key_index_seek(KeyIndex *index, uint32 hash);
extern void key_index_seek_all(KeyIndex *index);
extern bool key_index_next_place(KeyIndex *index, uint64 *place);

/* The slot is virtual, and its row lasts until the next call.  At the end it returns NULL. */
extern TupleTableSlot *key_index_next_row(KeyIndex *index, TupleTableSlot *slot);

/* Just after a seek: whether it is to read clearly more than one in this many entries. */
extern bool key_index_is_common(const KeyIndex *index, int one_in);

#endif
