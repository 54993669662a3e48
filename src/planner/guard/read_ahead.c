/*
 * read_ahead.c
 *	  Tells whether reading past the row where core would stop could raise an error.
 *
 * Our nodes read an input whole or by batches, and seldom keep its order, so a Sort above them runs
 * everything below it for every row.  Core's plan for
 *
 *	  SELECT k, sum(a / b) FROM t GROUP BY k ORDER BY k LIMIT 5
 *
 * may walk an index and divide only in five groups.  If so, the step is left to core.  What core
 * computes below a sort or a hash table of its own, it computes for every row, and so can we.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/path_tree.h"
#include "planner/context/statement.h"
#include "planner/guard/read_ahead.h"
#include "planner/guard/stopped_plans.h"

/* What a path of core's computes only as its rows are asked for.  Each includes those before it. */
typedef enum Laziness
{
	LAZY_OUTPUTS, /* final functions, HAVING and the select list */
	LAZY_ARGUMENTS,
	LAZY_INPUT,
} Laziness;

typedef struct LazyParts
{
	Laziness laziness;
	List *computed; /* the expressions that the input has computed for every row */
} LazyParts;

typedef struct Answer
{
	bool is_known;
	bool may_fail;
} Answer;

static Node *
any_value_of(const Node *expr)
{
	return (Node *) makeVar(1, 1, exprType(expr), exprTypmod(expr), exprCollation(expr), 0);
}

/* A copy with plain columns in place of what is computed for every row anyway, and no FROM items.
 */
static Node *
keep_lazy_parts(Node *node, LazyParts *parts)
{
	if (node == NULL || IsA(node, RangeTblRef))
		return NULL;
	if (list_member(parts->computed, node))
		return any_value_of(node);

	if (IsA(node, Aggref) && parts->laziness < LAZY_ARGUMENTS)
	{
		Aggref *aggregate = (Aggref *) copyObject(node);
		ListCell *cell;

		aggregate->aggfilter = NULL;
		foreach(cell, aggregate->args)
		{
			TargetEntry *argument = lfirst(cell);

			argument->expr = (Expr *) any_value_of((Node *) argument->expr);
		}
		return (Node *) aggregate;
	}
	return expression_tree_mutator(node, keep_lazy_parts, parts);
}

static bool
must_not_run_ahead(PlannerInfo *root, void *node)
{
	return has_effects_in_plan(root, node, EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
}

static bool
lazy_parts_may_fail(PlannerInfo *root, List *exprs, Laziness laziness, List *computed)
{
	return must_not_run_ahead(root,
							  keep_lazy_parts((Node *) exprs, &(LazyParts){laziness, computed}));
}

static List *
all_expressions(const Query *query)
{
	return list_make3(query->targetList, query->havingQual, query->jointree);
}

/* With everything that the block reads. */
static bool
block_may_fail(PlannerInfo *root)
{
	return must_not_run_ahead(root, all_expressions(root->parse));
}

/* The blocks above root, up to and including last. */
static bool
readers_may_fail(PlannerInfo *root, const PlannerInfo *last)
{
	while (root != last)
	{
		root = root->parent_root;
		if (lazy_parts_may_fail(root, all_expressions(root->parse), LAZY_INPUT, NIL))
			return true;
	}
	return false;
}

/* Goes down the path to the first node that takes all of its input. */
static Laziness
laziness_of(Path *path, const RelOptInfo *input_rel)
{
	Laziness laziness = LAZY_OUTPUTS;

	for (;;)
	{
		const AggPath *grouping = IsA(path, AggPath) ? (AggPath *) path : NULL;
		List *inputs = input_paths(path);

		if (IsA(path, SortPath) || (grouping && grouping->aggstrategy != AGG_SORTED))
			return laziness;
		if (IsA(path, GroupingSetsPath) && ((GroupingSetsPath *) path)->aggstrategy == AGG_HASHED)
			return laziness;
		if ((path->parent == input_rel && !IsA(path, ProjectionPath) &&
			 !IsA(path, GatherMergePath)) ||
			list_length(inputs) != 1)
			return LAZY_INPUT;
		if (IsA(path, WindowAggPath) || IsA(path, GroupingSetsPath) ||
			(grouping && !DO_AGGSPLIT_COMBINE(grouping->aggsplit)))
			laziness = LAZY_ARGUMENTS;
		path = linitial(inputs);
	}
}

static bool
ends_at_run_condition(const Path *path)
{
	const WindowAggPath *window = (const WindowAggPath *) path;

	return IsA(path, WindowAggPath) && run_conditions(window) != NIL &&
		   window->winclause->partitionClause == NIL;
}

static bool
path_may_fail_ahead(PlannerInfo *root, BlockStep step, const RelOptInfo *input_rel, Path *path)
{
	const PlannerInfo *last;
	Laziness laziness;

	/* It takes min() or max() from the first row of an index. */
	if (IsA(path, MinMaxAggPath))
		return block_may_fail(root);

	/* Whoever reads the one row of an aggregate without GROUP BY has had all the work done. */
	if (step == STEP_GROUP && root->parse->groupClause == NIL)
		return false;

	/* Our window applies a run condition too, but only once it has read its input. */
	if (ends_at_run_condition(path) && laziness_of(path, input_rel) == LAZY_INPUT &&
		block_may_fail(root))
		return true;

	last = find_early_stop(root, step, path);
	if (last == NULL)
		return false;
	if (readers_may_fail(root, last))
		return true;

	laziness = laziness_of(path, input_rel);
	if (laziness == LAZY_INPUT)
		return block_may_fail(root);
	return lazy_parts_may_fail(root,
							   list_make2(get_tlist_exprs(root->parse->targetList, true),
										  step == STEP_GROUP ? root->parse->havingQual : NULL),
							   laziness, input_rel->cheapest_total_path->pathtarget->exprs);
}

/* Asked last, as it plans the statement again. */
static bool
core_plan_confirms(void)
{
	static const char key;
	Answer *answer = form_state(&key, sizeof(Answer));

	if (!answer->is_known)
	{
		const Form *core = core_form();

		answer->may_fail =
			core == NULL ||
			stop_may_hide_error(core->plan, caller_may_stop_early(core->plan->commandType));
		answer->is_known = true;
	}
	return answer->may_fail;
}

bool
step_may_fail_ahead(PlannerInfo *root, BlockStep step, const RelOptInfo *input_rel, RelOptInfo *rel)
{
	const Path *sorted;
	ListCell *cell;

	if (rel->pathlist == NIL)
		return false;

	/* However few rows are wanted, core takes no path that starts later than this one ends. */
	sorted = (Path *) create_sort_path(root, rel, linitial(rel->pathlist), NIL, -1);
	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if ((path->startup_cost <= sorted->total_cost || is_disabled_path(sorted)) &&
			path_may_fail_ahead(root, step, input_rel, path))
			return core_plan_confirms();
	}
	return false;
}

bool
joins_may_fail_ahead(PlannerInfo *root)
{
	Answer *answer = form_state(&root->parse, sizeof(Answer));

	if (!answer->is_known)
	{
		const PlannerInfo *last = find_early_stop_of_joins(root);

		answer->may_fail =
			last && (readers_may_fail(root, last) || block_may_fail(root)) && core_plan_confirms();
		answer->is_known = true;
	}
	return answer->may_fail;
}
