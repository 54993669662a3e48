/*
 * head_index.h
 *	  Finds the head of a key: the first of the build rows that have it.
 */
#ifndef SKEWSALT_JOIN_HEAD_INDEX_H
#define SKEWSALT_JOIN_HEAD_INDEX_H

#include "join/join_input.h"

/* The most that a row takes, unless the index is given memory to spare. */
#define INDEX_BYTES_PER_ROW 12

/* Rows are numbered from zero, in the order in which they were added. */
typedef uint32 BuildRow;

typedef struct HeadIndex
{
	int nkeys;
	KeyColumn *hashed_keys; /* to hash a build key as the probe keys are hashed */
	KeyColumn *build_keys;	/* to compare a build key with another */
	KeyColumn *probe_keys;	/* to compare a build key with a probe key */

	Column *columns; /* of the rows' keys, which are never NULL */
	uint32 nrows;	 /* as a row's number, it means none */

	uint32 *slots;
	uint64 nslots;
	bool is_direct; /* a key's slot is its distance from min_key */
	int64 min_key;
	uint32 row_mask; /* the bits of a slot that hold a row's number plus one */

	/* Other processes may be entering the rows outside these, none of whose keys is among them. */
	BuildRow first_row;
	BuildRow end_row;
} HeadIndex;

extern void head_index_init(HeadIndex *index, const JoinInput *build, const JoinInput *probe,
							List *key_clauses);

static inline bool
has_integer_key(const HeadIndex *index)
{
	return index->nkeys == 1 && index->probe_keys[0].kind == KEY_WORD;
}

/*
 * Sets nslots for that many rows.  The caller then provides the slots, as zeros, and the columns.
 */
extern void head_index_plan(HeadIndex *index, uint32 nrows, KeyRange range, Size spare_bytes);

/* Enters up to BATCH_ROWS consecutive rows.  Sets heads[i] to the first row with the ith's key. */
extern void head_index_add(HeadIndex *index, BuildRow first, int count, BuildRow *heads);

/* Sets heads[row] for the selected probe rows, whose keys must not be NULL. */
extern void head_index_find(HeadIndex *index, JoinInput *probe, const Selection *selection,
							BuildRow *heads);

#endif
