/*
 * join_table.h
 *	  A table of build rows, in which a key's rows are listed together.
 */
#ifndef SKEWSALT_JOIN_JOIN_TABLE_H
#define SKEWSALT_JOIN_JOIN_TABLE_H

#include "join/head_index.h"

/* The rows of one key. */
typedef struct KeyRows
{
	uint32 count;
	uint32 first; /* a BuildRow if count is one, else a position in by_key[] */
} KeyRows;

typedef struct JoinTable
{
	JoinInput *input;
	bool expects_duplicates;
	bool ignores_duplicates; /* any one row of a key will do */

	/* A row of NULLs follows the last, for the probe rows that find no key. */
	uint32 nrows;
	uint32 capacity;
	Bitmapset *kept; /* the input's keys, and its columns that the join reads */
	Column *columns; /* if kept */
	bool *has_nulls;
	Arena *values;
	MemoryContext arrays;

	/* A key is known by its first row, its head.  These arrays go by that, but for by_key[]. */
	HeadIndex index;
	uint64 slot_capacity;
	bool is_unique; /* then key_rows and by_key are not used */
	KeyRows *key_rows;
	BuildRow *by_key;
	void **sorted; /* what a search has made of a key's rows; NULL if the join has none */

	/* If set, the arrays are the team's, and each by-reference value is a SharedPointer. */
	SharedArea *area;
	bool *has_duplicates;

	BuildRow heads[BATCH_ROWS]; /* of the probe rows last looked up */

	Size row_bytes;	 /* without by-reference values */
	bool has_values; /* a kept column is by reference */
	Size memory_limit;
} JoinTable;

extern JoinTable *join_table_create(JoinInput *input, const JoinInput *probe, const JoinPlan *plan,
									const Bitmapset *read_columns, Size memory_limit);

/* Lets the table take this much, if that is more than it may already. */
extern void join_table_raise_limit(JoinTable *table, Size memory_limit);

/* Empties the table, and makes room for that many rows. */
extern void join_table_reset(JoinTable *table, uint64 nrows);

/* Empties the table, and frees its memory. */
extern void join_table_release(JoinTable *table);

/*
 * Adds some of the input's current rows.  By-reference values are copied unless they stay where
 * they are.  Call join_table_finish() before the next lookup.
 */
extern void join_table_add(JoinTable *table, const Selection *selection, bool values_stay);
extern void join_table_finish(JoinTable *table);

/* Making shared memory is slow, so several members each allocate a piece of a team's table. */
#define TABLE_PIECES 4

/*
 * A table for a whole team, of that many rows and that range of keys.  A piece is zero if memory is
 * short, and then borrowing fails.  Each that borrows it may set nrows, add there all the rows of
 * some keys, and finish that part.  After a barrier, finishing the whole makes it ready or returns
 * false.  A reset gives it back.
 */
extern SharedPointer join_table_alloc_piece(JoinTable *table, Team *team, int piece, uint64 nrows,
											KeyRange range);
extern bool join_table_borrow(JoinTable *table, Team *team, const SharedPointer *pieces,
							  uint64 nrows, KeyRange range);
extern void join_table_finish_part(JoinTable *table, BuildRow first);
extern bool join_table_finish_shared(JoinTable *table, bool will_change_lists);

/* Sets the heads of the selected probe rows, and lists those whose key is in the table. */
extern void join_table_find(JoinTable *table, JoinInput *probe, const Selection *selection,
							Selection *found);

/* Copies one kept column of these rows, which may include the row of NULLs if so declared. */
extern void join_table_gather(const JoinTable *table, int column, const BuildRow *rows,
							  uint32 count, bool has_null_row, Column to);

/* What a row takes in a table, without its by-reference values. */
extern Size join_table_row_bytes(int ncolumns, int search_width, bool is_unique);

/* Each participant may have a copy of the table, so none may pass the budget by more than this. */
#define MAX_TABLE_EXCESS ((Size) 32 * 1024 * 1024)

/* bytes are those of the rows' values, and needed those of our table.  See residents.c. */
extern bool fits_core_table(Budget budget, double nrows, double bytes, int participants);
extern bool table_may_outgrow_share(Budget budget, JoinDistribution distribution, int participants,
									double nrows, double bytes, double needed);

/* How many times over these stored rows would fill the table. */
extern double join_table_load(const JoinTable *table, uint64 nrows, uint64 bytes);

static inline KeyRows *
key_rows(const JoinTable *table, RowIndex probe_row)
{
	return &table->key_rows[table->heads[probe_row]];
}

static inline void *
sorted_rows(const JoinTable *table, RowIndex probe_row)
{
	return table->sorted ? table->sorted[table->heads[probe_row]] : NULL;
}

#endif
