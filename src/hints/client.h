/*
 * client.h
 *	  Brings hints into the planner, as a client of its driver.
 */
#ifndef SKEWSALT_HINTS_CLIENT_H
#define SKEWSALT_HINTS_CLIENT_H

#include "hints/statement_hints.h"
#include "planner/context/statement.h"

extern const PlannerClient hints_client;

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
