/*
 * binding.h
 *	  Attaches a statement's hints to its query blocks and relations.
 */
#ifndef SKEWSALT_HINTS_BINDING_H
#define SKEWSALT_HINTS_BINDING_H

#include "nodes/pathnodes.h"

#include "hints/hint.h"

/* A hint on one query block or one relation. */
typedef struct BoundHint
{
	const Hint *hint;
	const char *relation; /* the alias, for a join hint or SKEW */
	List *keys;			  /* SortGroupClause, for a hint that repartitions */
	List *skew;			  /* DeclaredSkew without relid, for SKEW */

	/* Planning must set the first, or the user is warned with the second. */
	bool applied;
	const char *cause;

	RelOptInfo *unordered_rel; /* the block's rows before ORDER BY, for a hint that repartitions */
} BoundHint;

typedef struct StatementHints
{
	List *all;			  /* BoundHint */
	List *top_block;	  /* BoundHint */
	List *tagged;		  /* for each tag, a list of BoundHint */
	bool depends_on_role; /* a hint was bound, or not, because of the user's privileges */

	/* The state of planning. */
	int session_max_workers;
	bool session_parallel_append;
	struct JoinSearch *join_search;
	List *exchange_nodes;
} StatementHints;

/* The hints of the statement that is being planned, or NULL if it has none. */
extern StatementHints *current_hints;

/* Marks the query for the functions below.  Returns NULL if there is no usable hint. */
extern StatementHints *bind_hints(Query *query, const char *source);

/* Lists of BoundHint, from current_hints. */
extern List *block_hints(const PlannerInfo *root);
extern List *relation_hints(const PlannerInfo *root, int relid);

extern BoundHint *find_hint(List *bound_hints, HintKind kind);

/* In a partitionwise join, each partition stands for its table. */
static inline Relids
parent_relids(const RelOptInfo *rel)
{
	return IS_OTHER_REL(rel) ? rel->top_parent_relids : rel->relids;
}

#endif
