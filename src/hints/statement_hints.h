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
	List *relations;	  /* HintedRelation, see statement_hints.c */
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

/* binding.c.  Changes the query, as statement_hints.c tells.  NULL if no hint is usable. */
extern StatementHints *bind_hints(Query *query, const char *source);

/* join_hints.c */
extern void begin_hinted_join_search(PlannerInfo *root);
extern bool intercept_hinted_join(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
								  RelOptInfo *inner_rel, JoinType jointype,
								  JoinPathExtraData *extra);
extern void end_hinted_join_search(PlannerInfo *root, RelOptInfo *top_rel);

/* salted_hints.c */
extern void apply_hint_options(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
							   PathOptions *options);
extern void note_hinted_verdict(const Verdict *verdict);

/* Whether one of the key expressions is a column that SKEW declares of that relation. */
extern bool skew_covers_keys(PlannerInfo *root, List *declared, int relid, List *keys);

/* partition_hints.c.  A NULL root stands for the session. */
extern int block_max_workers(const PlannerInfo *root);
extern void use_worker_limit_of(PlannerInfo *root);
extern void apply_partition_hint(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
								 RelOptInfo *output_rel, void *extra);

#endif
