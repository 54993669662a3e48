/*
 * group_table.h
 *	  A private hash table of distinct keys, with some bytes of state for each.
 */
#ifndef SKEWSALT_BATCH_GROUP_TABLE_H
#define SKEWSALT_BATCH_GROUP_TABLE_H

#include "nodes/execnodes.h"

#include "batch/arena.h"
#include "batch/key_filter.h"

/* A group keeps the leading columns of its first row.  The first nkeys of those identify it. */
typedef struct GroupShape
{
	KeyColumn *keys;
	int nkeys;
	ColumnType *types;
	int ncolumns;
} GroupShape;

/* Groups are numbered from one, in the order of their arrival. */
typedef uint32 GroupId;

typedef struct GroupTable
{
	GroupShape shape;
	Size memory_limit;
	MemoryContext context;
	Arena *values;			   /* the groups' columns */
	ExprContext *state_memory; /* whatever the states point to */

	struct GroupSlot *slots;
	uint32 nslots;

	/* If there is one integer key and its values are dense, an array stands in for the slots. */
	KeyRange range;
	GroupId *by_key; /* for NULL, for each value from first_key on, and for all the others */
	uint64 first_key;
	uint64 nvalues;
	bool hashes_itself;

	/* An entry is its states, which start as zeros, then its columns' values and null flags. */
	char *entries;
	Size entry_size;
	Size values_offset;
	Size nulls_offset;
	uint32 count;
	uint32 capacity;

	/* The entry of each row last looked up or listed.  Valid until the next insertion. */
	char *states[BATCH_ROWS];
} GroupTable;

extern GroupTable *group_table_create(GroupShape shape, Size state_size, Size memory_limit);

/* Both empty the table.  The first keeps its arrays, for as many groups again. */
extern void group_table_reset(GroupTable *table);
extern void group_table_release(GroupTable *table);

/* Whether that many more groups would fit in the limit.  Any number fit in an empty table. */
extern bool group_table_has_room(const GroupTable *table, uint32 groups);

/*
 * These set states[] for the selected rows; group_table_find() only for those that it finds.  One
 * who has no other use for hashes should always pass NULL.
 */
extern void group_table_insert(GroupTable *table, const Column *columns, const Selection *selection,
							   const uint32 *hashes);
extern void group_table_find(GroupTable *table, const Column *columns, const Selection *selection,
							 const uint32 *hashes, Selection *found, Selection *missing);

/* Lists at most max_rows groups in states[], after those already seen, and returns how many. */
extern int group_table_list(GroupTable *table, uint32 seen, int max_rows);

/* Fills the shape's columns from the first count of states[]. */
extern void group_table_read(const GroupTable *table, int count, const Column *columns);

static inline char *
group_entry(const GroupTable *table, GroupId group)
{
	return table->entries + group * table->entry_size;
}

static inline GroupId
group_of_row(const GroupTable *table, int row)
{
	return (GroupId) ((table->states[row] - table->entries) / table->entry_size);
}

#endif
