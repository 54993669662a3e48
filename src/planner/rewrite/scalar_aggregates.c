/*
 * scalar_aggregates.c
 *	  Proposes a join with its groups in place of a scalar aggregate that has no index.
 *
 *		FROM o WHERE o.x < (SELECT 0.2 * avg(x) FROM t WHERE t.k = o.k)
 *		FROM o LEFT JOIN (SELECT k, avg(x) FROM t GROUP BY k) g ON g.k = o.k WHERE o.x < 0.2 * g.avg
 *
 * One process computes a SaltedSubquery's groups for all workers, and the calls go row by row.  A
 * join shares all its work, but it always computes every group.  So it is proposed only where a
 * single call would read the whole table anyway.  In the target list, it is also only for groups
 * that may not fit in memory: a join reads those back in order, and the node once for each call.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"

#include "compat.h"
#include "planner/rewrite/query_builder.h"
#include "planner/rewrite/rewrites.h"
#include "runtime/store.h"

/* The fewest groups that make a large file, and about what a key and a value take in one. */
#define MANY_GROUPS 100000
#define STORED_ROW_BYTES 16

typedef struct Replacement
{
	bool is_output;
	SubLink *sublink;
	Node *value;
} Replacement;

static bool
scans_table_for_each_key(const Query *subquery, bool must_be_large)
{
	List *from = subquery->jointree->fromlist;
	Bitmapset *columns = NULL;
	Relation table;
	double rows;
	bool scans;
	int rtindex;

	if (!subquery->hasAggs || subquery->hasSubLinks || list_length(from) != 1 ||
		!IsA(linitial(from), RangeTblRef))
		return false;
	rtindex = linitial_node(RangeTblRef, from)->rtindex;
	if (rt_fetch(rtindex, subquery->rtable)->rtekind != RTE_RELATION)
		return false;

	foreach_ptr(Node, condition, make_ands_implicit((Expr *) subquery->jointree->quals))
	{
		if (contain_vars_of_level(condition, 1))
			pull_varattnos(condition, rtindex, &columns);
	}

	/* The parser holds the lock.  A key may pick one of a table's partitions or children. */
	table = table_open(rt_fetch(rtindex, subquery->rtable)->relid, NoLock);
	estimate_rel_size(table, NULL, &(BlockNumber){0}, &rows, &(double){0});
	scans =
		columns != NULL && !table->rd_rel->relhassubclass &&
		!bms_overlap(columns, indexed_columns(table)) && may_add_files(rows * STORED_ROW_BYTES) &&
		(table->rd_rel->relkind == RELKIND_RELATION || table->rd_rel->relkind == RELKIND_MATVIEW);
	if (must_be_large)
		scans &= table->rd_rel->reltuples >
				 Max((double) get_hash_memory_limit() / GROUP_BYTES, MANY_GROUPS);
	table_close(table, NoLock);
	return scans;
}

/*
 * A join would compute the groups even if a CASE, COALESCE, AND or OR spared every call.  And it
 * could not go back to single keys if a setting changed while the query was paused.
 */
static bool
find_sublink(Node *node, Replacement *found)
{
	SubLink *sublink = (SubLink *) node;

	if (node == NULL)
		return false;
	if (IsA(node, CaseExpr))
		return find_sublink((Node *) ((CaseWhen *) linitial(((CaseExpr *) node)->args))->expr,
							found);
	if (IsA(node, CoalesceExpr))
		return find_sublink(linitial(((CoalesceExpr *) node)->args), found);
	if (IsA(node, BoolExpr))
		return find_sublink(linitial(((BoolExpr *) node)->args), found);
	if (!IsA(node, SubLink))
		return expression_tree_walker(node, find_sublink, found);
	found->sublink = sublink;
	return sublink->subLinkType == EXPR_SUBLINK &&
		   scans_table_for_each_key(castNode(Query, sublink->subselect), found->is_output) &&
		   !contain_mutable_functions(sublink->subselect);
}

static bool
collect_arguments(Node *node, List **entries)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, collect_arguments, entries);
	if (((Aggref *) node)->agglevelsup == 0 && ((Aggref *) node)->aggfilter == NULL)
		*entries = list_concat(*entries, ((Aggref *) node)->args);
	return false;
}

/* The TargetEntries that are computed for each of the block's joined rows. */
static List *
row_outputs(Query *block)
{
	List *entries = NIL;

	if (!block->hasAggs && !block->groupClause && !block->groupingSets && !block->havingQual)
		return block->targetList;
	collect_arguments((Node *) block->targetList, &entries);
	return entries;
}

static bool
has_joinable_aggregate(const NestedBlock *nested)
{
	Query *block = nested->query;
	Node *conditions = (Node *) make_ands_implicit((Expr *) block->jointree->quals);

	return block->hasSubLinks && block->jointree->fromlist != NIL &&
		   (find_sublink(conditions, &(Replacement){.is_output = false}) ||
			find_sublink((Node *) row_outputs(block), &(Replacement){.is_output = true})) &&
		   may_add_join(block);
}

/* The expression leaves the subquery, and reads the groups through the entry or its join. */
static Node *
move_out(void *expr, int groups_index, bool is_above_join)
{
	foreach_node(Var, column, pull_vars_of_level(expr, 0))
	{
		column->varno = groups_index;
		column->varnosyn = 0;
		column->varlevelsup = 1;
		if (is_above_join)
			mark_nullable_by(column, groups_index + 1);
	}
	IncrementVarSublevelsUp(expr, -1, 1);
	return expr;
}

static Node *
replace_sublink(Node *node, Replacement *replacement)
{
	if (node == (Node *) replacement->sublink)
		return replacement->value;
	return expression_tree_mutator(node, replace_sublink, replacement);
}

static Node *
join_aggregate_in(Query *block, Node *expr, bool is_output, int *njoins)
{
	Replacement replacement = {is_output};
	GroupsPlan plan;
	Query *groups;
	Expr *value;

	if (*njoins == MAX_ADDED_JOINS || !find_sublink(expr, &replacement))
		return expr;
	groups = detach_subquery_copy(castNode(Query, copyObjectImpl(replacement.sublink->subselect)));
	if (groups == NULL || (groups = decorrelate(groups, &plan)) == NULL || plan.doubt)
		return expr;

	value = linitial_node(TargetEntry, plan.outputs)->expr;
	replacement.value = move_out(plan.having ? make_case_when(plan.having, value) : value,
								 list_length(block->rtable) + 1, true);
	add_join(block, JOIN_LEFT, make_subquery_entry(groups, "groups"),
			 move_out(make_ands_explicit(plan.matches), list_length(block->rtable) + 1, false));
	++*njoins;
	return replace_sublink(expr, &replacement);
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
		lfirst(cell) = join_aggregate_in(joined, lfirst(cell), false, &njoins);
	foreach_node(TargetEntry, output, row_outputs(joined))
		output->expr = (Expr *) join_aggregate_in(joined, (Node *) output->expr, true, &njoins);
	joined->jointree->quals = (Node *) make_ands_explicit(conditions);
	if (njoins > 0 && !merged_blocks_may_fail(&(NestedBlock){joined, nested->outer, nested->link}))
		*nested->query = *joined;
}

Query *
join_scalar_aggregates(const Query *query)
{
	return rewrite_blocks(query, has_joinable_aggregate, join_aggregates);
}
