/*
 * hint.h
 *	  A hint as the user wrote it.  docs/hints.md describes the language.
 */
#ifndef SKEWSALT_HINTS_HINT_H
#define SKEWSALT_HINTS_HINT_H

#include "nodes/pg_list.h"

#define MAX_HINT_COMMENT_BYTES 65536
#define MAX_HINT_VALUES 256
#define MAX_HINT_COUNT 4096

/* For all the hints of a query block, which are consulted for each pair of rels that it joins. */
#define MAX_BLOCK_HINT_NAMES 256
#define MAX_BLOCK_HINT_VALUES 1024

typedef enum HintKind
{
	/* Join hints, strongest first. */
	HINT_BROADCAST,
	HINT_MERGE,
	HINT_SHUFFLE_HASH,
	HINT_SHUFFLE_REPLICATE_NL,

	HINT_COALESCE,
	HINT_REPARTITION,
	HINT_REPARTITION_BY_RANGE,
	HINT_REBALANCE,

	HINT_SKEW,
	HINT_NO_SKEW,
} HintKind;

/* The name of a relation or a column. */
typedef struct HintName
{
	char *qualifier; /* a relation's schema or a column's relation; may be NULL */
	char *name;
	bool exact; /* double-quoted, so letter case counts */
} HintName;

typedef struct Hint
{
	HintKind kind;
	char *text;		 /* for messages: on one line, and shortened if long */
	List *relations; /* HintName */
	List *columns;	 /* HintName */
	int count;		 /* n, or zero if it is not given */
	List *keys;		 /* SKEW's values: for each key, a string (or NULL) for each column */
} Hint;

static inline bool
is_join_hint(const Hint *hint)
{
	return hint->kind <= HINT_SHUFFLE_REPLICATE_NL;
}

static inline bool
is_partitioning_hint(const Hint *hint)
{
	return hint->kind >= HINT_COALESCE && hint->kind <= HINT_REBALANCE;
}

static inline void
warn_hint_ignored(const char *hint_text, const char *cause)
{
	ereport(WARNING, errmsg("ignoring hint %s: %s", hint_text, cause));
}

/* Returns a list of Hint for a query block's comments, and warns of everything else in them. */
extern List *parse_hints(List *comments);

/* Warns of our hints in a comment that does not follow SELECT.  The rest may be pg_hint_plan's. */
extern void warn_of_misplaced_hints(const char *comment);

#endif
