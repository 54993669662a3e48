/*
 * demand.c
 *	  Tells whether core's plan may stop reading some rows before their end.
 *
 * Rows are followed upwards, through the later steps of their block and then through the blocks
 * that read it, until something may stop them or something must take them all.  A LIMIT, a cursor,
 * an EXISTS or ANY, a merge join, a semi join and a window's run condition may stop them.  A step
 * that needs an order takes them all, unless they already have its first key.  So in
 *
 *	  SELECT * FROM (SELECT k, sum(v) AS total FROM t GROUP BY k) s ORDER BY k LIMIT 5
 *
 * a sorted grouping may be stopped, but not a hashed one, and neither under ORDER BY total.
 *
 * The outer blocks have no paths yet, so the answer is yes if any plan for them would stop.  Within
 * a block, "orders" are the EquivalenceClasses that may be the rows' first sort key.  Between
 * blocks, they are the numbers of output columns.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/value.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "utils/lsyscache.h"

#include "planner/analysis/demand.h"
#include "planner/context/statement.h"

typedef struct CteSearch
{
	bool is_ordered; /* the CTE's rows have some order */
	bool may_stop;	 /* where the walk now is */
	List *stopped;	 /* the names of the CTEs that are read where it may */
} CteSearch;

static PlannerInfo *stop_after_step(PlannerInfo *root, BlockStep step, List *orders);
static PlannerInfo *stop_by_reader(PlannerInfo *root, const Bitmapset *sorted_columns);

/* The classes of so many leading pathkeys. */
static List *
first_keys(const List *pathkeys, int count)
{
	List *classes = NIL;

	for (int i = 0; i < Min(count, list_length(pathkeys)); i++)
		classes = lappend(classes, list_nth_node(PathKey, pathkeys, i)->pk_eclass);
	return classes;
}

/* Keeps the orders that are among so many leading pathkeys, and tells whether any is left. */
static bool
keep_orders(List **orders, const List *pathkeys, int count)
{
	*orders =
		list_difference_ptr(*orders, list_difference_ptr(*orders, first_keys(pathkeys, count)));
	return *orders != NIL;
}

static List *
add_class(List *classes, EquivalenceClass *class)
{
	while (class && class->ec_merged)
		class = class->ec_merged;
	return class ? list_append_unique_ptr(classes, class) : classes;
}

/* The classes by which the rel could be merged with another. */
static List *
merge_keys(const PlannerInfo *root, const RelOptInfo *rel)
{
	List *classes = NIL;
	ListCell *cell;
	int i = -1;

	if (!enable_mergejoin)
		return NIL;
	while ((i = bms_next_member(rel->eclass_indexes, i)) >= 0)
	{
		EquivalenceClass *class = list_nth(root->eq_classes, i);

		if (!class->ec_has_const && !bms_is_subset(class->ec_relids, rel->relids))
			classes = lappend(classes, class);
	}
	foreach(cell, rel->joininfo)
	{
		const RestrictInfo *info = lfirst(cell);

		classes = add_class(add_class(classes, info->left_ec), info->right_ec);
	}
	return classes;
}

static bool
is_inner_side_of_semi_join(const PlannerInfo *root, const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, root->join_info_list)
	{
		const SpecialJoinInfo *join = lfirst(cell);

		if ((join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI) &&
			bms_is_subset(rel->relids, join->syn_righthand))
			return true;
	}
	return false;
}

/*
 * A run condition ends the scan of a window that has one partition.  It comes from an outer query,
 * and needs a function whose support function can call it monotonic.
 */
static bool
may_have_run_condition(const Query *query)
{
	WindowFuncLists *lists =
		find_window_functions((Node *) query->targetList, list_length(query->windowClause));
	ListCell *cell;
	ListCell *function;

	foreach(cell, query->windowClause)
	{
		const WindowClause *window = lfirst(cell);

		foreach(function, window->partitionClause == NIL ? lists->windowFuncs[window->winref] : NIL)
		{
			if (OidIsValid(get_func_support(lfirst_node(WindowFunc, function)->winfnoid)))
				return true;
		}
	}
	return false;
}

/* The rel whose subquery is being planned.  Core sizes the rels in order. */
static RelOptInfo *
rel_being_planned(const PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel && rel->reloptkind == RELOPT_BASEREL && rel->rtekind == RTE_SUBQUERY &&
			rel->rows == 0 && rel->pathlist == NIL)
			return rel;
	}
	return NULL;
}

static Bitmapset *
orders_to_columns(const PlannerInfo *root, const List *orders)
{
	Bitmapset *columns = NULL;
	ListCell *order;
	ListCell *member;
	ListCell *cell;

	foreach(order, orders)
	{
		foreach(member, lfirst_node(EquivalenceClass, order)->ec_members)
		{
			Node *key =
				strip_implicit_coercions((Node *) lfirst_node(EquivalenceMember, member)->em_expr);

			foreach(cell, root->processed_tlist)
			{
				const TargetEntry *entry = lfirst(cell);

				if (equal(strip_implicit_coercions((Node *) entry->expr), key))
					columns = bms_add_member(columns, entry->resno);
			}
		}
	}
	return columns;
}

/* A member of a UNION ALL may give the union's columns in other places. */
static List *
columns_to_orders(const PlannerInfo *root, const RelOptInfo *rel, const Bitmapset *columns)
{
	bool is_union = root->simple_rte_array[rel->relid]->inh;
	List *orders = NIL;
	ListCell *class;
	ListCell *member;

	foreach(class, columns ? root->eq_classes : NIL)
	{
		foreach(member, lfirst_node(EquivalenceClass, class)->ec_members)
		{
			const Var *column = (Var *) strip_implicit_coercions(
				(Node *) lfirst_node(EquivalenceMember, member)->em_expr);

			if (IsA(column, Var) && column->varno == (int) rel->relid && column->varattno > 0 &&
				(is_union || bms_is_member(column->varattno, columns)))
				orders = add_class(orders, lfirst(class));
		}
	}
	return orders;
}

static bool
is_stopped_cte(const CteSearch *search, const CommonTableExpr *cte)
{
	return list_member(search->stopped, makeString(cte->ctename));
}

/* Whether the block may leave its FROM items unfinished, judged by its text alone. */
static bool
unplanned_block_may_stop(const Query *query, const CteSearch *search)
{
	bool needs_order = query->sortClause || query->groupClause || query->distinctClause;

	if (search->is_ordered && list_length(query->rtable) > 1)
		return true;
	if ((query->hasAggs && query->groupClause == NIL) ||
		(query->groupClause && !search->is_ordered))
		return false;
	if (query->hasWindowFuncs && may_have_run_condition(query))
		return true;
	return (search->may_stop || query->limitCount) && (search->is_ordered || !needs_order);
}

static bool
find_stopped_ctes(Node *node, CteSearch *search)
{
	bool outer_may_stop = search->may_stop;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *rte = (RangeTblEntry *) node;

		if (rte->rtekind == RTE_CTE && search->may_stop)
			search->stopped = list_append_unique(search->stopped, makeString(rte->ctename));
	}
	else if (IsA(node, Query))
	{
		Query *query = (Query *) node;

		search->may_stop = unplanned_block_may_stop(query, search);
		query_tree_walker(query, find_stopped_ctes, search,
						  QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_CTE_SUBQUERIES);

		/* A CTE's readers come after it. */
		for (int i = list_length(query->cteList) - 1; i >= 0; i--)
		{
			const CommonTableExpr *cte = list_nth(query->cteList, i);

			search->may_stop = is_stopped_cte(search, cte);
			find_stopped_ctes(cte->ctequery, search);
		}
	}
	else
	{
		if (IsA(node, SubLink))
			search->may_stop = ((SubLink *) node)->subLinkType <= ANY_SUBLINK;
		expression_tree_walker(node, find_stopped_ctes, search);
	}
	search->may_stop = outer_may_stop;
	return false;
}

/* Core plans a block's CTEs in order, and before any of their readers. */
static bool
cte_may_be_stopped(PlannerInfo *owner, bool is_ordered)
{
	CteSearch search = {.is_ordered = is_ordered, .may_stop = stop_by_reader(owner, NULL) != NULL};

	find_stopped_ctes((Node *) owner->parse, &search);
	return is_stopped_cte(&search,
						  list_nth(owner->parse->cteList, list_length(owner->cte_plan_ids)));
}

/* Core allows workers unless the caller means to fetch the rows a few at a time. */
bool
caller_may_stop_early(CmdType command)
{
	int options = current_statement->cursor_options;

	return command == CMD_SELECT &&
		   ((options & CURSOR_OPT_FAST_PLAN) || !(options & CURSOR_OPT_PARALLEL_OK));
}

static PlannerInfo *
stop_by_reader(PlannerInfo *root, const Bitmapset *sorted_columns)
{
	PlannerInfo *parent = root->parent_root;
	RelOptInfo *rel;
	List *orders;

	check_stack_depth();
	if (parent == NULL)
		return caller_may_stop_early(root->parse->commandType) ? root : NULL;
	if (list_length(parent->cte_plan_ids) < list_length(parent->parse->cteList))
		return cte_may_be_stopped(parent, sorted_columns != NULL) ? root : NULL;

	/* A subquery in an expression.  A scalar one that is not read to its end is an error anyway. */
	if (parent->simple_rel_array == NULL)
		return root->tuple_fraction > 0 ? root : NULL;

	if (parent->parse->setOperations)
	{
		if (parent->parse->sortClause && sorted_columns == NULL)
			return NULL;
		return parent->parse->limitCount ? root : stop_by_reader(parent, sorted_columns);
	}

	rel = rel_being_planned(parent);
	if (rel == NULL || is_inner_side_of_semi_join(parent, rel))
		return root;
	orders = columns_to_orders(parent, rel, sorted_columns);
	if (list_length(list_difference_ptr(orders, merge_keys(parent, rel))) < list_length(orders))
		return root;
	return stop_after_step(parent, STEP_JOIN, orders);
}

static PlannerInfo *
stop_after_step(PlannerInfo *root, BlockStep step, List *orders)
{
	const Query *query = root->parse;

	/* Core may put the keys of a grouping or a DISTINCT in the order that its input has. */
	if (step < STEP_GROUP &&
		(query->hasAggs || query->groupClause || query->groupingSets || root->hasHavingQual) &&
		!keep_orders(&orders, root->group_pathkeys, list_length(query->groupClause)))
		return NULL;
	if (step < STEP_WINDOW && query->hasWindowFuncs)
	{
		if (root->window_pathkeys && !keep_orders(&orders, root->window_pathkeys, 1))
			return NULL;
		if (root->parent_root && may_have_run_condition(query))
			return root;
	}
	if (step < STEP_DISTINCT && query->distinctClause && root->distinct_pathkeys &&
		!keep_orders(&orders, root->distinct_pathkeys, list_length(query->distinctClause)))
		return NULL;
	if (root->sort_pathkeys && !keep_orders(&orders, root->sort_pathkeys, 1))
		return NULL;

	/* Where every key of a DISTINCT is constant, core takes only the first row. */
	if (query->limitCount || (query->distinctClause && root->distinct_pathkeys == NIL))
		return root;
	return stop_by_reader(root, orders_to_columns(root, orders));
}

PlannerInfo *
find_early_stop(PlannerInfo *root, BlockStep step, const Path *path)
{
	return stop_after_step(root, step, first_keys(path->pathkeys, 1));
}

PlannerInfo *
find_early_stop_of_joins(PlannerInfo *root)
{
	List *orders = NIL;
	ListCell *cell;

	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel == NULL || rel->reloptkind != RELOPT_BASEREL)
			continue;
		orders = list_concat_unique_ptr(orders, merge_keys(root, rel));
		foreach(cell, rel->pathlist)
			orders =
				list_concat_unique_ptr(orders, first_keys(((Path *) lfirst(cell))->pathkeys, 1));
	}
	return stop_after_step(root, STEP_JOIN, orders);
}

bool
reader_may_stop_early(PlannerInfo *root, const Path *path)
{
	return stop_by_reader(root, orders_to_columns(root, first_keys(path->pathkeys, 1))) != NULL;
}
