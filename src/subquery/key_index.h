/*
 * key_index.h
 *	  Finds the places of rows by the hashes of their keys, in bounded memory.
 */
#ifndef SKEWSALT_SUBQUERY_KEY_INDEX_H
#define SKEWSALT_SUBQUERY_KEY_INDEX_H

#define KEY_INDEX_PLACE_BITS 36

typedef struct KeyIndex KeyIndex;

/* It allocates in the current context.  Closing it releases only its files. */
extern KeyIndex *key_index_create(Size memory_limit);
extern void key_index_close(KeyIndex *index);

/* All places are added, then the index is sealed, and only then searched. */
extern void key_index_add(KeyIndex *index, uint32 hash, uint64 place);
extern void key_index_seal(KeyIndex *index);

/*
 * After a seek, key_index_next() gives every place with that hash, in ascending order.  It may give
 * others among them, so the caller must compare the keys.
 */
extern void key_index_seek(KeyIndex *index, uint32 hash);
extern bool key_index_next(KeyIndex *index, uint64 *place);

/* Whether key_index_next() has more than this many places left to give. */
extern bool key_index_has_more_than(KeyIndex *index, uint64 count);

extern uint64 key_index_count(const KeyIndex *index);
extern uint64 key_index_file_size(const KeyIndex *index);

#endif
