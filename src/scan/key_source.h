/*
 * key_source.h
 *	  A join's exact keys, which the scans on its probe side may ask for.
 */
#ifndef SKEWSALT_SCAN_KEY_SOURCE_H
#define SKEWSALT_SCAN_KEY_SOURCE_H

#include "miscadmin.h"
#include "nodes/primnodes.h"
#include "port/atomics.h"
#include "utils/relcache.h"

#include "batch/arena.h"
#include "batch/keys.h"

typedef struct KeyList KeyList;

/* What the scans made of a join's keys, for EXPLAIN.  It may lie in shared memory. */
typedef struct ScanChoices
{
	uint64 by_index;
	uint64 whole;
	Oid index; /* the last that was read */
	uint64 keys;
	uint64 hot_keys;
	Cost index_cost;
	Cost whole_cost;
} ScanChoices;

/* What the participants in one parallel scan agree on. */
typedef struct SharedScan
{
	pg_atomic_uint64 choice;
	pg_atomic_uint64 next_search;
} SharedScan;

/* A scan finds it through the KeyFilters that the join sends. */
typedef struct KeySource
{
	const KeyColumn *columns; /* the build side's, of which each filter names one */
	List *clauses;			  /* OpExpr, one for each column */
	int participants;		  /* zero unless they all have the same keys, and share the scans */
	Oid required_index;		  /* if valid, no row may be read but through this */
	bool is_bounded;		  /* it takes portions, so its keys may have more of its memory */
	bool hides_rows;		  /* the statement has row security */
	bool wants_one_row;		  /* of each key */

	/* The scans that its filters have reached. */
	List *scans;
	Cost whole_cost;

	/* The rest is for one build side. */
	MemoryContext context;
	uint64 nrows;
	void (*read)(void *owner, KeyList *list); /* calls key_list_add() for all the rows */
	void *owner;
	SharedScan *shared; /* one for each scan */
	ScanChoices *choices;
	Cost saving; /* that the scans expect from their indexes */
	List *lists;
} KeySource;

/* One of a source's keys, and the column of a table that it is compared with. */
typedef struct ListedColumn
{
	int key;
	AttrNumber attno;
	ColumnType type;
	FmgrInfo *compare; /* NULL for a word, and for a column that is not searched */
	Oid collation;
} ListedColumn;

/* Keys, sorted by their first columns.  The rows that agree in those make one search. */
struct KeyList
{
	KeySource *source;
	int ncolumns;
	int nsearched;
	ListedColumn columns[INDEX_MAX_KEYS];

	Datum *values; /* row by row */
	int nrows;
	Arena *copies;
	Size memory_limit;
	bool overflowed;

	int nsearches;
	int *first_rows; /* of each search, and then nrows */
	List *routes;	 /* for each level of partitions */
};

/* Returns NULL if the keys would take more than that much memory. */
extern KeyList *key_list_get(KeySource *source, const ListedColumn *columns, int ncolumns,
							 int nsearched, Size memory_limit);
extern void key_list_add(KeyList *list, const Column *keys, int nrows);

/* The first search that starts with this value, or -1. */
extern int key_list_find(const KeyList *list, Datum value);

/* How many of their first columns two searches have in common. */
extern int key_list_common_columns(const KeyList *list, int search, int other);

/* For each search, whether the bounds of a partition allow it a match.  Any table may be passed. */
extern bool *key_list_prune(KeyList *list, Relation table, const ListedColumn *columns);

/* Words that differ only in so many low bits may stay in any order. */
extern void sort_words(int64 *words, int count, int ignored_bits);

static inline Size
key_list_memory(void)
{
	return get_hash_memory_limit() / 4;
}

static inline const Datum *
searched_values(const KeyList *list, int search)
{
	return list->values + (Size) list->first_rows[search] * list->ncolumns;
}

static inline Oid
key_operator(const KeySource *source, int key)
{
	return list_nth_node(OpExpr, source->clauses, key)->opno;
}

#endif
