/*
 * statement_hints.h
 *	  A statement's hints, and how the planner's query blocks and relations lead to them.
 */
#ifndef SKEWSALT_HINTS_STATEMENT_HINTS_H
#define SKEWSALT_HINTS_STATEMENT_HINTS_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

#include "hints/hint.h"

/* A hint on one query block or one relation. */
typedef struct BoundHint
{
	const Hint *hint;
	const char *relation; /* the alias, for a join hint or SKEW */
	List *keys;			  /* SortGroupClause, for a hint that repartitions */
	List *skew;			  /* DeclaredSkew without relid, for SKEW */

	bool applied;	   /* the plan follows the hint */
	const char *cause; /* for the warning, if it does not */

	RelOptInfo *unordered_rel; /* the block's rows before ORDER BY, for a hint that repartitions */
} BoundHint;

typedef struct StatementHints
{
	List *all;			  /* BoundHint */
	List *top_block;	  /* BoundHint */
	List *inner_blocks;	  /* for each hinted subquery, a list of BoundHint */
	List *relations;	  /* HintedRelation, see statement_hints.c */
	bool depends_on_role; /* a hint was bound, or not, because of the user's privileges */

	/* The state of planning. */
	struct StatementHints *outer; /* of a statement whose planning is waiting for this one's */
	int settings_level;
	int session_max_workers;
	bool session_parallel_append;
	struct JoinSearch *join_search;
} StatementHints;

/* Valid in the callbacks of hints_client. */
extern StatementHints *current_hints;

extern void attach_to_subquery(StatementHints *hints, Query *subquery, BoundHint *bound);
extern void attach_to_relation(StatementHints *hints, RangeTblEntry *rte, BoundHint *bound);

/* Stops the planner from merging a subquery into its parent. */
extern void keep_separate(Query *subquery);

/* The first must follow the last attach_to_relation(), and the second undoes it in the plan. */
extern void assign_unique_aliases(const StatementHints *hints);
extern void restore_aliases(PlannedStmt *plan);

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
