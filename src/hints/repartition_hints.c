/*
 * repartition_hints.c
 *	  Applies REPARTITION, REPARTITION_BY_RANGE and REBALANCE.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "hints/client.h"
#include "hints/statement_hints.h"
#include "planner/exchange/exchange_paths.h"

static BoundHint *
find_repartition_hint(const PlannerInfo *root)
{
	foreach_ptr(BoundHint, bound, block_hints(root))
	{
		if (is_partitioning_hint(bound->hint) && bound->hint->kind != HINT_COALESCE)
			return bound;
	}
	return NULL;
}

static RepartitionPlan
describe_exchange(const PlannerInfo *root, const BoundHint *bound)
{
	bool by_range = bound->hint->kind == HINT_REPARTITION_BY_RANGE;
	RepartitionPlan plan = {.scheme = SCHEME_ROUND_ROBIN,
							.npartitions = bound->hint->count,
							.rebalance = bound->hint->kind == HINT_REBALANCE};

	foreach_ptr(SortGroupClause, key, bound->keys)
	{
		const TargetEntry *entry = get_sortgroupclause_tle(key, root->processed_tlist);

		plan.scheme = by_range ? SCHEME_RANGE : SCHEME_HASH;
		plan.key_columns = lappend_int(plan.key_columns, entry->resno - 1);
		plan.key_operators = lappend_oid(plan.key_operators, by_range ? key->sortop : key->eqop);
		plan.key_collations = lappend_oid(plan.key_collations, exprCollation((Node *) entry->expr));
	}
	return plan;
}

/* Under EXISTS, core drops the select list, or replaces it with one that has no references. */
static bool
has_lost_keys(const PlannerInfo *root, const BoundHint *bound)
{
	foreach_node(TargetEntry, entry, root->processed_tlist)
	{
		if (entry->ressortgroupref != 0)
			return false;
	}
	return bound->keys != NIL;
}

void
apply_repartition_hint(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
					   RelOptInfo *output_rel, void *extra)
{
	BoundHint *bound = find_repartition_hint(root);

	if (bound == NULL)
		return;
	if (stage == (root->parse->sortClause ? UPPERREL_ORDERED : UPPERREL_FINAL))
		bound->unordered_rel = input_rel;
	if (stage != UPPERREL_FINAL)
		return;

	if (find_hint(block_hints(root), HINT_NO_SKEW))
		bound->cause = "NO_SKEW overrides it";
	else if (root->parse->rowMarks != NIL)
		bound->cause = "its query block locks rows";
	else if (has_lost_keys(root, bound))
		bound->cause = "EXISTS has no use for its columns";
	else
	{
		require_exchange(root, output_rel,
						 ((FinalPathExtraData *) extra)->limit_needed ? NULL : bound->unordered_rel,
						 describe_exchange(root, bound));
		bound->applied = true;
	}
}
