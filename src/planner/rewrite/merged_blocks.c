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
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/rewrite/rewrites.h"

#define UNSAFE_EFFECTS (EFFECTS_ANY_ERROR | EFFECT_VOLATILE | EFFECT_UNSEEN_CTE)

static bool
has_conditions(const Query *query)
{
	List *from = query->jointree->fromlist;

	return query->jointree->quals || query->havingQual || list_length(from) > 1 ||
		   (from != NIL && IsA(linitial(from), JoinExpr));
}

/* Leaves out the inner block that the link leads to, which the caller has seen. */
static bool
conditions_or_sources_may_fail(const Query *query, const Node *link)
{
	Query *part = makeNode(Query);
	RangeTblEntry *no_source = makeNode(RangeTblEntry);
	List *conditions = NIL;
	ListCell *cell;

	no_source->rtekind = RTE_RESULT;
	foreach(cell, query->rtable)
		part->rtable = lappend(part->rtable, lfirst(cell) == link ? no_source : lfirst(cell));

	foreach_ptr(Node, condition, make_ands_implicit((Expr *) query->jointree->quals))
	{
		Node *operand = is_notclause(condition) ? (Node *) get_notclausearg(condition) : condition;

		conditions =
			lappend(conditions, operand == link ? ((SubLink *) operand)->testexpr : condition);
	}

	/* Core moves these to WHERE. */
	foreach(cell, make_ands_implicit((Expr *) query->havingQual))
	{
		if (!contain_aggs_of_level(lfirst(cell), 0))
			conditions = lappend(conditions, lfirst(cell));
	}

	part->commandType = CMD_SELECT;
	part->jointree =
		makeFromExpr(query->jointree->fromlist, (Node *) make_ands_explicit(conditions));
	return has_effects((Node *) part, UNSAFE_EFFECTS);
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

/* The entry through which the CTE's own block reads it, or NULL if it has any other reader. */
static const Node *
only_reader(const Query *owner, const CommonTableExpr *cte)
{
	foreach_ptr(const RangeTblEntry, entry, cte->cterefcount == 1 ? owner->rtable : NIL)
	{
		if (entry->rtekind == RTE_CTE && entry->ctelevelsup == 0 &&
			strcmp(entry->ctename, cte->ctename) == 0)
			return (const Node *) entry;
	}
	return NULL;
}

bool
outer_blocks_may_fail(const NestedBlock *block)
{
	bool outputs_may_fail = false;

	for (; !stands_alone(block); block = block->outer)
	{
		const Query *outer = block->outer->query;
		const Node *link = block->link;

		if (IsA(link, CommonTableExpr))
			link = only_reader(outer, (const CommonTableExpr *) link);

		/* An output becomes part of each condition that reads it. */
		outputs_may_fail |= has_effects((Node *) block->query->targetList, UNSAFE_EFFECTS);
		if (link == NULL || (has_conditions(outer) &&
							 (outputs_may_fail || conditions_or_sources_may_fail(outer, link))))
			return true;
	}
	return false;
}

bool
merged_blocks_may_fail(const NestedBlock *block)
{
	return conditions_or_sources_may_fail(block->query, NULL) || outer_blocks_may_fail(block);
}
