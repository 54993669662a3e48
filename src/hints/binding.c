/*
 * binding.c
 *	  Attaches a statement's hints to its query blocks and relations.
 *
 * A Query does not record where its SELECT stood, but its expressions record where they did, so
 * any one of them leads to the block's text.  Views and rules are stored without locations, and
 * functions are inlined later, so neither can pick up a hint.
 *
 * The planner copies subqueries and merges their range tables into their parents', so neither
 * pointers nor range table indexes last.  Instead a hinted node carries a tag, in a field that is
 * copied but has no meaning for a node in its place: stmt_location of a subquery, and
 * joinmergedcols of a range table entry that is not a join.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "hints/binding.h"
#include "hints/comments.h"
#include "hints/names.h"
#include "hints/parser.h"
#include "hints/skew_values.h"
#include "settings.h"

/* Tags count from 1.  A real stmt_location is -1 or more. */
#define LOCATION_OF_TAG(tag) (-1 - (tag))
#define TAG_OF_LOCATION(location) Max(-1 - (location), 0)

typedef struct HintedBlock
{
	const TextBlock *text;
	List *hints;
	int location; /* of the Query that took the hints, or -1 */
} HintedBlock;

typedef struct Binder
{
	StatementHints *statement;
	StatementText text;
	List *blocks;  /* HintedBlock */
	List *queries; /* the Query being visited, after those that enclose it */
} Binder;

StatementHints *current_hints = NULL;

static List *
hints_of_tag(int tag)
{
	return tag > 0 ? list_nth(current_hints->tagged, tag - 1) : NIL;
}

List *
block_hints(const PlannerInfo *root)
{
	if (root->parent_root == NULL)
		return current_hints->top_block;
	return hints_of_tag(TAG_OF_LOCATION(root->parse->stmt_location));
}

List *
relation_hints(const PlannerInfo *root, int relid)
{
	const RangeTblEntry *rte = planner_rt_fetch(relid, root);

	return rte->rtekind == RTE_JOIN ? NIL : hints_of_tag(rte->joinmergedcols);
}

BoundHint *
find_hint(List *bound_hints, HintKind kind)
{
	ListCell *cell;

	foreach(cell, bound_hints)
	{
		BoundHint *bound = lfirst(cell);

		if (bound->hint->kind == kind)
			return bound;
	}
	return NULL;
}

/* Adds the hint to a tag's list, and returns the tag.  Zero asks for a new one. */
static int
add_to_tag(StatementHints *statement, int tag, BoundHint *bound)
{
	ListCell *cell;

	if (tag == 0)
	{
		statement->tagged = lappend(statement->tagged, NIL);
		tag = list_length(statement->tagged);
	}
	cell = list_nth_cell(statement->tagged, tag - 1);
	lfirst(cell) = lappend(lfirst(cell), bound);
	return tag;
}

static void
tag_relation(Binder *binder, RangeTblEntry *rte, BoundHint *bound)
{
	if (rte->rtekind != RTE_JOIN)
		rte->joinmergedcols = add_to_tag(binder->statement, rte->joinmergedcols, bound);
}

/*
 * Stops the planner from merging a subquery into its parent, which is all that it reads
 * hasForUpdate for.  Unlike OFFSET 0, this still lets conditions be pushed down.  A subquery under
 * its parent's FOR UPDATE would lock other rows on its own, so it is left to be merged.
 */
static void
keep_separate(Query *subquery)
{
	if (subquery->rowMarks == NIL)
		subquery->hasForUpdate = true;
}

static void
tag_block(Binder *binder, Query *block, BoundHint *bound)
{
	StatementHints *statement = binder->statement;

	if (block == linitial(binder->queries))
	{
		statement->top_block = lappend(statement->top_block, bound);
		return;
	}
	block->stmt_location =
		LOCATION_OF_TAG(add_to_tag(statement, TAG_OF_LOCATION(block->stmt_location), bound));
	keep_separate(block);
}

static BoundHint *
create_bound_hint(Binder *binder, const Hint *hint, const char *cause)
{
	BoundHint *bound = palloc(sizeof(BoundHint));

	*bound = (BoundHint){.hint = hint, .cause = cause};
	binder->statement->all = lappend(binder->statement->all, bound);
	return bound;
}

/* The query behind a view, a subquery or a CTE in the FROM of the block being visited, or NULL. */
static Query *
query_behind(const Binder *binder, const RangeTblEntry *rte)
{
	const Query *owner;
	ListCell *cell;

	if (rte->rtekind != RTE_CTE)
		return rte->rtekind == RTE_SUBQUERY ? rte->subquery : NULL;

	owner = list_nth(binder->queries, list_length(binder->queries) - 1 - (int) rte->ctelevelsup);
	foreach(cell, owner->cteList)
	{
		const CommonTableExpr *cte = lfirst(cell);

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
	tag_relation(binder, rte, bound);
	if (is_join_hint(hint) && rte->rtekind == RTE_SUBQUERY && only_table_of(subquery))
		tag_relation(binder, only_table_of(subquery), bound);
	else if (subquery)
		keep_separate(subquery);
	return bound;
}

static void
bind_join_hint(Binder *binder, Query *block, const Hint *hint)
{
	List *from = block->jointree->fromlist;
	bool has_join = list_length(from) > 1 || (from != NIL && IsA(linitial(from), JoinExpr));
	ListCell *cell;

	/* Once merged, the relation could take its hint to one of the parent's joins instead. */
	if (has_join && block != linitial(binder->queries))
		keep_separate(block);

	foreach(cell, hint->relations)
	{
		RangeTblEntry *rte = find_hinted_relation(block, hint, lfirst(cell));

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
	ListCell *cell;

	bound->applied = true;
	tag_block(binder, block, bound);

	/* Of a block under EXISTS, only the relations are left once it has become a join. */
	foreach(cell, block->rtable)
		tag_relation(binder, lfirst(cell), bound);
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
	ListCell *cell;

	if (hint->kind == HINT_REBALANCE && !skewsalt_adaptive)
	{
		warn_hint_ignored(hint->text, "it needs skewsalt.adaptive, which is off");
		return false;
	}
	foreach(cell, hint->columns)
	{
		keys = lappend(keys, bind_partition_key(binder, block, hint, lfirst(cell)));
		if (llast(keys) == NULL)
			return false;
	}
	bound = create_bound_hint(binder, hint, "the planner removed its query block, or merged it");
	bound->keys = keys;
	tag_block(binder, block, bound);
	return true;
}

static void
bind_block(Binder *binder, Query *block, List *hints)
{
	const Hint *partitioning = NULL;
	ListCell *cell;

	foreach(cell, hints)
	{
		const Hint *hint = lfirst(cell);

		if (is_join_hint(hint))
			bind_join_hint(binder, block, hint);
		else if (hint->kind == HINT_SKEW)
			bind_skew_hint(binder, block, hint);
		else if (hint->kind == HINT_NO_SKEW)
			bind_no_skew(binder, block, hint);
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
	const TextBlock *text;
	int location = -1;
	ListCell *cell;

	if (query->commandType != CMD_SELECT || query->setOperations ||
		!query_tree_walker(query, find_own_location, &location, 0))
		return NIL;

	text = find_text_block(&binder->text, location);
	foreach(cell, binder->blocks)
	{
		HintedBlock *block = lfirst(cell);

		if (block->text == text && (block->location < 0 || block->location == location))
		{
			block->location = location;
			return block->hints;
		}
	}
	return NIL;
}

static bool
bind_walker(Node *node, Binder *binder)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, bind_walker, binder);

	CHECK_FOR_INTERRUPTS();
	binder->queries = lappend(binder->queries, node);
	bind_block(binder, (Query *) node, take_hints(binder, (Query *) node));
	query_tree_walker((Query *) node, bind_walker, binder, 0);
	binder->queries = list_delete_last(binder->queries);
	return false;
}

/* Returns a HintedBlock for each block that has a well-formed hint. */
static List *
parse_statement(const StatementText *text)
{
	List *blocks = NIL;
	ListCell *cell;

	foreach(cell, text->misplaced_comments)
		warn_of_misplaced_hints(lfirst(cell));

	foreach(cell, text->blocks)
	{
		HintedBlock *block = palloc(sizeof(HintedBlock));
		ListCell *comment;

		*block = (HintedBlock){.text = lfirst(cell), .location = -1};
		foreach(comment, block->text->comments)
			block->hints = list_concat(block->hints, parse_hints(lfirst(comment)));
		if (block->hints != NIL)
			blocks = lappend(blocks, block);
	}
	return blocks;
}

StatementHints *
bind_hints(Query *query, const char *source)
{
	Binder binder = {.statement = palloc0(sizeof(StatementHints))};
	int location = -1;
	ListCell *cell;

	find_any_location((Node *) query, &location);
	binder.text = scan_statement(query, source, location);
	binder.blocks = parse_statement(&binder.text);
	bind_walker((Node *) query, &binder);

	foreach(cell, binder.blocks)
	{
		const HintedBlock *block = lfirst(cell);
		ListCell *hint;

		foreach(hint, block->location < 0 ? block->hints : NIL)
			warn_hint_ignored(((Hint *) lfirst(hint))->text,
							  "its query block is stored without comments, or has no expression");
	}
	return binder.statement->all != NIL ? binder.statement : NULL;
}
