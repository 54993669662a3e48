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

/* In groups of this many rows, a state of string_agg costs less than storing and sorting them. */
#define LONG_STRING_ROWS 100

/* (array_agg(x ORDER BY y))[1] is how users ask for x where y is least. */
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

static bool
uses_distinct_set(Route route)
{
	return route == ROUTE_DISTINCT || route == ROUTE_MODE || route == ROUTE_PERCENTILE;
}

static bool
too_many_sets(PlannerInfo *root, const GroupingSpec *spec, List *routes)
{
	double largest_share = spec->plan.sets != NIL ? 1 : 1 / spec->groups;
	List *sets = NIL; /* each is a list of its values and its filter */
	double pairs = 0;

	foreach_node(Aggref, aggregate, spec->plan.aggregates)
	{
		if (uses_distinct_set(list_nth_int(routes, foreach_current_index(aggregate))))
			sets = list_append_unique(
				sets, list_make2(get_tlist_exprs(aggregate->args, false), aggregate->aggfilter));
	}
	if (list_length(sets) <= FEW_SETS)
		return false;
	if (list_length(sets) * SET_OVERHEAD > memory_budget().total)
		return true;

	foreach_ptr(List, set, sets)
	{
		double rows =
			spec->input_rows * clause_selectivity(root, lsecond(set), 0, JOIN_INNER, NULL);

		pairs += estimate_num_groups(root, list_concat_copy(spec->plan.keys, linitial(set)),
									 clamp_row_est(rows), NULL, NULL);
	}

	/* A group too large to sort in memory is written once for each aggregate by core too. */
	if (spec->skew.hot_keys != NIL)
		largest_share = Max(largest_share, ((HotKey *) linitial(spec->skew.hot_keys))->share);
	return spec->input_rows * largest_share * SORTED_VALUE_BYTES < work_mem * 1024.0 &&
		   pairs > spec->input_rows * FEW_SETS;
}

/* With workers a list has no order to keep, but all of a group's lists must have the same. */
static bool
only_sorts_for_strings(const GroupingSpec *spec, List *routes)
{
	foreach_node(Aggref, aggregate, spec->plan.aggregates)
	{
		if (list_nth_int(routes, foreach_current_index(aggregate)) == ROUTE_SORTED &&
			!can_combine_strings(aggregate))
			return false;
	}
	return spec->plan.weights == NIL && spec->input_rows >= spec->groups * LONG_STRING_ROWS;
}

List *
choose_routes(PlannerInfo *root, const GroupingSpec *spec, bool partial)
{
	bool has_ordered_input = reads_ordered_source(root->parse);
	bool has_too_many_sets;
	bool combines_strings;
	List *routes = NIL;
	ListCell *cell;

	foreach_ptr(Aggref, aggregate, spec->plan.aggregates)
	{
		bool only_first =
			aggregate->aggfnoid == F_ARRAY_AGG_ANYNONARRAY && aggregate->aggorder != NIL &&
			!reads_past_first_element((Node *) list_make2(spec->target->exprs, spec->having),
									  aggregate);

		routes = lappend_int(routes, only_first ?
										 ROUTE_FIRST :
										 aggregate_route(aggregate, has_ordered_input, partial));
	}

	has_too_many_sets = too_many_sets(root, spec, routes);
	combines_strings = partial && !has_ordered_input && only_sorts_for_strings(spec, routes);
	foreach(cell, routes)
	{
		if (has_too_many_sets && uses_distinct_set(lfirst_int(cell)))
			lfirst_int(cell) = ROUTE_SORTED;
		else if (combines_strings && lfirst_int(cell) == ROUTE_SORTED)
			lfirst_int(cell) = ROUTE_COMBINE;
	}
	return routes;
}
