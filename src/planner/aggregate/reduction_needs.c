/*
 * reduction_needs.c
 *	  Tells what a grouping and the joins above a rel need of that rel's rows.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/fmgroids.h"

#include "aggregate/salted_reduce.h"
#include "compat.h"
#include "expr/expr.h"
#include "planner/aggregate/reduction.h"
#include "planner/estimate/estimates.h"
#include "planner/rewrite/query_builder.h"

/* Computing a key before the joins too pays if a value stands for this many of its columns'. */
#define COARSENESS 4

static List *
columns_of(void *exprs)
{
	return pull_var_clause(exprs, PVC_INCLUDE_PLACEHOLDERS);
}

static List *
columns_besides(void *exprs, List *known)
{
	List *columns = NIL;

	foreach_ptr(Node, column, columns_of(exprs))
	{
		if (!find_same_column(known, column) && !find_same_column(columns, column))
			columns = lappend(columns, column);
	}
	return columns;
}

static Reader *
add_reader(Needs *needs, List *exprs)
{
	List *columns = columns_besides(exprs, needs->key_columns);
	Relids tables =
		bms_int_members(pull_varnos(needs->root, (Node *) columns), needs->root->all_baserels);

	foreach_ptr(Reader, reader, needs->readers)
	{
		if (bms_equal(reader->tables, tables))
		{
			reader->columns =
				list_concat(reader->columns, columns_besides(columns, reader->columns));
			return reader;
		}
	}
	needs->readers = lappend(needs->readers,
							 palloc_copy((Reader){list_length(needs->readers), tables, columns}));
	return llast(needs->readers);
}

static bool
only_counts_column(const Aggref *aggregate)
{
	const Expr *argument =
		aggregate->args ? linitial_node(TargetEntry, aggregate->args)->expr : NULL;

	return aggregate->aggfnoid == F_COUNT_ANY && aggregate->aggdistinct == NIL &&
		   aggregate->aggorder == NIL && (IsA(argument, Var) || IsA(argument, PlaceHolderVar));
}

/*
 * Such as date_trunc('month', at).  SaltedReduce lets a row pass for which it might fail, but could
 * not hold back the error of an init plan.
 */
static bool
is_coarse(PlannerInfo *root, Node *key, double rows)
{
	return !as_column(key) && can_reduce_by(exprType(key)) && can_eval_safely((Expr *) key) &&
		   bms_is_empty(pull_paramids((Expr *) key)) &&
		   estimate_groups(root, list_make1(key), rows) * COARSENESS <=
			   estimate_groups(root, columns_of(key), rows);
}

Needs
find_needs(PlannerInfo *root, const GroupingSpec *spec)
{
	Needs needs = {.root = root};
	List *routes = choose_routes(root, spec, false);
	List *sorted = NIL;
	bool repeats_sorted = false;

	foreach_ptr(Node, key, spec->plan.keys)
	{
		if (is_coarse(root, key, spec->input_rows))
			needs.coarse_keys = lappend(needs.coarse_keys, key);
		else
			needs.key_columns = list_concat(needs.key_columns, columns_of(key));
	}

	/* The aggregates on the sorted route share their rows, and so must share any weight. */
	foreach_node(Aggref, aggregate, spec->plan.aggregates)
	{
		Route route = list_nth_int(routes, foreach_current_index(aggregate));
		bool repeats = repeats_weighted_rows(aggregate, route);

		if (route == ROUTE_SORTED)
			sorted = lappend(sorted, list_make2(aggregate->args, aggregate->aggfilter));
		repeats_sorted |= repeats && route == ROUTE_SORTED;
		needs.repeats_rows |= repeats;
	}
	foreach_node(Aggref, aggregate, spec->plan.aggregates)
	{
		Route route = list_nth_int(routes, foreach_current_index(aggregate));
		bool shares = repeats_sorted && route == ROUTE_SORTED;
		bool is_weighted = shares || !ignores_weight(aggregate, route);
		List *inputs = list_make2(aggregate->args, aggregate->aggfilter);
		Reader *reader = add_reader(&needs, shares ? sorted : inputs);

		reader->is_weighted |= is_weighted;
		needs.weighers = lappend(needs.weighers, is_weighted ? reader : NULL);
		needs.value_columns = list_concat(
			needs.value_columns,
			columns_besides(only_counts_column(aggregate) ? (void *) aggregate->aggfilter : inputs,
							needs.value_columns));
	}
	return needs;
}

bool
has_columns(const RelOptInfo *rel, List *columns)
{
	foreach_ptr(Node, column, columns)
	{
		if (!find_same_column(rel->reltarget->exprs, column))
			return false;
	}
	return true;
}

bool
serves_reader(const RelOptInfo *rel, const Reader *reader)
{
	return reader->columns != NIL && has_columns(rel, reader->columns);
}

static bool
is_needed_by_join(PlannerInfo *root, const RelOptInfo *rel, Node *column)
{
	Relids needers = NULL;
	int relid = 0; /* which stands for the target list */

	if (IsA(column, Var))
	{
		RelOptInfo *table = find_base_rel(root, ((Var *) column)->varno);

		needers = table->attr_needed[((Var *) column)->varattno - table->min_attr];
	}
	foreach_node(PlaceHolderInfo, info, IsA(column, Var) ? NIL : root->placeholder_list)
	{
		if (info->phid == castNode(PlaceHolderVar, column)->phid)
			needers = info->ph_needed;
	}
	while ((relid = bms_next_member(needers, relid)) >= 0)
	{
		if (!bms_is_member(relid, rel->relids))
			return true;
	}
	return false;
}

List *
joining_columns(PlannerInfo *root, const RelOptInfo *rel)
{
	List *columns = NIL;

	foreach_ptr(Node, column, rel->reltarget->exprs)
	{
		if (is_needed_by_join(root, rel, column))
			columns = lappend(columns, column);
	}
	return columns;
}

List *
deciding_columns(const Needs *needs, const RelOptInfo *rel)
{
	List *wanted = list_copy(needs->key_columns);
	List *deciding = NIL;

	foreach_ptr(Node, key, needs->coarse_keys)
	{
		if (has_columns(rel, columns_of(key)))
			deciding = lappend(deciding, over_columns(key, rel->reltarget->exprs));
		else
			wanted = list_concat(wanted, columns_of(key));
	}

	/* sum(a.x * b.y) needs each a.x to meet each b.y. */
	foreach_ptr(Reader, reader, needs->readers)
	{
		if (!serves_reader(rel, reader))
			wanted = list_concat(wanted, reader->columns);
	}
	foreach_ptr(Node, column, rel->reltarget->exprs)
	{
		if (find_same_column(wanted, column) || is_needed_by_join(needs->root, rel, column))
			deciding = lappend(deciding, column);
	}
	return deciding;
}

/* A column that is in neither list depends on the grouping's keys, so any row's value will do. */
List *
aggregated_values(const Needs *needs, const RelOptInfo *rel, List *deciding)
{
	List *aggregated = NIL;
	List *values = NIL;

	foreach_ptr(Reader, reader, needs->readers)
		aggregated = list_concat(aggregated, reader->columns);
	foreach_ptr(Node, column, rel->reltarget->exprs)
	{
		if (find_same_column(aggregated, column) && !list_member_ptr(deciding, column))
			values = lappend(values, find_same_column(needs->value_columns, column) ?
										 column :
										 (Node *) make_null_test(column, IS_NULL));
	}
	return values;
}
