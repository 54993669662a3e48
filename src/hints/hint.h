/*
 * hint.h
 *	  Reading hints as the user wrote them.  docs/hints.md describes the language.
 */
#ifndef SKEWSALT_HINTS_HINT_H
#define SKEWSALT_HINTS_HINT_H

#include "nodes/parsenodes.h"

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

/* From a SELECT to the next one at its depth, or to the parenthesis that closes around it. */
typedef struct TextBlock
{
	int start; /* byte offsets in the source string, as in a node's location */
	int end;
	List *comments; /* the insides of the hint comments straight after SELECT */
	List *hints;	/* Hint, once those are parsed */
	int taken_at;	/* the location of the Query that took them, or -1 */
} TextBlock;

typedef struct StatementText
{
	List *blocks;			  /* TextBlock, in order of start */
	List *misplaced_comments; /* the insides of all other hint comments */
} StatementText;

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

/* comments.c.  A quick test, true for every statement that has a hint. */
extern bool may_have_hints(const Query *query, const char *source);

/* The source may hold several statements.  location is in the one that is wanted, or is -1. */
extern StatementText scan_statement(const Query *query, const char *source, int location);

/* The innermost block around the location, or NULL. */
extern TextBlock *find_text_block(const StatementText *statement, int location);

/* parser.c.  Returns the Hints in a query block's comments, and warns of all else in them. */
extern List *parse_hints(List *comments);

/* Warns of our hints in a comment that does not follow SELECT.  The rest may be pg_hint_plan's. */
extern void warn_of_misplaced_hints(const char *comment);

/* names.c.  A function that finds nothing, or too much, warns and returns NULL. */
extern RangeTblEntry *find_hinted_relation(Query *block, const Hint *hint, const HintName *name);

/* The target entry for an output column or a column of FROM.  It may be added as a junk entry. */
extern TargetEntry *find_hinted_output(Query *block, const Hint *hint, const HintName *name,
									   bool *depends_on_role);

/* A DeclaredSkew without relid for each column of a SKEW. */
extern List *read_declared_skew(Query *block, RangeTblEntry *rte, const Hint *hint);

#endif
