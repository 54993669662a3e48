/*
 * binding.c
 *	  Finds the query block and the relations that each of a statement's hints speaks of.
 *
 * A Query does not record where its SELECT stood, but its expressions record where they did, so
 * any one of them leads to the block's text.  Views and rules are stored without locations, and
 * functions are inlined later, so neither can pick up a hint.
 *
 * The planner copies subqueries and merges their range tables into their parents', so neither
 * pointers nor range table indexes last.  Names do.  A hinted subquery is known by its queryId,
 * which core leaves to extensions and reads only at the top of a statement.  A hinted relation is
 * known by its alias, which is made unique for as long as planning takes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "hints/statement_hints.h"
#include "settings.h"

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

List *
block_hints(const PlannerInfo *root)
{
	if (root->parent_root == NULL)
		return current_hints->top_block;
	if (!is_hinted_subquery(current_hints, root->parse))
		return NIL;
	return list_nth(current_hints->inner_blocks, (int) root->parse->queryId - 1);
}

static void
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

/* A partition has its table's name in both fields. */
void
restore_aliases(PlannedStmt *plan)
{
	foreach_node(RangeTblEntry, rte, plan->rtable)
	{
		if (find_relation(rte->eref))
			rte->eref->aliasname = find_relation(rte->eref)->alias;
		if (find_relation(rte->alias))
			rte->alias->aliasname = find_relation(rte->alias)->alias;
	}
}

/*
 * Stops the planner from merging a subquery into its parent.  Core merges none that has a WITH, and
 * plans no WITH query that is never read.  Unlike OFFSET 0, this lets conditions be pushed down.
 *
 * A subquery under its parent's FOR UPDATE would lock other rows on its own, so it is left to be
 * merged.  An aggregate or a set operation stays one relation anyway.
 */
static void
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

typedef struct Binder
{
	StatementHints *statement;
	StatementText text;
	List *queries;		 /* the Query being visited, after those that enclose it */
	Query *under_exists; /* the subquery of the latest EXISTS */
} Binder;

/*
 * Keeps the block being visited from being merged into its parent.  Core merges the block under an
 * EXISTS by making it a join, which is too valuable to prevent.
 */
static void
keep_block_separate(const Binder *binder, Query *block)
{
	if (block != linitial(binder->queries) && block != binder->under_exists)
		keep_separate(block);
}

static void
attach_to_block(Binder *binder, Query *block, BoundHint *bound)
{
	StatementHints *hints = binder->statement;
	ListCell *cell;

	if (block == linitial(binder->queries))
	{
		hints->top_block = lappend(hints->top_block, bound);
		return;
	}
	if (!is_hinted_subquery(hints, block))
	{
		hints->inner_blocks = lappend(hints->inner_blocks, NIL);
		block->queryId = list_length(hints->inner_blocks);
	}
	cell = list_nth_cell(hints->inner_blocks, (int) block->queryId - 1);
	lfirst(cell) = lappend(lfirst(cell), bound);
	keep_block_separate(binder, block);
}

static BoundHint *
create_bound_hint(Binder *binder, const Hint *hint, const char *cause)
{
	BoundHint *bound = palloc_copy((BoundHint){.hint = hint, .cause = cause});

	binder->statement->all = lappend(binder->statement->all, bound);
	return bound;
}

/* The query behind a view, a subquery or a CTE in the FROM of the block being visited, or NULL. */
static Query *
query_behind(const Binder *binder, const RangeTblEntry *rte)
{
	const Query *owner;

	if (rte->rtekind != RTE_CTE)
		return rte->rtekind == RTE_SUBQUERY ? rte->subquery : NULL;

	owner = list_nth(binder->queries, list_length(binder->queries) - 1 - (int) rte->ctelevelsup);
	foreach_ptr(const CommonTableExpr, cte, owner->cteList)
	{
		if (strcmp(cte->ctename, rte->ctename) == 0)
			return castNode(Query, cte->ctequery);
	}
	return NULL;
}

/* The table that a subquery reads, if it reads nothing else. */
static RangeTblEntry *
only_table_of(const Query *subquery)
{
	List *from = subquery->jointree->fromlist;
	RangeTblEntry *rte;

	if (subquery->hasSubLinks || list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
		return NULL;
	rte = rt_fetch(linitial_node(RangeTblRef, from)->rtindex, subquery->rtable);
	return rte->rtekind == RTE_RELATION ? rte : NULL;
}

/*
 * A hinted relation must reach the join search as one base rel.  A subquery of one table does so
 * whether or not it is merged, and merging keeps the table's indexes open to the join.
 */
static BoundHint *
bind_to_relation(Binder *binder, const Hint *hint, RangeTblEntry *rte, const char *cause)
{
	BoundHint *bound = create_bound_hint(binder, hint, cause);
	Query *subquery = query_behind(binder, rte);

	bound->relation = rte->eref->aliasname;
	attach_to_relation(binder->statement, rte, bound);
	if (is_join_hint(hint) && rte->rtekind == RTE_SUBQUERY && only_table_of(subquery))
		attach_to_relation(binder->statement, only_table_of(subquery), bound);
	else if (subquery)
		keep_separate(subquery);
	return bound;
}

static void
bind_join_hint(Binder *binder, Query *block, const Hint *hint)
{
	List *from = block->jointree->fromlist;
	bool has_join = list_length(from) > 1 || (from != NIL && IsA(linitial(from), JoinExpr));

	/* Once merged, the relation could take its hint to one of the parent's joins instead. */
	if (has_join)
		keep_block_separate(binder, block);

	foreach_ptr(const HintName, name, hint->relations)
	{
		RangeTblEntry *rte = find_hinted_relation(block, hint, name);

		if (rte)
			bind_to_relation(binder, hint, rte,
							 psprintf("the plan has no join with \"%s\"", rte->eref->aliasname));
	}
}

static void
bind_skew_hint(Binder *binder, Query *block, const Hint *hint)
{
	RangeTblEntry *rte = find_hinted_relation(block, hint, linitial(hint->relations));
	List *skew = rte ? read_declared_skew(block, rte, hint) : NIL;
	const char *cause;

	if (skew == NIL)
		return;
	cause = psprintf("no join or grouping has %s of \"%s\" as a key",
					 hint->columns ? "that column" : "a column", rte->eref->aliasname);
	bind_to_relation(binder, hint, rte, cause)->skew = skew;
}

static void
bind_no_skew(Binder *binder, Query *block, const Hint *hint)
{
	BoundHint *bound = create_bound_hint(binder, hint, NULL);

	bound->applied = true;
	attach_to_block(binder, block, bound);

	/* Of a block under EXISTS, only the relations are left once it has become a join. */
	foreach_node(RangeTblEntry, rte, block->rtable)
		attach_to_relation(binder->statement, rte, bound);
}

/* Giving the entry a reference also stops the planner from dropping it as an unused output. */
static SortGroupClause *
bind_partition_key(Binder *binder, Query *block, const Hint *hint, const HintName *name)
{
	TargetEntry *entry = find_hinted_output(block, hint, name, &binder->statement->depends_on_role);
	bool by_range = hint->kind == HINT_REPARTITION_BY_RANGE;
	SortGroupClause *key = makeNode(SortGroupClause);
	Oid type;

	if (!entry)
		return NULL;
	type = exprType((Node *) entry->expr);
	get_sort_group_operators(type, false, false, false, &key->sortop, &key->eqop, NULL,
							 &key->hashable);
	key->hashable &= hash_agrees_with_equality((Node *) entry->expr);

	if (type == RECORDOID || type == RECORDARRAYOID ||
		(by_range ? !OidIsValid(key->sortop) : !key->hashable))
		warn_hint_ignored(hint->text,
						  psprintf("column \"%s\" has type %s, which cannot be %s", name->name,
								   format_type_be(type), by_range ? "sorted" : "hashed"));
	else if (type_is_collatable(type) && !OidIsValid(exprCollation((Node *) entry->expr)))
		warn_hint_ignored(hint->text,
						  psprintf("column \"%s\" has conflicting collations", name->name));
	else
	{
		key->tleSortGroupRef = assignSortGroupRef(entry, block->targetList);
		return key;
	}
	return NULL;
}

static bool
bind_partitioning_hint(Binder *binder, Query *block, const Hint *hint)
{
	List *keys = NIL;
	BoundHint *bound;

	if (hint->kind == HINT_REBALANCE && !skewsalt_adaptive)
	{
		warn_hint_ignored(hint->text, "it needs skewsalt.adaptive, which is off");
		return false;
	}
	foreach_ptr(const HintName, name, hint->columns)
	{
		keys = lappend(keys, bind_partition_key(binder, block, hint, name));
		if (llast(keys) == NULL)
			return false;
	}
	bound = create_bound_hint(binder, hint, "the planner removed its query block, or merged it");
	bound->keys = keys;
	attach_to_block(binder, block, bound);
	return true;
}

static void
bind_block(Binder *binder, Query *block, List *hints)
{
	const Hint *partitioning = NULL;

	foreach_ptr(const Hint, hint, hints)
	{
		if (is_join_hint(hint))
			bind_join_hint(binder, block, hint);
		else if (hint->kind == HINT_SKEW)
			bind_skew_hint(binder, block, hint);
		else if (hint->kind == HINT_NO_SKEW)
			bind_no_skew(binder, block, hint);
		else if (block->commandType != CMD_SELECT)
			warn_hint_ignored(hint->text, "its query block changes rows");
		else if (partitioning) /* as in Spark, the leftmost wins */
			warn_hint_ignored(hint->text, psprintf("%s overrides it", partitioning->text));
		else if (bind_partitioning_hint(binder, block, hint))
			partitioning = hint;
	}
}

static bool
find_own_location(Node *node, int *location)
{
	if (node == NULL || IsA(node, Query))
		return false;
	*location = exprLocation(node);
	return *location >= 0 || expression_tree_walker(node, find_own_location, location);
}

static bool
find_any_location(Node *node, int *location)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_any_location, location, 0);
	*location = exprLocation(node);
	return *location >= 0 || expression_tree_walker(node, find_any_location, location);
}

/*
 * The hints for a query, if any.  The parser makes some queries that have no SELECT of their own,
 * as for VALUES, so a block goes to the first query found in it, and to that query's copies.
 */
static List *
take_hints(Binder *binder, Query *query)
{
	TextBlock *text;
	int location = -1;

	if (query->commandType == CMD_INSERT || query->setOperations ||
		!query_tree_walker(query, find_own_location, &location, 0))
		return NIL;

	text = find_text_block(&binder->text, location);
	if (text == NULL || (text->taken_at >= 0 && text->taken_at != location))
		return NIL;
	text->taken_at = location;
	return text->hints;
}

static bool
bind_walker(Node *node, Binder *binder)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == EXISTS_SUBLINK)
		binder->under_exists = castNode(Query, ((SubLink *) node)->subselect);
	if (!IsA(node, Query))
		return expression_tree_walker(node, bind_walker, binder);

	CHECK_FOR_INTERRUPTS();
	binder->queries = lappend(binder->queries, node);
	bind_block(binder, (Query *) node, take_hints(binder, (Query *) node));
	query_tree_walker((Query *) node, bind_walker, binder, 0);
	binder->queries = list_delete_last(binder->queries);
	return false;
}

StatementHints *
bind_hints(Query *query, const char *source)
{
	Binder binder = {.statement = palloc0(sizeof(StatementHints))};
	int location = -1;

	find_any_location((Node *) query, &location);
	binder.text = scan_statement(query, source, location);
	foreach_ptr(const char, comment, binder.text.misplaced_comments)
		warn_of_misplaced_hints(comment);
	foreach_ptr(TextBlock, block, binder.text.blocks)
		block->hints = parse_hints(block->comments);
	bind_walker((Node *) query, &binder);
	foreach_ptr(const HintedRelation, relation, binder.statement->relations)
		relation->rte->eref->aliasname = relation->unique_alias;

	foreach_ptr(const TextBlock, block, binder.text.blocks)
	{
		foreach_ptr(const Hint, hint, block->taken_at < 0 ? block->hints : NIL)
			warn_hint_ignored(hint->text,
							  "its query block is stored without comments, or has no expression");
	}
	return binder.statement->all != NIL ? binder.statement : NULL;
}
