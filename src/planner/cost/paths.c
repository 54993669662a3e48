/*
 * paths.c
 *	  What the paths of salted joins and groupings share.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "planner/cost/paths.h"

void
init_salted_path(CustomPath *path, const CustomPathMethods *methods, RelOptInfo *rel,
				 PathTarget *target, List *inputs, int workers)
{
	*path = (CustomPath){.path = {.type = T_CustomPath,
								  .pathtype = T_CustomScan,
								  .parent = rel,
								  .pathtarget = target,
								  .parallel_aware = workers > 0,
								  .parallel_safe = rel->consider_parallel,
								  .parallel_workers = workers},
						 .flags = CUSTOMPATH_SUPPORT_PROJECTION,
						 .custom_paths = inputs,
						 .methods = methods};
	foreach_ptr(Path, input, inputs)
	{
		path->path.parallel_safe &= input->parallel_safe;
		inherit_disabled_nodes(&path->path, input);
	}
}

bool
is_path_of(const Path *path, const CustomPathMethods *methods)
{
	return IsA(path, CustomPath) && ((const CustomPath *) path)->methods == methods;
}

typedef struct RankedCondition
{
	Node *condition;
	Index security_level;
	Cost cost;
	int position;
} RankedCondition;

static int
compare_conditions(const ListCell *a, const ListCell *b)
{
	const RankedCondition *left = lfirst(a);
	const RankedCondition *right = lfirst(b);

	if (left->security_level != right->security_level)
		return left->security_level < right->security_level ? -1 : 1;
	if (left->cost != right->cost)
		return left->cost < right->cost ? -1 : 1;
	return left->position - right->position;
}

/* Core's order_qual_clauses() is private.  Users rely on its order to guard one test by another. */
List *
order_conditions(PlannerInfo *root, List *conditions)
{
	List *ordered = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		RankedCondition *ranked = palloc0(sizeof(RankedCondition));
		RestrictInfo *info = IsA(lfirst(cell), RestrictInfo) ? lfirst(cell) : NULL;
		QualCost cost;

		cost_qual_eval_node(&cost, lfirst(cell), root);
		ranked->condition = lfirst(cell);
		ranked->cost = cost.per_tuple;
		ranked->position = foreach_current_index(cell);
		if (info && !(info->leakproof && cost.per_tuple < 10 * cpu_operator_cost))
			ranked->security_level = info->security_level;
		ordered = lappend(ordered, ranked);
	}

	list_sort(ordered, compare_conditions);
	foreach(cell, ordered)
		lfirst(cell) = ((RankedCondition *) lfirst(cell))->condition;
	return ordered;
}
