/*
 * error_guard.c
 *	  Tells whether a plan could raise an error that core's plan would not.
 *
 *		FROM few_owners o JOIN facts f ON f.owner = o.id WHERE 100 / f.divisor > 3
 *
 * Core's index loop divides only for those owners' rows, and a hash join would for all of them.
 *
 * Each site of our plan needs one in core's, with the same expression, such that whatever keeps a
 * row from core's site keeps it from ours too.  What cannot be shown counts as a difference.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/demand.h"
#include "planner/guard/error_guard.h"

/* In a block of one table, only a step above the scan can make us choose another scan. */
static bool
may_fail_in_scan(const Query *query)
{
	return (query->hasAggs || query->groupClause || query->groupingSets || query->distinctClause ||
			query->hasWindowFuncs) &&
		   ((query->jointree->quals && IsA(query->jointree->quals, BoolExpr)) ||
			query->havingQual) &&
		   has_effects((Node *) list_make2(query->jointree, query->havingQual), EFFECTS_ANY_ERROR);
}

bool
may_fail_by_plan(const Query *query)
{
	Query joined = *query;
	bool may_join = query->hasSubLinks || query->cteList != NIL;
	int ntables = 0;

	foreach_ptr(const RangeTblEntry, rte, query->rtable)
	{
		ntables += rte->rtekind == RTE_RELATION || rte->rtekind == RTE_VALUES;
		may_join |= rte->rtekind == RTE_SUBQUERY || rte->rtekind == RTE_FUNCTION ||
					rte->rtekind == RTE_JOIN || rte->securityQuals != NIL;
	}
	if (!may_join && ntables < 2 && list_length(query->jointree->fromlist) < 2)
		return may_fail_in_scan(query);

	/* These see only rows of the finished join, which are the same in every plan. */
	if (!query->hasSubLinks)
		joined.targetList = NIL;
	joined.limitCount = joined.limitOffset = NULL;
	return has_effects((Node *) &joined, EFFECTS_ANY_ERROR);
}

/* An aggregate or a DISTINCT may itself take only the first row that passes the conditions. */
bool
may_stop_before_failure(const Query *query, int nblocks)
{
	bool has_step = query->hasAggs || query->groupClause || query->groupingSets ||
					query->distinctClause || query->hasWindowFuncs;

	if (nblocks == 1 && !has_step && list_length(query->rtable) < 2)
		return false;
	if (nblocks > 1 || query->limitCount || caller_may_stop_early(query->commandType))
		return has_effects((Node *) query, EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
	return ((query->hasAggs && !query->groupClause) || query->distinctClause) &&
		   has_effects((Node *) query->jointree, EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
}

/* A block has no name until it is planned.  To take two for one only makes us more careful. */
bool
is_same_block(const PlannerInfo *one, const PlannerInfo *other)
{
	if (one->query_level != other->query_level ||
		one->simple_rel_array_size != other->simple_rel_array_size ||
		!bms_equal(one->all_baserels, other->all_baserels))
		return false;
	for (int relid = -1; (relid = bms_next_member(one->all_baserels, relid)) >= 0;)
	{
		if (one->simple_rte_array[relid]->relid != other->simple_rte_array[relid]->relid)
			return false;
	}
	return true;
}

bool
is_same_class(const EquivalenceClass *ours, const EquivalenceClass *cores)
{
	return equal(linitial_node(EquivalenceMember, ours->ec_members)->em_expr,
				 linitial_node(EquivalenceMember, cores->ec_members)->em_expr);
}

/* Whether each of our rows holds one of core's, which an outer join could do without. */
static bool
is_drawn_from(const RowSet *ours, const RowSet *cores)
{
	if (!equal(ours->block, cores->block) || !bms_is_subset(cores->rel->relids, ours->rel->relids))
		return false;
	foreach_ptr(const SpecialJoinInfo, join, ours->root->join_info_list)
	{
		Relids sides = bms_union(join->min_lefthand, join->min_righthand);
		Relids optional = join->jointype == JOIN_FULL ? sides : join->min_righthand;

		if (join->jointype != JOIN_SEMI && bms_is_subset(sides, ours->rel->relids) &&
			!bms_is_subset(sides, cores->rel->relids) && bms_overlap(optional, cores->rel->relids))
			return false;
	}
	return true;
}

static bool
any_is_drawn_from(const List *ours, const RowSet *cores)
{
	ListCell *cell;

	foreach(cell, ours)
	{
		if (is_drawn_from(lfirst(cell), cores))
			return true;
	}
	return false;
}

/* Join orders differ in which members of an equivalence class they compare. */
static bool
is_same_condition(const RestrictInfo *ours, const RestrictInfo *cores, PlannerInfo *our_root,
				  PlannerInfo *core_root)
{
	if (ours->parent_ec && cores->parent_ec)
		return is_same_class(ours->parent_ec, cores->parent_ec);
	return equal(ours->clause, cores->clause) ||
		   (bms_equal(ours->clause_relids, cores->clause_relids) &&
			equal(comparable_form(our_root, (Node *) ours->clause),
				  comparable_form(core_root, (Node *) cores->clause)));
}

/* Two plans mostly list things alike, so the searches here start at the same position. */
static bool
has_passed(const Site *ours, const Site *cores, int position)
{
	const RestrictInfo *wanted = list_nth(cores->conditions, position);

	for (int i = 0; i < ours->npassed; i++)
	{
		if (is_same_condition(list_nth(ours->conditions, (position + i) % ours->npassed), wanted,
							  ours->root, cores->root))
			return true;
	}
	foreach_ptr(RowSet, set, ours->inputs)
	{
		if (bms_is_subset(wanted->required_relids, set->rel->relids))
			return true;
	}
	return false;
}

static bool
sees_no_more(const Site *ours, const Site *cores)
{
	ListCell *cell;

	if (!equal(ours->expr, cores->expr) || !equal(ours->block, cores->block))
		return false;
	foreach(cell, cores->inputs)
	{
		if (!any_is_drawn_from(ours->inputs, lfirst(cell)))
			return false;
	}
	for (int position = 0; position < cores->npassed; position++)
	{
		if (!has_passed(ours, cores, position))
			return false;
	}
	foreach(cell, cores->gates)
	{
		if (!any_is_drawn_from(ours->gates, lfirst(cell)) &&
			!any_is_drawn_from(ours->inputs, lfirst(cell)))
			return false;
	}
	foreach(cell, cores->stoppers)
	{
		if (!has_same_stop(ours->stoppers, lfirst(cell), true))
			return false;
	}
	return true;
}

List *
find_exposed_blocks(const Exposure *ours, const Exposure *cores)
{
	List *blocks = NIL;
	int count = list_length(cores->sites);
	int position = 0;

	foreach_ptr(const Site, site, ours->sites)
	{
		int tried = 0;

		CHECK_FOR_INTERRUPTS();
		if (!site->needs_proof || list_member_ptr(blocks, site->root))
			continue;
		while (tried < count && !sees_no_more(site, list_nth(cores->sites, position)))
		{
			position = (position + 1) % count;
			tried++;
		}

		/* What keeps rows from the site may lie in any block that reads its own. */
		for (PlannerInfo *root = site->root; tried == count && root; root = root->parent_root)
			blocks = list_append_unique_ptr(blocks, root);
	}
	return blocks;
}

bool
is_among_blocks(const List *blocks, const PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, blocks)
	{
		if (is_same_block(lfirst(cell), root))
			return true;
	}
	return false;
}

bool
is_replaceable_join(const Exposure *cores, const PlannerInfo *root, const RelOptInfo *outer_rel,
					const RelOptInfo *inner_rel)
{
	foreach_ptr(const InputPair, pair, cores->replaceable)
	{
		if (is_same_block(pair->root, root) && bms_equal(pair->outer, outer_rel->relids) &&
			bms_equal(pair->inner, inner_rel->relids))
			return true;
	}
	return false;
}

/* An index lookup computes its keys for every outer row, which another join may not. */
void
drop_new_lookups(const Exposure *cores, PlannerInfo *root, RelOptInfo *rel)
{
	Relids relids = IS_OTHER_REL(rel) ? rel->top_parent_relids : rel->relids;
	ListCell *cell;

	if (!bms_is_empty(rel->lateral_relids))
		return;
	foreach_ptr(const InputPair, pair, cores->lookups)
	{
		if (is_same_block(pair->root, root) &&
			(bms_is_subset(relids, pair->inner) || bms_is_subset(rel->relids, pair->inner)))
			return;
	}
	foreach(cell, rel->pathlist)
	{
		const Path *path = lfirst(cell);

		if (path->param_info &&
			has_effects_in_plan(root, (Node *) path->param_info->ppi_clauses, EFFECTS_ANY_ERROR))
			rel->pathlist = foreach_delete_current(rel->pathlist, cell);
	}
}
