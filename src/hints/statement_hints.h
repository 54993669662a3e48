/*
 * statement_hints.h
 *	  A statement's hints, and how they are brought to bear on its planning.
 */
#ifndef SKEWSALT_HINTS_STATEMENT_HINTS_H
#define SKEWSALT_HINTS_STATEMENT_HINTS_H

#include "hints/hint.h"
#include "planner/context/statement.h"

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
	List *relations;	  /* HintedRelation, see binding.c */
	bool depends_on_role; /* a hint was bound, or not, because of the user's privileges */

	/* The state of planning. */
	struct StatementHints *outer; /* of a statement whose planning is waiting for this one's */
	int settings_level;
	int session_max_workers;
	bool session_parallel_append;
	struct JoinSearch *join_search;
} StatementHints;

/* client.c.  current_hints is valid in its callbacks. */
extern const PlannerClient hints_client;
extern StatementHints *current_hints;

/* Whether one of the key expressions is a column that SKEW declares of that relation. */
extern bool skew_covers_keys(PlannerInfo *root, List *declared, int relid, List *keys);

/* binding.c.  The first changes the query's aliases, and returns NULL if no hint is usable. */
extern StatementHints *bind_hints(Query *query, const char *source);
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

/* join_hints.c */
extern void begin_hinted_join_search(PlannerInfo *root);
extern bool intercept_hinted_join(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
								  RelOptInfo *inner_rel, JoinType jointype,
								  JoinPathExtraData *extra);
extern void end_hinted_join_search(PlannerInfo *root, RelOptInfo *top_rel);

/* For the pair whose paths it is having core make again, if there is one. */
extern void apply_forced_method(PathOptions *options);
extern void note_join_refusal(Refusal refusal);

#endif
