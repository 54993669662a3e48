/*
 * reruns.c
 *	  What changes between the executions of a correlated subquery or a recursive term.
 *
 *		SELECT (SELECT count(*) FROM a JOIN b USING (k) WHERE a.owner = o.id) FROM o
 *
 * Core prices every execution as the first, though its hash joins keep a table that no parameter
 * touches.  It learns which those are only from the finished plan, so we look at the query.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/query_search.h"
#include "planner/analysis/reruns.h"

typedef struct Search
{
	const PlannerInfo *root;  /* the block that runs again */
	const PlannerInfo *block; /* that one, or one that it reads */
	Bitmapset *seen_plans;
} Search;

static bool block_varies(Search *search, const PlannerInfo *block);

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
	for (root = root->parent_root; root != NULL; root = root->parent_root)
	{
		foreach_node(PlannerParamItem, item, root->plan_params)
		{
			if (item->paramId == param->paramid)
				return true;
		}
	}
	return false;
}

static bool
subplan_varies(Search *search, int plan_id)
{
	if (bms_is_member(plan_id, search->seen_plans))
		return false;
	search->seen_plans = bms_add_member(search->seen_plans, plan_id);
	return block_varies(search, list_nth(search->root->glob->subroots, plan_id - 1));
}

/* A filter that was pushed down may read an init plan of an outer block. */
static bool
init_plan_varies(Search *search, const Param *param)
{
	for (const PlannerInfo *block = search->block; block != NULL; block = block->parent_root)
	{
		foreach_ptr(const SubPlan, plan, block->init_plans)
		{
			if (list_member_int(plan->setParam, param->paramid))
				return subplan_varies(search, plan->plan_id);
		}
	}
	return false;
}

static bool
node_varies(Node *node, Search *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
	{
		const Param *param = (Param *) node;

		return param->paramkind == PARAM_EXEC &&
			   (is_from_outer_row(search->root, param) || init_plan_varies(search, param));
	}
	if (IsA(node, RestrictInfo))
		return node_varies((Node *) ((RestrictInfo *) node)->clause, search);
	if (IsA(node, SubPlan) && subplan_varies(search, ((SubPlan *) node)->plan_id))
		return true;
	return expression_tree_walker(node, node_varies, search);
}

static bool
scan_varies(Search *search, const RelOptInfo *rel)
{
	const RangeTblEntry *rte = search->block->simple_rte_array[rel->relid];

	/* A CTE without a plan is still being planned, so it is the recursion that runs our block. */
	if (rte->rtekind == RTE_CTE && (cte_plan_id(search->block, rte) == 0 ||
									subplan_varies(search, cte_plan_id(search->block, rte))))
		return true;
	return node_varies((Node *) list_make5(rel->baserestrictinfo, rte->functions, rte->tablefunc,
										   rte->values_lists, rte->tablesample),
					   search) ||
		   (rel->subroot && block_varies(search, rel->subroot));
}

static bool
block_varies(Search *search, const PlannerInfo *block)
{
	const PlannerInfo *caller = search->block;
	const Query *query = block->parse;
	bool varies;

	check_stack_depth();
	search->block = block;
	varies = node_varies((Node *) list_make5(query->targetList, query->jointree, query->havingQual,
											 query->limitCount, query->limitOffset),
						 search);
	for (int relid = 1; !varies && relid < block->simple_rel_array_size; relid++)
		varies =
			block->simple_rel_array[relid] && scan_varies(search, block->simple_rel_array[relid]);
	search->block = caller;
	return varies;
}

/* Only those conditions count that the join of these rels applies. */
static bool
conditions_vary(Search *search, List *conditions, Relids relids)
{
	foreach_ptr(RestrictInfo, condition, conditions)
	{
		if (bms_is_subset(condition->required_relids, relids) &&
			node_varies((Node *) condition, search))
			return true;
	}
	return false;
}

bool
rel_varies(PlannerInfo *root, const RelOptInfo *rel)
{
	Search search = {.root = root, .block = root};
	Relids relids = IS_UPPER_REL(rel) ? root->all_baserels : rel->relids;

	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *member = root->simple_rel_array[relid];

		if (member &&
			(bms_is_member(relid, relids) || bms_overlap(member->top_parent_relids, relids)) &&
			(scan_varies(&search, member) || conditions_vary(&search, member->joininfo, relids)))
			return true;
	}
	foreach_node(EquivalenceClass, class, root->eq_classes)
	{
		if (conditions_vary(&search, class->ec_sources, relids))
			return true;
	}
	return false;
}

/* Whether a LIMIT, or a filter that is tested once, may keep the path's input from being read. */
static bool
may_skip_input(const Path *path)
{
	List *filters = path->parent->baserestrictinfo;

	if (IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath))
		filters = ((const JoinPath *) path)->joinrestrictinfo;
	if (IsA(path, LimitPath))
	{
		const Node *count = ((const LimitPath *) path)->limitCount;

		return count != NULL && !IsA(count, Const);
	}
	return extract_actual_clauses(filters, true) != NIL;
}

/* A Seq Scan reads its table whatever the parameters are.  Other scans may find nothing at once. */
Cost
least_execution_cost(Path *path)
{
	List *inputs = input_paths(path);
	Cost least = path->total_cost;

	check_stack_depth();
	if (may_skip_input(path))
		return 0;
	if (inputs == NIL)
		return path->pathtype == T_SeqScan ? least : 0;
	if (!IsA(path, AppendPath) && !IsA(path, MergeAppendPath))
		return least_execution_cost(linitial(inputs));

	/* All members but one may be pruned. */
	foreach_ptr(Path, input, inputs)
		least = fmin(least, least_execution_cost(input));
	return least;
}
