/*
 * effects.h
 *	  What evaluating an expression can do, apart from giving its value.
 *
 * Whatever evaluates an expression for other rows than core would, or in another order, or less
 * often, asks here first.  Each caller names the effects that it cannot bear.
 */
#ifndef SKEWSALT_EXPR_EFFECTS_H
#define SKEWSALT_EXPR_EFFECTS_H

#include "nodes/pathnodes.h"

typedef enum Effect
{
	EFFECT_OVERFLOW = 1 << 0,		 /* a row may take a result out of range: a + b */
	EFFECT_ERROR = 1 << 1,			 /* a row may raise any other error: a / b */
	EFFECT_CONSTANT_ERROR = 1 << 2,	 /* a part that reads no row may fail: 1 / $1 */
	EFFECT_OVERSIZE = 1 << 3,		 /* a numeric may pass 131,072 digits, or a text 1 GB */
	EFFECT_LEAK = 1 << 4,			 /* a function that is not LEAKPROOF is given a row's value */
	EFFECT_VOLATILE = 1 << 5,		 /* random(), or a query that locks or changes rows */
	EFFECT_CHANGES_SETTING = 1 << 6, /* set_config(), or a volatile function that may call it */
	EFFECT_PLAN_DEPENDENT = 1 << 7,	 /* another plan may give another result: LIMIT, array_agg() */
	EFFECT_UNSEEN_CTE = 1 << 8,		 /* it reads a CTE whose definition is not within sight */
} Effect;

typedef int Effects;

#define EFFECTS_ROW_ERROR (EFFECT_OVERFLOW | EFFECT_ERROR)
#define EFFECTS_ANY_ERROR (EFFECTS_ROW_ERROR | EFFECT_CONSTANT_ERROR)
#define EFFECTS_MAY_FAIL (EFFECTS_ANY_ERROR | EFFECT_VOLATILE | EFFECT_PLAN_DEPENDENT)

/*
 * Whether an expression, a List or a Query, with its views and subqueries, may have any of these
 * effects.  A column from outside the node counts as a stored value, and a SubPlan as unknown.
 *
 * Pass a condition as its RestrictInfo or join tree if there is one.  Only then is it known that
 * core's planner evaluates the right side of "day > $1 - 7" in any case.
 */
extern bool has_effects(Node *node, Effects effects);

/*
 * For a block that is being planned, root->parse, or any part of it such as a RangeTblEntry.  This
 * sees into SubPlans, the init plans behind Params, and the CTEs of the enclosing blocks.
 */
extern bool has_effects_in_plan(PlannerInfo *root, Node *node, Effects effects);

/* Whether its value may change within one execution of the statement, volatility aside. */
extern bool reads_rows(Node *node, void *unused);

/* Of the executor's own parameters.  In some releases pull_paramids() adds the statement's. */
extern Bitmapset *exec_param_ids(void *exprs);

/* False only if nothing can raise an error, and the same rows always give the same result. */
static inline bool
may_fail(Node *node)
{
	return has_effects(node, EFFECTS_MAY_FAIL);
}

#endif
