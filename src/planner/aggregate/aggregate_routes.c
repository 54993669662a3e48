/*
 * aggregate_routes.c
 *	  Decides, once and for all participants, the route of each aggregate of a grouping.
 *
 *		SELECT day, count(DISTINCT a), ..., count(DISTINCT z) FROM t GROUP BY day
 *
 * Each distinct set has tables and exchanges of its own, and stores the keys again with each of its
 * values.  A wide report with dozens of them would multiply the memory and the temporary files.  So
 * its aggregates take the sorted route instead, which stores each input row once.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"

#include "batch/budget.h"
#include "compat.h"
#include "planner/aggregate/aggregate_paths.h"
#include "planner/analysis/query_search.h"

/* This many distinct sets are always allowed.  More may store this many times the input's rows. */
#define FEW_SETS 6

/* What a distinct set takes before it has a row, and what a value takes in one of core's sorts. */
#define SET_OVERHEAD ((Size) 128 * 1024)
#define SORTED_VALUE_BYTES 24

static bool
is_first_element_of(const Node *node, const Aggref *aggregate)
{
	const SubscriptingRef *element = (const SubscriptingRef *) node;
	const Const *index;

	if (!IsA(node, SubscriptingRef) || !equal(element->refexpr, aggregate) ||
		list_length(element->refupperindexpr) != 1 || element->reflowerindexpr != NIL ||
		element->refassgnexpr)
		return false;
	index = linitial(element->refupperindexpr);
	return IsA(index, Const) && !index->constisnull && DatumGetInt32(index->constvalue) == 1;
}

static bool
reads_past_first_element(Node *node, void *aggregate)
{
	if (node == NULL || is_first_element_of(node, aggregate))
		return false;
	return equal(node, aggregate) ||
		   expression_tree_walker(node, reads_past_first_element, aggregate);
}

/* (array_agg(x ORDER BY y))[1] is how users ask for x where y is least. */
static bool
needs_only_first_element(const GroupingSpec *spec, Aggref *aggregate)
{
	return aggregate->aggfnoid == F_ARRAY_AGG_ANYNONARRAY && aggregate->aggorder != NIL &&
		   !reads_past_first_element((Node *) list_make2(spec->target->exprs, spec->having),
									 aggregate);
}

static bool
uses_distinct_set(Route route)
{
	return route == ROUTE_DISTINCT || route == ROUTE_MODE || route == ROUTE_PERCENTILE;
}

/* Each set is described by a list of its values and its filter. */
static List *
list_distinct_sets(List *aggregates, List *routes)
{
	List *sets = NIL;

	foreach_node(Aggref, aggregate, aggregates)
	{
		if (uses_distinct_set(list_nth_int(routes, foreach_current_index(aggregate))))
			sets = list_append_unique(
				sets, list_make2(get_tlist_exprs(aggregate->args, false), aggregate->aggfilter));
	}
	return sets;
}

static double
estimate_stored_pairs(PlannerInfo *root, const GroupingSpec *spec, List *sets)
{
	double pairs = 0;

	foreach_ptr(List, set, sets)
	{
		List *columns = list_concat_copy(spec->plan.keys, linitial(set));
		double rows =
			spec->input_rows * clause_selectivity(root, lsecond(set), 0, JOIN_INNER, NULL);

		pairs += estimate_num_groups(root, columns, clamp_row_est(rows), NULL, NULL);
	}
	return pairs;
}

static bool
too_many_sets(PlannerInfo *root, const GroupingSpec *spec, List *sets)
{
	double largest_share = spec->plan.sets != NIL ? 1 : 1 / spec->groups;

	if (list_length(sets) <= FEW_SETS)
		return false;
	if (list_length(sets) * SET_OVERHEAD > memory_budget().total)
		return true;

	/* A group too large to sort in memory is written once for each aggregate by core too. */
	if (spec->skew.hot_keys != NIL)
		largest_share = Max(largest_share, ((HotKey *) linitial(spec->skew.hot_keys))->share);
	return spec->input_rows * largest_share * SORTED_VALUE_BYTES < work_mem * 1024.0 &&
		   estimate_stored_pairs(root, spec, sets) > spec->input_rows * FEW_SETS;
}

List *
choose_routes(PlannerInfo *root, const GroupingSpec *spec, bool partial)
{
	InputOrder order = ORDER_IRRELEVANT;
	List *routes = NIL;
	ListCell *cell;

	if (reads_ordered_source(root->parse))
		order = partial ? ORDER_PER_PARTICIPANT : ORDER_WHOLE;
	foreach_ptr(Aggref, aggregate, spec->plan.aggregates)
		routes = lappend_int(routes, needs_only_first_element(spec, aggregate) ?
										 ROUTE_FIRST :
										 aggregate_route(aggregate, order));

	if (too_many_sets(root, spec, list_distinct_sets(spec->plan.aggregates, routes)))
	{
		foreach(cell, routes)
		{
			if (uses_distinct_set(lfirst_int(cell)))
				lfirst_int(cell) = ROUTE_SORTED;
		}
	}
	return routes;
}
