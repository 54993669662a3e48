/*
 * eligibility.c
 *	  The reasons for a refusal that joins and groupings share.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/reruns.h"
#include "planner/context/statement.h"
#include "planner/cost/margins.h"

Refusal
refuse_at_a_glance(PlannerInfo *root, const PathOptions *options, double rows)
{
	if (options->forbidden)
		return options->forbidden;
	return rows < MIN_NODE_ROWS && !options->required ? REFUSAL_SMALL_INPUT : REFUSAL_NONE;
}

static bool
part_is_volatile(Node *part, PlannerInfo *root)
{
	return contains_volatile(root, part);
}

/*
 * Planning has moved parts of the block's Query into init plans, appended members and subroots.  A
 * subquery in FROM is searched only through its subroot, and not once more for each level above it.
 */
bool
block_is_volatile(PlannerInfo *root)
{
	check_stack_depth();
	if (query_tree_walker(root->parse, part_is_volatile, root, QTW_IGNORE_RT_SUBQUERIES) ||
		contains_volatile(root, list_make2(root->init_plans, root->append_rel_list)))
		return true;
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel && rel->subroot && block_is_volatile(rel->subroot))
			return true;
	}
	return false;
}

static bool
has_volatile_subplan(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	if (IsA(node, RestrictInfo))
		return has_volatile_subplan((Node *) ((RestrictInfo *) node)->clause, root);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_volatile_subplan, root,
								 QTW_IGNORE_RC_SUBQUERIES);
	if (IsA(node, SubPlan) &&
		block_is_volatile(list_nth(root->glob->subroots, ((SubPlan *) node)->plan_id - 1)))
		return true;
	return expression_tree_walker(node, has_volatile_subplan, root);
}

bool
contains_volatile(PlannerInfo *root, void *exprs)
{
	return contain_volatile_functions(exprs) ||
		   (root->glob->subplans != NIL && has_volatile_subplan(exprs, root));
}

Refusal
refuse_expressions(PlannerInfo *root, List *columns, List *exprs)
{
	/* EXPLAIN cannot trace a field of such a column through a CustomScan. */
	foreach_ptr(Node, column, columns)
	{
		Oid type = exprType(column);

		if (type == RECORDOID || type == RECORDARRAYOID)
			return REFUSAL_RECORD_COLUMN;
	}
	return contains_volatile(root, exprs) ? REFUSAL_VOLATILE : REFUSAL_NONE;
}

/*
 * On a rescan, core's workers still stop at the first scan's LIMIT.  Core counts on the leader to
 * make up the rest, but our leader cannot take over a unit that a worker has claimed.
 */
bool
limit_may_change(const PlannerInfo *root)
{
	for (; root->parent_root != NULL; root = root->parent_root)
	{
		Node *limits = (Node *) list_make2(root->parse->limitCount, root->parse->limitOffset);

		if (reads_rows(limits, NULL) || contains_volatile((PlannerInfo *) root, limits))
			return true;
	}
	return false;
}

SerialCause
find_serial_cause(const PlannerInfo *root, const RelOptInfo *rel, const PathOptions *options,
				  bool can_share_input)
{
	if (options->max_workers == 0)
		return SERIAL_NO_WORKERS;

	/* A Gather runs init plans that no row may need, so the error guard may have objected to it. */
	if (!rel->consider_parallel || limit_may_change(root) ||
		(current_statement->caution >= KEEP_JOINS &&
		 has_effects_in_plan((PlannerInfo *) root, (Node *) root->init_plans, EFFECTS_ANY_ERROR)))
		return SERIAL_UNSAFE;
	if (!options->required && may_run_again(root))
		return SERIAL_RERUN;
	return can_share_input ? SERIAL_NONE : SERIAL_SERIAL_INPUT;
}

Oid
extreme_operator(Oid aggregate)
{
	HeapTuple tuple;
	Oid sort_operator;

	if (aggregate >= FirstGenbkiObjectId)
		return InvalidOid;
	tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	sort_operator = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
	ReleaseSysCache(tuple);
	return sort_operator;
}
