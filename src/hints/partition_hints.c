/*
 * partition_hints.c
 *	  Applies COALESCE, REPARTITION, REPARTITION_BY_RANGE and REBALANCE.
 *
 * COALESCE caps the workers of its query block, and of the blocks inside it.  Core's paths take
 * their limit from max_parallel_workers_per_gather, so that variable follows the planner from block
 * to block.  It is set when a block opens a table, and set again for the parent when a block is
 * done.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "hints/statement_hints.h"
#include "planner/exchange/exchange_paths.h"

int
block_max_workers(const PlannerInfo *root)
{
	int workers = current_hints->session_max_workers;

	for (; root != NULL; root = root->parent_root)
	{
		const BoundHint *coalesce = find_hint(block_hints(root), HINT_COALESCE);

		if (coalesce)
			workers = Min(workers, coalesce->hint->count - 1);
	}
	return workers;
}

void
use_worker_limit_of(PlannerInfo *root)
{
	max_parallel_workers_per_gather = block_max_workers(root);

	/* Parallel Append assumes that a parallel statement may have at least one worker. */
	enable_parallel_append = current_hints->session_parallel_append &&
							 (root == NULL || max_parallel_workers_per_gather > 0);
}

static void
finish_coalesced_block(PlannerInfo *root, RelOptInfo *final_rel)
{
	/* Under its parent's Gather, the block would have as many participants as the parent. */
	if (root->parent_root && block_max_workers(root) < block_max_workers(root->parent_root))
	{
		final_rel->consider_parallel = false;
		final_rel->partial_pathlist = NIL;
		foreach_ptr(Path, path, final_rel->pathlist)
			path->parallel_safe = false;
	}
	use_worker_limit_of(root->parent_root);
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

static void
repartition(PlannerInfo *root, BoundHint *bound, RelOptInfo *final_rel, bool has_limit)
{
	if (find_hint(block_hints(root), HINT_NO_SKEW))
		bound->cause = "NO_SKEW overrides it";
	else if (root->parse->rowMarks != NIL)
		bound->cause = "its query block locks rows";
	else if (has_lost_keys(root, bound))
		bound->cause = "EXISTS has no use for its columns";
	else
	{
		require_exchange(root, final_rel, has_limit ? NULL : bound->unordered_rel,
						 describe_exchange(root, bound));
		bound->applied = true;
	}
}

void
apply_partition_hint(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
					 RelOptInfo *output_rel, void *extra)
{
	foreach_ptr(BoundHint, bound, block_hints(root))
	{
		if (stage == (root->parse->sortClause ? UPPERREL_ORDERED : UPPERREL_FINAL))
			bound->unordered_rel = input_rel;
		if (stage == UPPERREL_FINAL && bound->hint->kind == HINT_COALESCE)
			bound->applied = true;
		else if (stage == UPPERREL_FINAL && is_partitioning_hint(bound->hint))
			repartition(root, bound, output_rel, ((FinalPathExtraData *) extra)->limit_needed);
	}
	if (stage == UPPERREL_FINAL)
		finish_coalesced_block(root, output_rel);
}
