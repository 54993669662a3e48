/*
 * merged_blocks.c
 *	  Tells whether a block's conditions guard something that can fail.
 *
 *		CREATE VIEW accepted AS SELECT * FROM readings WHERE id NOT IN (SELECT id FROM rejected);
 *		SELECT * FROM accepted WHERE value::int > 5;
 *
 * Core merges the two blocks, and tests both conditions in the scan.  Once NOT IN has become a
 * join, the cast meets the rejected rows.  So a rewrite that moves a condition must look at every
 * block that core may merge with its own, or push conditions from.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/rewrite/rewrites.h"

#define UNSAFE_EFFECTS (EFFECTS_ANY_ERROR | EFFECT_VOLATILE | EFFECT_UNSEEN_CTE)

static bool
has_conditions(Query *query)
{
	List *from = query->jointree->fromlist;

	return query->jointree->quals || query->havingQual || list_length(from) > 1 ||
		   (from != NIL && IsA(linitial(from), JoinExpr));
}

/* Core moves what HAVING says without an aggregate to WHERE. */
static bool
conditions_or_sources_may_fail(const Query *query)
{
	Query part = {T_Query, CMD_SELECT, .rtable = query->rtable, .cteList = query->cteList};
	List *conditions = make_ands_implicit((Expr *) query->jointree->quals);

	foreach_ptr(Node, condition, make_ands_implicit((Expr *) query->havingQual))
	{
		if (!contain_aggs_of_level(condition, 0))
			conditions = lappend(list_copy(conditions), condition);
	}
	part.jointree = makeFromExpr(query->jointree->fromlist, (Node *) conditions);
	return has_effects((Node *) &part, UNSAFE_EFFECTS);
}

/* Whether core plans the block by itself, with its own conditions only. */
static bool
stands_alone(const NestedBlock *block)
{
	const CommonTableExpr *cte = (const CommonTableExpr *) block->link;
	bool has_limit = block->query->limitCount || block->query->limitOffset;

	if (block->outer == NULL)
		return true;
	if (IsA(block->link, SubLink))
	{
		SubLinkType type = ((const SubLink *) block->link)->subLinkType;

		return type != EXISTS_SUBLINK && (type != ANY_SUBLINK || has_limit);
	}
	return has_limit || (IsA(cte, CommonTableExpr) &&
						 (cte->ctematerialized == CTEMaterializeAlways ||
						  (cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount > 1)));
}

/* A CTE may be read anywhere in the block that has it. */
bool
is_under_conditions(const NestedBlock *block)
{
	if (stands_alone(block))
		return false;
	return has_conditions(block->outer->query) || is_under_conditions(block->outer) ||
		   (IsA(block->link, CommonTableExpr) && any_block(block->outer->query, has_conditions));
}

/* An inner block is among the sources, and so are its outputs, which a condition may read. */
bool
outer_blocks_may_fail(const NestedBlock *block)
{
	for (; is_under_conditions(block); block = block->outer)
	{
		Query *outer = block->outer->query;

		if (conditions_or_sources_may_fail(outer) ||
			(IsA(block->link, CommonTableExpr) && outer->hasSubLinks &&
			 has_effects((Node *) outer, UNSAFE_EFFECTS)))
			return true;
	}
	return false;
}

bool
merged_blocks_may_fail(const NestedBlock *block)
{
	return conditions_or_sources_may_fail(block->query) || outer_blocks_may_fail(block);
}
