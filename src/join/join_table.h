/*
 * join_table.h
 *	  A private hash table of build rows, in which a key's rows lie together.
 */
#ifndef SKEWSALT_JOIN_JOIN_TABLE_H
#define SKEWSALT_JOIN_JOIN_TABLE_H

#include "batch/group_table.h"
#include "join/join_input.h"

/* Rows are numbered from zero, in the order in which they were added. */
typedef uint32 BuildRow;

/* The rows of one key. */
typedef struct KeyRows
{
	uint32 count;
	uint32 first; /* a BuildRow if count is one, else a position in by_key[] */

	/* This is allocated only in a table that is searched by range. */
	struct SortedKey *sorted;
} KeyRows;

typedef struct JoinTable
{
	JoinInput *input;
	GroupTable *keys; /* its states are KeyRows */
	KeyColumn *build_equality;
	KeyColumn *probe_equality; /* compares a build key with a probe key */

	uint32 nrows;
	uint32 capacity;
	const Bitmapset *kept; /* the input's columns that the join reads */
	Column *columns;	   /* of capacity rows, if kept */
	bool *has_nulls;
	Arena *values;
	uint32 *key_offsets; /* of each row's entry, in units of MAXIMUM_ALIGNOF */
	BuildRow *by_key;
	MemoryContext scratch; /* for sorting one key */

	Size row_bytes;	  /* without by-reference values */
	int value_copies; /* how many times a stored row's size those may take */
	Size memory_limit;
} JoinTable;

extern JoinTable *join_table_create(JoinInput *input, const JoinInput *probe, const JoinPlan *plan,
									const Bitmapset *kept, Size memory_limit);

/* Empties the table, and makes room for that many rows. */
extern void join_table_reset(JoinTable *table, uint64 nrows);

/* Empties the table, and frees its memory. */
extern void join_table_release(JoinTable *table);

/* Adds some of the input's current rows.  Call join_table_finish() before the next lookup. */
extern void join_table_add(JoinTable *table, const Selection *selection);
extern void join_table_finish(JoinTable *table);

/* Lists the selected probe rows whose key is in the table.  Then key_rows() has their matches. */
extern void join_table_find(JoinTable *table, const JoinInput *probe, const Selection *selection,
							Selection *found);

/* Copies one kept column of these rows. */
extern void join_table_gather(const JoinTable *table, int column, const BuildRow *rows,
							  uint32 count, Column to);

/* How many times over these stored rows would fill the table. */
extern double join_table_load(const JoinTable *table, uint64 nrows, uint64 bytes);

static inline KeyRows *
key_rows(const JoinTable *table, RowIndex probe_row)
{
	return (KeyRows *) table->keys->states[probe_row];
}

#endif
