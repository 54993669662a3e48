/*
 * reruns.c
 *	  What changes between the runs of a correlated subquery or a recursive term.
 *
 * Core prices every run as the first, though its hash joins keep a table that no parameter touches.
 * It learns which those are only from the finished plan, so we look at the query.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "planner/costs.h"
#include "planner/path_tree.h"
#include "planner/reruns.h"

/* A run that costs this much hides the start of a node. */
#define SHORT_RUN_COST (10 * NODE_STARTUP)

bool
may_run_again(const PlannerInfo *root)
{
	for (root = root->parent_root; root != NULL; root = root->parent_root)
	{
		if (root->plan_params != NIL || root->hasRecursion)
			return true;
	}
	return false;
}

static bool
is_from_outer_row(const PlannerInfo *root, const Param *param)
{
	ListCell *cell;

	for (root = root->parent_root; root != NULL; root = root->parent_root)
	{
		foreach(cell, root->plan_params)
		{
			if (lfirst_node(PlannerParamItem, cell)->paramId == param->paramid)
				return true;
		}
	}
	return false;
}

static bool
node_varies(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC && is_from_outer_row(root, (Param *) node);
	if (IsA(node, RestrictInfo))
		return node_varies((Node *) ((RestrictInfo *) node)->clause, root);
	return expression_tree_walker(node, node_varies, root);
}

/* The block is root's own, or a subquery within it. */
static bool
rels_vary(PlannerInfo *root, const PlannerInfo *block, Relids relids)
{
	check_stack_depth();
	for (int relid = 1; relid < block->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = block->simple_rel_array[relid];
		const RangeTblEntry *rte = block->simple_rte_array[relid];

		if (rel == NULL || (block == root && !bms_is_member(relid, relids) &&
							!bms_overlap(rel->top_parent_relids, relids)))
			continue;
		if (rte->self_reference || node_varies((Node *) rel->baserestrictinfo, root) ||
			node_varies((Node *) rte->functions, root) ||
			(rel->subroot && (node_varies((Node *) rel->subroot->processed_tlist, root) ||
							  rels_vary(root, rel->subroot, NULL))))
			return true;
	}
	return false;
}

bool
rel_varies(PlannerInfo *root, const RelOptInfo *rel)
{
	return rels_vary(root, root, IS_UPPER_REL(rel) ? root->all_baserels : rel->relids);
}

/* A Seq Scan reads its table whatever the parameters are.  Other scans may find nothing at once. */
static Cost
least_run_cost(Path *path)
{
	List *inputs = input_paths(path);
	Cost least = path->total_cost;
	ListCell *cell;

	check_stack_depth();
	if (inputs == NIL)
		return path->pathtype == T_SeqScan ? least : 0;
	if (!IsA(path, AppendPath) && !IsA(path, MergeAppendPath))
		return least_run_cost(linitial(inputs));

	/* All members but one may be pruned. */
	foreach(cell, inputs)
		least = fmin(least, least_run_cost(lfirst(cell)));
	return least;
}

bool
run_may_be_short(const RelOptInfo *rel)
{
	return least_run_cost(rel->cheapest_total_path) < SHORT_RUN_COST;
}
