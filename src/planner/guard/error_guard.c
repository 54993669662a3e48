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

#include <limits.h>

#include "miscadmin.h"

#include "compat.h"
#include "planner/guard/exposure.h"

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

/* Join orders differ in which members of an equivalence class they compare. */
static bool
is_same_condition(const RestrictInfo *ours, const RestrictInfo *cores, PlannerInfo *our_root,
				  PlannerInfo *core_root)
{
	if (ours->parent_ec && cores->parent_ec)
		return is_same_class(ours->parent_ec, cores->parent_ec);
	return equal(ours->clause, cores->clause) ||
		   (bms_equal(ours->clause_relids, cores->clause_relids) &&
			equal(comparable_form((Node *) ours->clause, our_root),
				  comparable_form((Node *) cores->clause, core_root)));
}

/* Two plans mostly list things alike, so the searches here start at the same position. */
static bool
has_passed(const Site *ours, const RestrictInfo *wanted, PlannerInfo *core_root, int position)
{
	for (int i = 0; i < ours->npassed; i++)
	{
		if (is_same_condition(list_nth(ours->conditions, (position + i) % ours->npassed), wanted,
							  ours->root, core_root))
			return true;
	}
	foreach_ptr(RowSet, set, ours->inputs)
	{
		if (bms_is_subset(wanted->required_relids, set->rel->relids))
			return true;
	}
	return false;
}

/* Whether a row with a NULL in this key of core's gate is kept from opening ours too. */
static bool
heeds_null_key(const Site *site, const RowSet *ours, const RowSet *cores, const RestrictInfo *key)
{
	foreach_node(RestrictInfo, own, ours->keys)
	{
		if (is_same_condition(own, key, ours->root, cores->root))
			return true;
	}
	return bms_is_subset(key->required_relids, ours->rel->relids) ||
		   (equal(site->block, cores->block) && has_passed(site, key, cores->root, 0));
}

/* Whether one of the site's inputs or gates is empty or shut whenever core's is. */
static bool
any_follows(const Site *site, const List *ours, const RowSet *cores)
{
	foreach_ptr(const RowSet, rows, ours)
	{
		bool follows =
			is_drawn_from(rows, cores) &&
			(rows->tried == NULL ||
			 (cores->tried && is_same_path(cores->root, rows->tried, cores->tried, true)));

		foreach_node(RestrictInfo, key, cores->keys)
			follows = follows && heeds_null_key(site, rows, cores, key);
		if (follows)
			return true;
	}
	return false;
}

/*
 * The one table that the rel scans, or groups, sorts or projects the rows of, so that it is empty
 * if the table is.  With is_whole, there must be no condition to make it empty otherwise.
 */
static const RangeTblEntry *
sole_table(const PlannerInfo *root, const RelOptInfo *rel, bool is_whole)
{
	const RangeTblEntry *entry = IS_SIMPLE_REL(rel) ? root->simple_rte_array[rel->relid] : NULL;
	const Query *query = rel->subroot ? rel->subroot->parse : NULL;
	int relid;

	if (entry == NULL || (is_whole && (rel->baserestrict_min_security != UINT_MAX ||
									   rel->ppilist != NIL || entry->tablesample)))
		return NULL;
	if (query == NULL)
		return entry->rtekind == RTE_RELATION ? entry : NULL;
	if (query->setOperations || query->groupingSets || query->havingQual ||
		(query->hasAggs && !query->groupClause) || query->hasTargetSRFs || query->limitCount ||
		query->limitOffset || query->rowMarks || (is_whole && query->jointree->quals) ||
		!bms_get_singleton_member(rel->subroot->all_baserels, &relid))
		return NULL;
	return sole_table(rel->subroot, rel->subroot->simple_rel_array[relid], is_whole);
}

/*
 * Whether the gate has rows whenever the site sees one, as the second input has here:
 *
 *		FROM (SELECT user, min(at) ... FROM events WHERE ...) JOIN (SELECT DISTINCT ... FROM events)
 */
static bool
is_open_for(const RowSet *gate, const Site *site)
{
	const RangeTblEntry *whole = sole_table(gate->root, gate->rel, true);
	const RangeTblEntry *own =
		whole && site->scan ? sole_table(site->root, site->scan, false) : NULL;

	return own && own->relid == whole->relid && own->inh == whole->inh && gate->keys == NIL;
}

static bool
sees_no_more(const Site *ours, const Site *cores)
{
	bool starts_cte = IsA(cores->expr, Integer) && intVal(cores->expr) == -ours->cte_id;

	if (!(starts_cte || equal(ours->expr, cores->expr)) || !equal(ours->block, cores->block) ||
		(ours->needs_no_row && !cores->needs_no_row))
		return false;
	foreach_ptr(const RowSet, input, cores->inputs)
	{
		if (!any_follows(ours, ours->inputs, input))
			return false;
	}
	for (int position = 0; position < cores->npassed; position++)
	{
		if (!has_passed(ours, list_nth(cores->conditions, position), cores->root, position))
			return false;
	}
	foreach_ptr(const RowSet, gate, cores->gates)
	{
		if (!any_follows(ours, ours->gates, gate) && !any_follows(ours, ours->inputs, gate) &&
			!is_open_for(gate, ours))
			return false;
	}
	foreach_ptr(const Stop, stop, cores->stoppers)
	{
		if (!has_same_stop(ours->stoppers, stop, true))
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
	foreach_ptr(const PlannerInfo, block, blocks)
	{
		if (is_same_block(block, root))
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
