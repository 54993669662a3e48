/*
 * doubt.c
 *	  How far a hot key could put a rel's rows above their estimate.
 *
 *		SELECT count(DISTINCT product) FROM sales WHERE customer = (SELECT max(id) FROM customers)
 *
 * Core prices "column = value" for an average key whenever it does not know the value: a
 * subquery's result, or the other side of a join.  For parameters, see late_keys.c.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "planner/cost/margins.h"
#include "planner/estimate/estimates.h"
#include "planner/estimate/late_keys.h"

/* In some releases pull_paramids() passes over a statement's own parameters. */
static bool
has_param(Node *node, void *context)
{
	return node != NULL && (IsA(node, Param) || expression_tree_walker(node, has_param, context));
}

/* How many times more rows than expected a filter passes if its parameter is the hottest key. */
static double
parameter_excess(PlannerInfo *root, RestrictInfo *filter)
{
	Expr *clause = filter->clause;
	bool is_in_list = IsA(clause, ScalarArrayOpExpr) && ((ScalarArrayOpExpr *) clause)->useOr;
	List *operands;
	int key_side;
	Node *key;
	Node *value;

	if (filter->mergeopfamilies == NIL && !is_in_list)
		return 1;
	operands = is_in_list ? ((ScalarArrayOpExpr *) clause)->args : ((OpExpr *) clause)->args;
	key_side = contain_var_clause(linitial(operands)) ? 0 : 1;
	key = list_nth(operands, key_side);
	value = list_nth(operands, 1 - key_side);
	if (!has_param(value, NULL) || contain_var_clause(value) || is_decided_at_start(root, filter))
		return 1;
	return Max(hottest_share(root, key) /
				   Max(clause_selectivity(root, (Node *) filter, 0, JOIN_INNER, NULL), 1e-10),
			   1);
}

static double
worst_scan_rows(PlannerInfo *root, RelOptInfo *rel)
{
	double rows = rel->rows;

	foreach_ptr(RestrictInfo, filter, rel->baserestrictinfo)
		rows *= parameter_excess(root, filter);
	return rows;
}

/* Whether the rel has a column whose hot keys another of these rels may select. */
static bool
joins_on_hot_column(PlannerInfo *root, const RelOptInfo *rel, Relids relids)
{
	foreach_ptr(const JoinClass, class, block_join_classes(root))
	{
		const JoinColumn *own = class_column_in(class, rel->relids);

		if (own == NULL || own->hottest_share == 0 || join_lacks_hot_keys(root, relids, own))
			continue;
		foreach_ptr(const JoinColumn, other, class->columns)
		{
			if (other->rel != rel && bms_is_member(other->var->varno, relids))
				return true;
		}
	}
	return false;
}

/*
 * The other tables' filters may keep nearly all the rows of a table with hot keys.  What is joined
 * to those rows grows with them, but not beyond the largest table.
 */
static double
worst_join_rows(PlannerInfo *root, const RelOptInfo *join)
{
	Relids relids = IS_OTHER_REL(join) ? join->top_parent_relids : join->relids;
	double scaled = join->rows;
	double largest = 0;
	bool has_hot_join = false;

	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];
		double rows;

		/* An outer join has a number among the relids, but no rel. */
		if (rel == NULL || rel->rows <= 0)
			continue;
		rows = worst_scan_rows(root, rel);
		scaled *= rows / rel->rows;
		largest = Max(largest, rows);
		has_hot_join |= joins_on_hot_column(root, rel, relids);
	}
	return Max(join->rows, has_hot_join ? largest : Min(scaled, largest));
}

double
worst_case_rows(PlannerInfo *root, RelOptInfo *rel)
{
	if (IS_JOIN_REL(rel))
		return block_is_short(root) ? rel->rows : worst_join_rows(root, rel);
	return IS_SIMPLE_REL(rel) ? worst_scan_rows(root, rel) : rel->rows;
}

/*
 * Whether the block is like "SELECT sum(o.total) FROM users u JOIN orders o ON ... WHERE u.id = 1".
 * Core's loop over one outer row is as fast as our plan, however hot the key.
 */
static bool
totals_one_lookup(PlannerInfo *root, const RelOptInfo *rel)
{
	const JoinPath *loop = (JoinPath *) rel->cheapest_total_path;

	return root->parse->hasAggs && root->parse->groupClause == NIL && root->numOrderedAggs == 0 &&
		   loop && IsA(loop, NestPath) && IS_SIMPLE_REL(loop->innerjoinpath->parent) &&
		   worst_case_rows(root, loop->outerjoinpath->parent) <= 1;
}

bool
rows_are_doubtful(PlannerInfo *root, RelOptInfo *rel)
{
	double worst = totals_one_lookup(root, rel) ? rel->rows : worst_case_rows(root, rel);

	return worst >= MIN_SKEWED_ROWS && worst > HOT_EXCESS * rel->rows;
}

bool
block_is_doubtful(PlannerInfo *root)
{
	int relid;

	if (root->parse->setOperations || root->simple_rel_array == NULL)
		return false;
	if (bms_get_singleton_member(root->all_baserels, &relid))
		return rows_are_doubtful(root, root->simple_rel_array[relid]);
	foreach_ptr(RelOptInfo, join, root->join_rel_list)
	{
		if (bms_is_subset(root->all_baserels, join->relids))
			return rows_are_doubtful(root, join);
	}
	return false;
}

double
hottest_key_rows(PlannerInfo *root, Node *column)
{
	int relid;

	if (!bms_get_singleton_member(bms_intersect(pull_varnos(root, column), root->all_baserels),
								  &relid))
		return 0;
	return hottest_share(root, column) * root->simple_rel_array[relid]->rows;
}
