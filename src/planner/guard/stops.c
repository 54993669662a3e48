/*
 * stops.c
 *	  Keeps the early stops of core's plan that spare an expression that can fail.
 *
 * Our nodes read an input whole or by batches, and seldom keep its order.  Core's plan for
 *
 *	  SELECT k, sum(a / b) FROM t GROUP BY k ORDER BY k LIMIT 5
 *
 * may walk an index and divide only in five groups.  Our plan must then have the same paths below
 * that LIMIT, down to those that read their input whole.  What lies below these is free.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "planner/analysis/path_tree.h"
#include "planner/context/nodes.h"
#include "planner/guard/exposure.h"

bool
is_same_class(const EquivalenceClass *ours, const EquivalenceClass *cores)
{
	return equal(linitial_node(EquivalenceMember, ours->ec_members)->em_expr,
				 linitial_node(EquivalenceMember, cores->ec_members)->em_expr);
}

static bool
is_same_order(const List *ours, const List *cores)
{
	ListCell *our_cell;
	ListCell *core_cell;

	forboth(our_cell, ours, core_cell, cores)
	{
		const PathKey *our_key = lfirst(our_cell);
		const PathKey *core_key = lfirst(core_cell);

		if (!is_same_class(our_key->pk_eclass, core_key->pk_eclass) ||
			pathkey_direction(our_key) != pathkey_direction(core_key) ||
			our_key->pk_nulls_first != core_key->pk_nulls_first)
			return false;
	}
	return list_length(ours) == list_length(cores);
}

static bool
is_same_node(const Path *ours, const Path *cores)
{
	if (ours->pathtype != cores->pathtype || nodeTag(ours) != nodeTag(cores) ||
		!bms_equal(ours->parent->relids, cores->parent->relids) ||
		!bms_equal(PATH_REQ_OUTER(ours), PATH_REQ_OUTER(cores)) ||
		!is_same_order(ours->pathkeys, cores->pathkeys))
		return false;
	if (IsA(ours, IndexPath))
		return ((const IndexPath *) ours)->indexinfo->indexoid ==
				   ((const IndexPath *) cores)->indexinfo->indexoid &&
			   ((const IndexPath *) ours)->indexscandir ==
				   ((const IndexPath *) cores)->indexscandir;
	return !IsA(ours, CustomPath) ||
		   ((const CustomPath *) ours)->methods == ((const CustomPath *) cores)->methods;
}

/*
 * Whether the two read the same rows in the same order, and so stop at the same one.  How an input
 * that is read whole was made decides only the order of ties, which a sorted grouping hides.
 */
bool
is_same_path(PlannerInfo *root, Path *ours, Path *cores, bool ties_matter)
{
	const NodeEntry *entry = entry_of_path(ours);
	List *our_inputs = input_paths(ours);
	List *core_inputs = input_paths(cores);

	check_stack_depth();
	if (!ties_matter && is_unordered_grouping(root, cores))
		return true;

	/* Below all that a stop may spare, only the order counts. */
	if (!ties_matter && cores->pathkeys != NIL && is_same_order(ours->pathkeys, cores->pathkeys) &&
		bms_equal(ours->parent->relids, cores->parent->relids) &&
		fails_before_first_row(root, cores))
		return true;

	/* One only marks a LATERAL subquery, and the other's second way changes only the ties. */
	if (entry && (entry->operation == OPERATION_SUBQUERY ||
				  (entry->operation == OPERATION_EARLY_STOP && !ties_matter)))
		return is_same_path(root, linitial(our_inputs), cores, ties_matter);
	if (!is_same_node(ours, cores) || list_length(our_inputs) != list_length(core_inputs))
		return false;

	for (int i = 0; i < list_length(core_inputs); i++)
	{
		Path *input = list_nth(core_inputs, i);
		Appetite appetite = input_use(root, cores, i).appetite;
		bool hides_ties =
			IsA(input, SortPath) && cores->pathkeys != NIL &&
			(IsA(cores, AggPath) || IsA(cores, GroupPath) || IsA(cores, UpperUniquePath));

		if (appetite != input_use(root, ours, i).appetite)
			return false;
		if ((ties_matter || appetite != READS_ALL) &&
			!is_same_path(IsA(cores, SubqueryScanPath) ? cores->parent->subroot : root,
						  list_nth(our_inputs, i), input, ties_matter && !hides_ties))
			return false;
	}
	return true;
}

/* A merge join stops at the other side's last key, however that side was made. */
static bool
is_same_merge(const Stop *ours, const Stop *cores, bool ties_matter)
{
	const MergePath *our_join = (MergePath *) ours->path;
	const MergePath *core_join = (MergePath *) cores->path;
	ListCell *our_key;
	ListCell *core_key;

	if (ours->merged == NULL || !is_same_node(ours->path, cores->path) ||
		our_join->jpath.jointype != core_join->jpath.jointype ||
		(ours->merged == our_join->jpath.outerjoinpath) !=
			(cores->merged == core_join->jpath.outerjoinpath) ||
		list_length(our_join->path_mergeclauses) != list_length(core_join->path_mergeclauses))
		return false;
	forboth(our_key, our_join->path_mergeclauses, core_key, core_join->path_mergeclauses)
	{
		if (!is_same_class(lfirst_node(RestrictInfo, our_key)->left_ec,
						   lfirst_node(RestrictInfo, core_key)->left_ec))
			return false;
	}
	return is_same_path(cores->root, ours->merged, cores->merged, ties_matter);
}

bool
has_same_stop(const List *ours, const Stop *cores, bool ties_matter)
{
	foreach_ptr(const Stop, stop, ours)
	{
		if (equal(stop->block, cores->block) &&
			(cores->merged ? is_same_merge(stop, cores, ties_matter) :
							 is_same_path(cores->root, stop->path, cores->path, ties_matter)))
			return true;
	}
	return false;
}

bool
keeps_stops(const Exposure *ours, const Exposure *cores)
{
	foreach_ptr(const Stop, stop, cores->stops)
	{
		CHECK_FOR_INTERRUPTS();
		if (stop->spares_failure && !has_same_stop(ours->stops, stop, false))
			return false;
	}
	return true;
}

static int
stage_of(const PlannerInfo *root, const RelOptInfo *rel)
{
	int stage = UPPERREL_FINAL;

	while (stage >= 0 && !list_member_ptr(root->upper_rels[stage], rel))
		stage--;
	return stage;
}

bool
is_below_kept_stop(const Exposure *cores, const PlannerInfo *root, const RelOptInfo *rel)
{
	foreach_ptr(Stop, stop, cores->stops)
	{
		foreach_ptr(const RowSet, lazy, stop->spares_failure ? stop->lazy : NIL)
		{
			if (is_same_block(lazy->root, root) &&
				stage_of(lazy->root, lazy->rel) == stage_of(root, rel) &&
				(IS_UPPER_REL(rel) || bms_is_subset(lazy->rel->relids, rel->relids) ||
				 bms_overlap(lazy->rel->top_parent_relids, rel->relids)))
				return true;
		}
	}
	return false;
}
