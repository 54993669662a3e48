/*
 * join_vetoes.c
 *	  Recognizes the joins of core's that are far faster than their costs say.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_am.h"

#include "compat.h"
#include "join/search.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"
#include "planner/join/join_paths.h"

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

/* What core charges for an index loop over that side, or infinity if there is none. */
static Cost
lookups_cost(const JoinSpec *spec, Side inner_side)
{
	const RelOptInfo *outer = spec->rels[other_side(inner_side)];
	Cost least = INFINITY;

	foreach_ptr(const Path, inner, spec->rels[inner_side]->cheapest_parameterized_paths)
	{
		if (inner->param_info && may_seek(inner) &&
			bms_is_subset(PATH_REQ_OUTER(inner), outer->relids))
			least = Min(least, outer->rows * inner->total_cost);
	}
	return least;
}

/*
 *		FROM alerts a JOIN logs_by_day l ON l.who = a.who AND l.at BETWEEN a.at - 5 AND a.at
 *
 * Core charges a loop for a probe of every partition, though a short range prunes all but one or
 * two.  A scan that is handed keys prunes by equalities only.
 */
bool
bounds_prune(const JoinSpec *spec, Side inner)
{
	const RelOptInfo *rel = spec->rels[inner];

	return IS_SIMPLE_REL(rel) && rel->part_scheme && list_length(spec->bounds) == MAX_BOUNDS &&
		   list_difference(join_keys(spec->bounds, inner), rel->partexprs[0]) == NIL;
}

static bool
loop_is_pruned(const JoinSpec *spec, Side inner)
{
	const Path *best = spec->rel->pathlist ? linitial(spec->rel->pathlist) : NULL;

	return best && bounds_prune(spec, inner) &&
		   input_cost(spec, other_side(inner)) + lookups_cost(spec, inner) <
			   PRICING_ERROR * best->total_cost;
}

/* Without an equality, core has only a guess at how many rows a loop fetches for each outer row. */
static bool
loop_may_be_short(const JoinSpec *spec, const JoinRules *rules, Side inner)
{
	Side outer = other_side(inner);
	bool has_few_lookups = spec->input_rows[outer] * SHORT_LOOKUP < input_cost(spec, inner);

	if (spec->key_clauses != NIL || hashes_alternatives(spec))
		return false;

	/* Without bounds we would look at every pair, which the index may spare core. */
	if (isfinite(lookups_cost(spec, inner)) && (has_few_lookups || spec->bounds == NIL))
		return true;
	return rules->sides[outer].matches_once && has_few_lookups &&
		   list_length(spec->bounds) < MAX_BOUNDS;
}

/* A plain table that is too large to keep costs core a scan in each execution, as it does us. */
static bool
core_may_keep(const JoinSpec *spec, Side side)
{
	const RelOptInfo *rel = spec->rels[side];

	return spec->is_constant[side] &&
		   (fits_core_table(memory_budget(), rel->rows, rel->rows * rel->reltarget->width, 1) ||
			!IS_SIMPLE_REL(rel) || rel->rtekind != RTE_RELATION);
}

/* A path's cost is that of its first execution.  This compares the later ones. */
static bool
core_reruns_faster(const JoinSpec *spec, Side side)
{
	Side read = other_side(side);
	Cost scans = input_cost(spec, PROBE) + input_cost(spec, BUILD);

	/* The node starts afresh for a new build side, and needs no probe row if that is empty. */
	if (side == BUILD && !spec->is_constant[BUILD] && execution_may_be_short(spec->rels[BUILD]))
		return true;

	/* Core reads one side again.  It may keep the other, or look a few rows up in it. */
	return rescan_cost(spec) > RESCAN_MARGIN * (input_cost(spec, read) +
												spec->input_rows[read] * cpu_operator_cost) &&
		   (core_may_keep(spec, side) ||
			(!spec->is_constant[read] && lookups_cost(spec, side) < PLAUSIBLE_LOOP * scans));
}

Rule
find_join_veto(const JoinSpec *spec)
{
	JoinRules rules = join_rules(spec->type);

	foreach_side(inner)
	{
		/* A loop cannot keep track of its inner rows' matches. */
		bool may_loop = !tracks_matches(&rules, inner);

		if (may_loop && loop_is_pruned(spec, inner))
			return RULE_PRUNED_LOOP;
		if (may_loop && loop_may_be_short(spec, &rules, inner))
			return RULE_SHORT_LOOP;
		if (spec->reruns && core_reruns_faster(spec, inner))
			return RULE_RERUNS;
	}
	return RULE_COST;
}
