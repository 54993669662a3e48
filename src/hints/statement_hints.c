/*
 * statement_hints.c
 *	  A statement's hints, and how the planner's query blocks and relations lead to them.
 *
 * The planner copies subqueries and merges their range tables into their parents', so neither
 * pointers nor range table indexes last.  Names do.  A hinted subquery is known by its queryId,
 * which core leaves to extensions and reads only at the top of a statement.  A hinted relation is
 * known by its alias, which is made unique for as long as planning takes.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "hints/statement_hints.h"

typedef struct HintedRelation
{
	RangeTblEntry *rte; /* as it was before planning */
	char *alias;		/* the user's */
	char *unique_alias;
	List *hints; /* BoundHint */
} HintedRelation;

StatementHints *current_hints = NULL;

/* Ids count from 1.  The body of an inlined function may bring an id, which is a 64-bit hash. */
static bool
is_hinted_subquery(const StatementHints *hints, const Query *subquery)
{
	return subquery->queryId > 0 && subquery->queryId <= list_length(hints->inner_blocks);
}

void
attach_to_subquery(StatementHints *hints, Query *subquery, BoundHint *bound)
{
	ListCell *cell;

	if (!is_hinted_subquery(hints, subquery))
	{
		hints->inner_blocks = lappend(hints->inner_blocks, NIL);
		subquery->queryId = list_length(hints->inner_blocks);
	}
	cell = list_nth_cell(hints->inner_blocks, (int) subquery->queryId - 1);
	lfirst(cell) = lappend(lfirst(cell), bound);
}

List *
block_hints(const PlannerInfo *root)
{
	if (root->parent_root == NULL)
		return current_hints->top_block;
	if (!is_hinted_subquery(current_hints, root->parse))
		return NIL;
	return list_nth(current_hints->inner_blocks, (int) root->parse->queryId - 1);
}

void
attach_to_relation(StatementHints *hints, RangeTblEntry *rte, BoundHint *bound)
{
	char *alias = rte->eref->aliasname;
	HintedRelation *relation = NULL;

	foreach_ptr(HintedRelation, known, hints->relations)
		relation = known->rte == rte ? known : relation;
	if (relation == NULL)
	{
		hints->relations = lappend(hints->relations, relation = palloc(sizeof(HintedRelation)));
		*relation = (HintedRelation){
			rte, alias, psprintf("hint %d on %s", list_length(hints->relations), alias)};
	}
	relation->hints = lappend(relation->hints, bound);
}

void
assign_unique_aliases(const StatementHints *hints)
{
	foreach_ptr(const HintedRelation, relation, hints->relations)
		relation->rte->eref->aliasname = relation->unique_alias;
}

static const HintedRelation *
find_relation(const Alias *alias)
{
	foreach_ptr(const HintedRelation, relation, alias ? current_hints->relations : NIL)
	{
		if (strcmp(relation->unique_alias, alias->aliasname) == 0)
			return relation;
	}
	return NULL;
}

List *
relation_hints(const PlannerInfo *root, int relid)
{
	const HintedRelation *relation = find_relation(planner_rt_fetch(relid, root)->eref);

	return relation ? relation->hints : NIL;
}

static void
restore_alias(Alias *alias)
{
	const HintedRelation *relation = find_relation(alias);

	if (relation)
		alias->aliasname = relation->alias;
}

void
restore_aliases(PlannedStmt *plan)
{
	/* A partition has its table's name in both fields. */
	foreach_node(RangeTblEntry, rte, plan->rtable)
	{
		restore_alias(rte->eref);
		restore_alias(rte->alias);
	}
}

/*
 * Core merges no subquery that has a WITH, and plans no WITH query that is never read.  Unlike
 * OFFSET 0, this still lets conditions be pushed down.
 *
 * A subquery under its parent's FOR UPDATE would lock other rows on its own, so it is left to be
 * merged.  An aggregate or a set operation stays one relation anyway.
 */
void
keep_separate(Query *subquery)
{
	CommonTableExpr *unread;
	Query *empty;

	if (subquery->rowMarks != NIL || subquery->cteList != NIL || subquery->hasAggs ||
		subquery->setOperations || subquery->commandType != CMD_SELECT)
		return;

	empty = makeNode(Query);
	empty->commandType = CMD_SELECT;
	empty->jointree = makeFromExpr(NIL, NULL);
	unread = makeNode(CommonTableExpr);
	unread->ctename = "";
	unread->ctequery = (Node *) empty;
	unread->location = -1;
	subquery->cteList = list_make1(unread);
}

BoundHint *
find_hint(List *bound_hints, HintKind kind)
{
	foreach_ptr(BoundHint, bound, bound_hints)
	{
		if (bound->hint->kind == kind)
			return bound;
	}
	return NULL;
}
