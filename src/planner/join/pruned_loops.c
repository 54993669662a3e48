/*
 * pruned_loops.c
 *	  Recognizes the nested loops that are far faster than their cost says.
 *
 *		FROM alerts a JOIN readings_by_day r ON r.sensor = a.sensor AND r.day = a.day
 *
 * Core charges a loop over a partitioned table for a probe of every partition.  But if the join
 * fixes the partition key, or a short range of it, the executor prunes all but one or two for each
 * outer row.  A hash join must not replace the loop for a saving that is not there.
 */
#include "postgres.h"

#include "compat.h"
#include "join/bounds.h"
#include "planner/cost/margins.h"
#include "planner/join/pruned_loops.h"

#define PARTITIONS_PROBED 2

static int
count_clauses_on(List *operands, List *partition_key)
{
	int count = 0;

	foreach_ptr(Node, operand, operands)
	{
		while (IsA(operand, RelabelType))
			operand = (Node *) ((RelabelType *) operand)->arg;
		count += list_member(partition_key, operand);
	}
	return count;
}

static bool
is_pruned_by_join(const JoinSpec *spec, Side side)
{
	const RelOptInfo *rel = spec->rels[side];

	return IS_SIMPLE_REL(rel) && rel->part_scheme != NULL &&
		   (count_clauses_on(join_keys(spec->key_clauses, side), rel->partexprs[0]) > 0 ||
			count_clauses_on(join_keys(spec->bounds, side), rel->partexprs[0]) == MAX_BOUNDS);
}

static bool
loop_beats(const JoinSpec *spec, Side inner_side, Cost cost)
{
	const Path *outer = spec->rels[other_side(inner_side)]->cheapest_total_path;
	Cost best = spec->rel->pathlist ? ((Path *) linitial(spec->rel->pathlist))->total_cost : 0;

	foreach_ptr(const AppendPath, inner, spec->rels[inner_side]->cheapest_parameterized_paths)
	{
		Cost probes = outer->rows * inner->path.total_cost;

		if (!IsA(inner, AppendPath) || inner->path.param_info == NULL ||
			!bms_is_subset(PATH_REQ_OUTER(&inner->path), outer->parent->relids) ||
			list_length(inner->subpaths) <= PARTITIONS_PROBED)
			continue;
		if (outer->total_cost + probes < PRICING_ERROR * best &&
			outer->total_cost + probes * PARTITIONS_PROBED / list_length(inner->subpaths) < cost)
			return true;
	}
	return false;
}

bool
pruned_loop_beats(const JoinSpec *spec, Cost cost)
{
	JoinRules rules = join_rules(spec->type);

	/* A loop cannot keep track of its inner rows' matches. */
	foreach_side(side)
	{
		if (!tracks_matches(&rules, side) && is_pruned_by_join(spec, side) &&
			loop_beats(spec, side, cost))
			return true;
	}
	return false;
}
