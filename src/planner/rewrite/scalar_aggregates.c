/*
 * scalar_aggregates.c
 *	  Proposes a join with its groups in place of a scalar aggregate that has no index.
 *
 *		FROM o WHERE o.x < (SELECT 0.2 * avg(x) FROM t WHERE t.k = o.k)
 *		FROM o LEFT JOIN (SELECT k, avg(x) FROM t GROUP BY k) g ON g.k = o.k WHERE o.x < 0.2 * g.avg
 *
 * Workers cannot run a correlated subquery, so one in WHERE keeps the outer query's joins serial,
 * however fast a SaltedSubquery answers.  The join has no such limit, but it always computes every
 * group.  So it is proposed only where a single call would read the whole table anyway.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_index.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "planner/analysis/query_search.h"
#include "planner/rewrite/decorrelation.h"
#include "planner/rewrite/query_builder.h"
#include "planner/rewrite/rewrites.h"

/* One condition of WHERE, and the subquery in it. */
typedef struct Replacement
{
	SubLink *sublink;
	Decorrelation *parts;
	int groups_index; /* in the block's range table; the join comes next */
} Replacement;

/* An index on an expression might serve too. */
static bool
may_index_any(Oid index, const Bitmapset *columns)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	Form_pg_index form;
	bool found = false;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index);
	form = (Form_pg_index) GETSTRUCT(tuple);
	for (int i = 0; i < form->indnkeyatts; i++)
		found |=
			form->indkey.values[i] == InvalidAttrNumber ||
			bms_is_member(form->indkey.values[i] - FirstLowInvalidHeapAttributeNumber, columns);
	ReleaseSysCache(tuple);
	return found;
}

static bool
scans_table_for_each_key(const Query *subquery)
{
	List *from = subquery->jointree->fromlist;
	Bitmapset *columns = NULL;
	Relation table;
	bool scans;
	int rtindex;
	ListCell *cell;

	if (!subquery->hasAggs || subquery->hasSubLinks || list_length(from) != 1 ||
		!IsA(linitial(from), RangeTblRef))
		return false;
	rtindex = linitial_node(RangeTblRef, from)->rtindex;
	if (rt_fetch(rtindex, subquery->rtable)->rtekind != RTE_RELATION)
		return false;

	foreach(cell, make_ands_implicit((Expr *) subquery->jointree->quals))
	{
		if (contain_vars_of_level(lfirst(cell), 1))
			pull_varattnos(lfirst(cell), rtindex, &columns);
	}

	/* The parser holds the lock.  A key may pick one of a table's partitions or children. */
	table = table_open(rt_fetch(rtindex, subquery->rtable)->relid, NoLock);
	scans =
		columns != NULL && !table->rd_rel->relhassubclass &&
		(table->rd_rel->relkind == RELKIND_RELATION || table->rd_rel->relkind == RELKIND_MATVIEW);
	foreach(cell, scans ? RelationGetIndexList(table) : NIL)
		scans &= !may_index_any(lfirst_oid(cell), columns);
	table_close(table, NoLock);
	return scans;
}

/* A join could not go back to single keys if a setting changed while the query was paused. */
static bool
find_sublink(Node *node, SubLink **found)
{
	if (node == NULL || IsA(node, Query))
		return false;
	if (!IsA(node, SubLink))
		return expression_tree_walker(node, find_sublink, found);
	*found = (SubLink *) node;
	return (*found)->subLinkType == EXPR_SUBLINK &&
		   scans_table_for_each_key(castNode(Query, (*found)->subselect)) &&
		   !contain_mutable_functions((*found)->subselect);
}

static bool
has_joinable_aggregate(const NestedBlock *nested)
{
	Query *block = nested->query;
	SubLink *sublink;

	return block->hasSubLinks && find_sublink(block->jointree->quals, &sublink) &&
		   may_add_join(block);
}

static Var *
groups_column(const Replacement *replacement, int position)
{
	return makeVarFromTargetEntry(replacement->groups_index,
								  list_nth(replacement->parts->groups->targetList, position));
}

/*
 * Where the join finds no group, its NULLs stand for the aggregates of no rows, except for counts.
 */
static Node *
read_aggregates_from_join(Node *node, Replacement *replacement)
{
	CoalesceExpr *coalesce;
	Const *empty;
	Var *column;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_mutator(node, read_aggregates_from_join, replacement);

	column = groups_column(replacement, aggregate_position(replacement->parts, (Aggref *) node));
	mark_nullable_by(column, replacement->groups_index + 1);

	/* It is about to move out of the subquery, with the outer query's own Vars. */
	column->varlevelsup = 1;
	empty = value_for_no_rows(node);
	if (empty->constisnull)
		return (Node *) column;

	coalesce = makeNode(CoalesceExpr);
	coalesce->coalescetype = column->vartype;
	coalesce->args = list_make2(column, empty);
	coalesce->location = -1;
	return (Node *) coalesce;
}

static Node *
move_out(Node *expr)
{
	IncrementVarSublevelsUp(expr, -1, 1);
	return expr;
}

static Node *
replace_sublink(Node *node, Replacement *replacement)
{
	const Decorrelation *parts = replacement->parts;
	Node *joined;
	Expr *value;

	if (node != (Node *) replacement->sublink)
		return expression_tree_mutator(node, replace_sublink, replacement);

	value = linitial_node(TargetEntry, parts->outputs)->expr;
	if (parts->having)
		value = make_case_when((Expr *) parts->having, value);
	joined = move_out(read_aggregates_from_join((Node *) value, replacement));
	if (parts->needs_group)
	{
		Var *key = groups_column(replacement, 0);

		mark_nullable_by(key, replacement->groups_index + 1);
		return (Node *) make_case_when(make_null_test((Node *) key, IS_NOT_NULL), (Expr *) joined);
	}
	return joined;
}

static Node *
join_condition(const Replacement *replacement)
{
	List *equalities = NIL;

	foreach_ptr(const Correlation, correlation, replacement->parts->correlations)
	{
		OpExpr *equality = copyObject(correlation->equality);

		move_out(list_nth(equality->args, 1 - correlation->inner_side));
		lfirst(list_nth_cell(equality->args, correlation->inner_side)) =
			groups_column(replacement, foreach_current_index(correlation));
		equalities = lappend(equalities, equality);
	}
	return (Node *) make_ands_explicit(equalities);
}

static void
add_left_join(Query *block, const Replacement *replacement, Node *condition)
{
	RangeTblEntry *join_entry = makeNode(RangeTblEntry);
	RangeTblRef *groups = makeNode(RangeTblRef);
	JoinExpr *join = makeNode(JoinExpr);

	groups->rtindex = replacement->groups_index;
	join->jointype = join_entry->jointype = JOIN_LEFT;
	join->larg = (Node *) makeFromExpr(block->jointree->fromlist, NULL);
	join->rarg = (Node *) groups;
	join->quals = condition;
	join->rtindex = groups->rtindex + 1;
	join_entry->rtekind = RTE_JOIN;
	join_entry->eref = makeAlias("unnamed_join", NIL);

	block->rtable =
		lappend(block->rtable, make_subquery_entry(replacement->parts->groups, "groups"));
	block->rtable = lappend(block->rtable, join_entry);
	block->jointree->fromlist = list_make1(join);
}

static Node *
join_aggregate_in(Query *block, Node *condition)
{
	Replacement replacement = {.groups_index = list_length(block->rtable) + 1};
	Query *copy;
	Node *replaced;

	if (!find_sublink(condition, &replacement.sublink))
		return condition;
	copy = detach_subquery_copy(castNode(Query, copyObjectImpl(replacement.sublink->subselect)));
	replacement.parts = copy ? decorrelate(copy) : NULL;
	if (replacement.parts == NULL)
		return condition;

	replaced = replace_sublink(condition, &replacement);
	add_left_join(block, &replacement, join_condition(&replacement));
	return replaced;
}

/* Joins and conditions may now come in any order, so none of them may be able to fail. */
static void
join_aggregates(const NestedBlock *nested)
{
	Query *joined = copyObject(nested->query);
	List *conditions = make_ands_implicit((Expr *) joined->jointree->quals);
	int njoins = 0;
	ListCell *cell;

	foreach(cell, conditions)
	{
		Node *condition = lfirst(cell);

		lfirst(cell) = join_aggregate_in(joined, condition);
		if (lfirst(cell) != condition && ++njoins == MAX_ADDED_JOINS)
			break;
	}
	joined->jointree->quals = (Node *) make_ands_explicit(conditions);
	if (njoins > 0 && !merged_blocks_may_fail(&(NestedBlock){joined, nested->outer, nested->link}))
		*nested->query = *joined;
}

Query *
join_scalar_aggregates(const Query *query)
{
	return rewrite_blocks(query, has_joinable_aggregate, join_aggregates);
}
