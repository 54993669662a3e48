/*
 * passes.h
 *	  The steps that skewsalt adds to planning, stage by stage.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_PASSES_H
#define SKEWSALT_PLANNER_DRIVER_PASSES_H

#include "miscadmin.h"

#include "planner/context/statement.h"

/* What a pass over paths does that the driver must know of. */
#define PASS_REPORTS 0x01		/* runs while off too, if a client wants its verdict */
#define PASS_ESTIMATES 0x02		/* changes core's estimates, and so its choices */
#define PASS_REPLACES_JOIN 0x04 /* may put another join in the place of core's */

/*
 * A pass can read current_statement.  It runs for every statement, however small, so it must first
 * make sure in a few instructions that it has work to do.
 */
typedef struct Pass
{
	const char *name; /* NULL ends a stage's list */
	union
	{
		/* Changes a statement of several blocks in place, and must never lose. */
		void (*rewrite)(Query *query);

		/* Returns a rewritten copy, which is kept only if its plan is cheaper, or NULL. */
		Query *(*form)(const Query *query);

		/* Core has just added its own paths to the rel.  The arguments are its hook's. */
		void (*base)(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);
		void (*join)(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
					 RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);
		void (*upper)(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *output_rel,
					  void *extra);

		/* Adjusts a form's plan, whose references are resolved.  See plan_walk.h. */
		void (*finish)(PlannedStmt *plan);
	};
	const bool *enabled; /* its skewsalt.enable_* setting, if it has one */
	int flags;
} Pass;

extern const Pass rewrite_passes[], form_passes[], base_passes[], finish_passes[];
extern const Pass join_passes[], short_join_passes[];
extern const Pass *const upper_passes[UPPERREL_FINAL + 1]; /* NULL where there are none */

/* Whether the pass is to run now.  Sets the statement's pass_refusal. */
static inline bool
enter_pass(const Pass *pass)
{
	Statement *statement = current_statement;
	Refusal refusal = statement->refusal;

	CHECK_FOR_INTERRUPTS();
	if (refusal == REFUSAL_NONE && pass->enabled && !*pass->enabled)
		refusal = REFUSAL_NODE_DISABLED;
	else if (refusal == REFUSAL_NONE && (pass->flags & statement->unsafe_passes))
		refusal = statement->unsafe_reason;
	statement->pass_refusal = refusal;
	return refusal == REFUSAL_NONE || ((pass->flags & PASS_REPORTS) && statement->nclients > 0);
}

/* Visits those of a stage's passes that are to run. */
#define foreach_pass(pass, passes)                                                                 \
	for (const Pass *(pass) = (passes); (pass) && (pass)->name; (pass)++)                          \
		if (enter_pass(pass))

#endif
