/*
 * coalesce.c
 *	  Caps the workers of a query block that has COALESCE, and of the blocks inside it.
 *
 * Core's paths take their limit from max_parallel_workers_per_gather, so that variable follows the
 * planner from block to block.  It is set when a block opens a table, and set again for the parent
 * when a block is done.
 */
#include "postgres.h"

#include "optimizer/cost.h"

#include "hints/coalesce.h"
#include "hints/statement_hints.h"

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

void
finish_coalesced_block(PlannerInfo *root, RelOptInfo *final_rel)
{
	BoundHint *coalesce = find_hint(block_hints(root), HINT_COALESCE);
	ListCell *cell;

	if (coalesce)
		coalesce->applied = true;

	/* Under its parent's Gather, the block would have as many participants as the parent. */
	if (root->parent_root && block_max_workers(root) < block_max_workers(root->parent_root))
	{
		final_rel->consider_parallel = false;
		final_rel->partial_pathlist = NIL;
		foreach(cell, final_rel->pathlist)
			((Path *) lfirst(cell))->parallel_safe = false;
	}
	use_worker_limit_of(root->parent_root);
}
