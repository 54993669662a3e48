/*
 * pruned_loops.c
 *	  Recognizes the nested loops that are far faster than their cost says.
 *
 *		FROM alerts a JOIN readings_by_day r ON r.sensor = a.sensor AND r.day = a.day
 *
 * Core charges a loop over a partitioned table for a probe of every partition.  But if the join
 * fixes the partition key, or a short range of it, the executor prunes all but one or two for each
 * outer row.  A hash join must not replace the loop for a saving that is not there.
 *
 * Without an equality, core has only a guess at how many rows a loop fetches for each outer row.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "optimizer/optimizer.h"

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

	/* Most of our cost would be for pairs, which a short range spares us as it does the loop. */
	if (spec->key_clauses == NIL)
		cost = spec->rels[PROBE]->cheapest_total_path->total_cost +
			   spec->rels[BUILD]->cheapest_total_path->total_cost;

	/* A loop cannot keep track of its inner rows' matches. */
	foreach_side(side)
	{
		if (!tracks_matches(&rules, side) && is_pruned_by_join(spec, side) &&
			loop_beats(spec, side, cost))
			return true;
	}
	return false;
}

/* An index whose first column has no condition is read whole, however few rows it gives. */
static bool
may_seek(const Path *path)
{
	if (IsA(path, BitmapHeapPath))
		return may_seek(((const BitmapHeapPath *) path)->bitmapqual);
	if (IsA(path, IndexPath) && ((const IndexPath *) path)->indexinfo->relam == BTREE_AM_OID)
	{
		const List *clauses = ((const IndexPath *) path)->indexclauses;

		return clauses != NIL && linitial_node(IndexClause, clauses)->indexcol == 0;
	}
	if (!IsA(path, AppendPath))
		return path->pathtype != T_SeqScan;
	foreach_ptr(const Path, member, ((const AppendPath *) path)->subpaths)
	{
		if (may_seek(member))
			return true;
	}
	return false;
}

static bool
has_index_for(const JoinSpec *spec, Side inner_side)
{
	foreach_ptr(const Path, inner, spec->rels[inner_side]->cheapest_parameterized_paths)
	{
		if (inner->param_info && may_seek(inner) &&
			bms_is_subset(PATH_REQ_OUTER(inner), spec->rels[other_side(inner_side)]->relids))
			return true;
	}
	return false;
}

bool
loop_may_be_short(const JoinSpec *spec)
{
	JoinRules rules = join_rules(spec->type);
	bool has_range = list_length(spec->bounds) == MAX_BOUNDS;

	if (spec->key_clauses != NIL || hashes_alternatives(spec))
		return false;
	foreach_side(inner)
	{
		Side outer = other_side(inner);
		bool has_few_lookups = spec->input_rows[outer] * SHORT_LOOKUP <
							   spec->rels[inner]->cheapest_total_path->total_cost;

		if (tracks_matches(&rules, inner))
			continue;

		/* Without bounds we would look at every pair, which the index may spare core. */
		if (has_index_for(spec, inner) && (has_few_lookups || spec->bounds == NIL))
			return true;
		if (rules.sides[outer].matches_once && has_few_lookups && !has_range)
			return true;
	}
	return false;
}
