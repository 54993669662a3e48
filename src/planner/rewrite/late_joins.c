/*
 * late_joins.c
 *	  Proposes to join a table after the grouping, if it gives nothing but grouping keys.
 *
 *		SELECT u.id, b.name, sum(p.score) FROM u JOIN b ON b.owner = u.id JOIN p ON ...
 *		GROUP BY u.id, b.id
 *
 *		SELECT g.id, b.name, g.sum
 *		FROM (SELECT u.id, sum(p.score) FROM u JOIN p ON ... GROUP BY u.id) g
 *		JOIN b ON b.owner = g.id
 *
 * With its primary key among the keys, a group has one row of the table.  If the table's conditions
 * read nothing else that varies within a group, that row meets all the rows of a group of the other
 * keys, or none.  So every badge of a user would get the same sum, which is now computed once.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/effects.h"
#include "planner/rewrite/query_builder.h"
#include "planner/rewrite/rewrites.h"

/* The range table of the block that does the late join. */
enum
{
	GROUPS_INDEX = 1,
	TABLE_INDEX,
	JOIN_INDEX
};

typedef struct LateJoin
{
	Query *groups; /* the block, as it loses the table */
	int table;	   /* in that block's range table */
	JoinType type;
	Node *on;		/* of a left join */
	List *filters;	/* the other conditions that read the table */
	bool is_padded; /* the expressions that are being lifted lie above a left join */
} LateJoin;

/* The keys that are plain columns, and are compared by their types' own equality. */
static List *
key_columns(Query *block)
{
	List *columns = NIL;

	foreach_node(SortGroupClause, clause, block->groupClause)
	{
		Var *key =
			(Var *) ungrouped_expr(block, get_sortgroupclause_expr(clause, block->targetList));

		if (IsA(key, Var) && key->varlevelsup == 0 &&
			clause->eqop == lookup_type_cache(key->vartype, TYPECACHE_EQ_OPR)->eq_opr)
			columns = lappend(columns, key);
	}
	return columns;
}

/* A key that is deferrable is not found.  The plan depends on the table, and so on its key. */
static bool
has_one_row_per_group(Query *block, int rtindex)
{
	const RangeTblEntry *entry = rt_fetch(rtindex, block->rtable);
	Bitmapset *grouped = NULL;
	Bitmapset *key;
	Oid constraint;

	pull_varattnos((Node *) key_columns(block), rtindex, &grouped);
	if (grouped == NULL || entry->rtekind != RTE_RELATION ||
		(entry->inh && entry->relkind != RELKIND_PARTITIONED_TABLE && has_subclass(entry->relid)))
		return false;
	key = get_primary_key_attnos(entry->relid, false, &constraint);
	return key != NULL && bms_is_subset(key, grouped) &&
		   get_index_isvalid(get_constraint_index(constraint));
}

/* Whether each column has the very same value in all rows of a group. */
static bool
is_fixed_by_keys(Query *block, Node *expr)
{
	foreach_node(Var, column, pull_vars_of_level(expr, 0))
	{
		if (!(list_member(key_columns(block), column) &&
			  equal_values_are_identical(column->vartype, column->vartypmod, column->varcollid)) &&
			!has_one_row_per_group(block, column->varno))
			return false;
	}
	return true;
}

static bool
reads_table(const LateJoin *late, Node *expr)
{
	return rangeTableEntry_used(expr, late->table, 0);
}

static bool
reads_only_table(const LateJoin *late, Node *expr)
{
	foreach_node(Var, column, pull_vars_of_level(expr, 0))
	{
		if (column->varno != late->table)
			return false;
	}
	return true;
}

static void
take_filters(LateJoin *late, Node **quals)
{
	List *others = NIL;

	foreach_ptr(Node, condition, make_ands_implicit((Expr *) *quals))
	{
		if (reads_table(late, condition))
			late->filters = lappend(late->filters, condition);
		else
			others = lappend(others, condition);
	}
	*quals = others ? (Node *) make_ands_explicit(others) : NULL;
}

static bool
is_table(const LateJoin *late, const Node *item)
{
	return IsA(item, RangeTblRef) && ((const RangeTblRef *) item)->rtindex == late->table;
}

/* Finds the table, unless an outer join pads it along with others, and takes its conditions. */
static bool
take_conditions(Node *item, LateJoin *late)
{
	JoinExpr *join = (JoinExpr *) item;

	check_stack_depth();
	if (IsA(item, FromExpr))
	{
		take_filters(late, &((FromExpr *) item)->quals);
		return expression_tree_walker((Node *) ((FromExpr *) item)->fromlist, take_conditions,
									  late);
	}
	if (!IsA(item, JoinExpr))
		return is_table(late, item);
	if (join->jointype == JOIN_INNER)
	{
		take_filters(late, &join->quals);
		return take_conditions(join->larg, late) || take_conditions(join->rarg, late);
	}
	if (join->jointype != JOIN_LEFT || !is_table(late, join->rarg))
		return join->jointype == JOIN_LEFT && take_conditions(join->larg, late);
	late->type = JOIN_LEFT;
	late->on = join->quals;
	join->quals = NULL;
	return true;
}

/* The name is for EXPLAIN. */
static TargetEntry *
add_named_output(Query *groups, Node *value)
{
	const Var *column = (const Var *) value;
	char *name = IsA(value, Aggref) ? get_func_name(((Aggref *) value)->aggfnoid) : "key";

	if (IsA(value, Var))
		name = get_rte_attribute_name(rt_fetch(column->varno, groups->rtable), column->varattno);
	return add_output(groups, copyObjectImpl(value), pstrdup(name));
}

/* Makes an expression of the grouped block into one of the groups' outputs and the table. */
static Node *
lift(Node *node, LateJoin *late)
{
	Var *column = (Var *) node;

	if (node == NULL || IsA(node, Const) || (IsA(node, Var) && column->varlevelsup > 0) ||
		(IsA(node, Aggref) && ((Aggref *) node)->agglevelsup > 0))
		return copyObjectImpl(node);
	foreach_node(TargetEntry, output, late->groups->targetList)
	{
		if (equal(output->expr, node))
			return (Node *) makeVarFromTargetEntry(GROUPS_INDEX, output);
	}
	if (IsA(node, Var) && column->varno == late->table)
	{
		column = makeVar(TABLE_INDEX, column->varattno, column->vartype, column->vartypmod,
						 column->varcollid, 0);
		if (late->is_padded)
			mark_nullable_by(column, JOIN_INDEX);
		return (Node *) column;
	}
	if (IsA(node, Var) || IsA(node, Aggref))
		return (Node *) makeVarFromTargetEntry(GROUPS_INDEX, add_named_output(late->groups, node));
	return expression_tree_mutator(node, lift, late);
}

/* Core removes an entry of this kind from the joins, so the others keep their places. */
static void
blank_entry(RangeTblEntry *entry)
{
	*entry =
		(RangeTblEntry){T_RangeTblEntry, .rtekind = RTE_RESULT, .eref = makeAlias("*RESULT*", NIL)};
}

/* The block's FROM clause and keys, less the table and those that follow from its row. */
static bool
begin_groups(LateJoin *late, Query *block)
{
	Query *groups = late->groups = copyObject(block);

	groups->targetList = groups->groupClause = groups->windowClause = NIL;
	groups->distinctClause = groups->sortClause = NIL;
	groups->havingQual = groups->limitCount = groups->limitOffset = NULL;
	groups->hasWindowFuncs = groups->hasDistinctOn = false;
	groups->limitOption = LIMIT_OPTION_COUNT;
	forget_group_entry(groups);
	foreach_node(RangeTblEntry, entry, groups->rtable)
	{
		entry->joinaliasvars = NIL;
		if (is_group_entry(entry) || foreach_current_index(entry) + 1 == late->table)
			blank_entry(entry);
	}
	foreach_node(SortGroupClause, clause, block->groupClause)
	{
		Node *key = ungrouped_expr(block, get_sortgroupclause_expr(clause, block->targetList));

		if (reads_only_table(late, key))
			continue;
		add_named_output(groups, key)->ressortgroupref = clause->tleSortGroupRef;
		groups->groupClause = lappend(groups->groupClause, copyObject(clause));
	}

	/* Without a key, there would be a group even of no rows. */
	return groups->groupClause != NIL && take_conditions((Node *) groups->jointree, late);
}

/* A join's own column, such as its whole row, may stand for the table's. */
static bool
still_needs_table(const LateJoin *late)
{
	foreach_node(Var, column, pull_vars_of_level((Node *) late->groups, 0))
	{
		if (column->varno == late->table ||
			rt_fetch(column->varno, late->groups->rtable)->rtekind == RTE_JOIN)
			return true;
	}
	return false;
}

/* Returns the block in its other form, or NULL. */
static Query *
join_late(Query *block, int table)
{
	LateJoin late = {.table = table, .type = JOIN_INNER};
	RangeTblEntry *entry = copyObject(rt_fetch(table, block->rtable));
	List *having = make_ands_implicit((Expr *) ungrouped_expr(block, block->havingQual));
	List *row_conditions;
	Query *joined;
	Node *on;

	if (entry->tablesample || !begin_groups(&late, block))
		return NULL;

	/* Core tests what HAVING says without an aggregate before it groups. */
	row_conditions = list_make2(late.on, late.filters);
	foreach_ptr(Node, condition, having)
	{
		if (!contain_aggs_of_level(condition, 0))
			row_conditions = lappend(row_conditions, condition);
	}
	if (checkExprHasSubLink((Node *) row_conditions) ||
		!is_fixed_by_keys(block, (Node *) row_conditions))
		return NULL;

	on = lift(late.on, &late);
	late.is_padded = late.type == JOIN_LEFT;
	joined = copyObject(block);
	joined->targetList = (List *) lift(ungrouped_expr(block, block->targetList), &late);
	joined->jointree = makeFromExpr(
		NIL, lift((Node *) make_ands_explicit(list_concat(late.filters, having)), &late));
	joined->rtable = joined->groupClause = NIL;
	joined->havingQual = NULL;
	joined->hasAggs = false;
	forget_group_entry(joined);

	/* lift() does not enter a subquery, and leaves GROUPING() as it is. */
	if (still_needs_table(&late) ||
		checkExprHasSubLink((Node *) list_make2(joined->targetList, joined->jointree)) ||
		contain_aggs_of_level((Node *) joined, 0))
		return NULL;

	IncrementVarSublevelsUp((Node *) late.groups, 1, 1);
	ChangeVarNodes((Node *) entry->securityQuals, table, TABLE_INDEX, 0);
	joined->rtable = list_make1(make_subquery_entry(late.groups, "groups"));
	joined->jointree->fromlist = list_make1(make_reference(GROUPS_INDEX));
	add_join(joined, late.type, entry, on);
	return joined;
}

bool
groups_join_by_many_keys(const Query *block)
{
	return list_length(block->groupClause) > 1 && list_length(block->rtable) > 2;
}

/*
 * The aggregates may now meet rows that the table's join would have removed, and core may merge
 * the outputs into an outer block.  So nothing may be able to fail.  A block that carries a copy of
 * itself is left to a SaltedSubquery.
 */
static bool
may_join_late(const NestedBlock *nested)
{
	Query *block = nested->query;

	return groups_join_by_many_keys(block) && !block->groupingSets && !block->hasTargetSRFs &&
		   !block->cteList && !block->onConflict && may_add_join(block) &&
		   !has_effects((Node *) list_make2(block->targetList, block->havingQual),
						EFFECTS_ANY_ERROR) &&
		   !merged_blocks_may_fail(nested);
}

/* The groups may in turn have such a table. */
static void
join_tables_late(const NestedBlock *nested)
{
	Query *block = nested->query;

	for (int njoins = 0, table = list_length(block->rtable); table > 0; table--)
	{
		Query *joined = njoins < MAX_ADDED_JOINS && has_one_row_per_group(block, table) ?
							join_late(block, table) :
							NULL;

		if (joined == NULL)
			continue;
		*block = *joined;
		block = rt_fetch(GROUPS_INDEX, joined->rtable)->subquery;
		njoins++;
	}
}

Query *
join_after_grouping(const Query *query)
{
	return rewrite_blocks(query, may_join_late, join_tables_late);
}
