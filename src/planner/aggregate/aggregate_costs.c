/*
 * aggregate_costs.c
 *	  The cost of a SaltedAggregate path.
 *
 * Core charges nothing for the sort inside a DISTINCT or ordered-set aggregate, so what we do in
 * its place is free too.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "aggregate/sorted/sorted.h"
#include "planner/aggregate/aggregate_paths.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"
#include "planner/estimate/estimates.h"
#include "planner/estimate/late_keys.h"
#include "settings.h"

/* The first stage keeps up to about this many groups, and their rows do not cross the exchange. */
#define CACHED_GROUPS 100000.0

/* The participants must meet and share an exchange, however few the rows are. */
#define TEAM_STARTUP (0.02 * parallel_setup_cost)

/* A transition that has no kernel. */
#define GENERAL_STEP (0.9 * cpu_operator_cost)

/* On the sorted route core's own code tests a FILTER, and we add to its work for each group. */
#define SORTED_FILTER_FACTOR 1.25

/* About what a partial state takes in an exchange. */
#define STATE_BYTES 16

/*
 * The general path sorts each partition, and a group's owner does all of it.  Where core would sort
 * for an aggregate in a node of its own, and pay for that, we pay as much, if that is more.
 */
static Cost
sorted_route_cost(const GroupingSpec *spec, double rows, double sharers, int width, int paid_sorts)
{
	double largest = largest_share(
		&spec->skew, spec->plan.sets != NIL ? list_length(spec->plan.sets) : spec->groups);
	Cost per_row = cpu_tuple_cost +
				   fmax(SORT_COMPARISON * log2(Max(rows / USUAL_PARTITIONS, 2)),
						paid_sorts * CORE_COMPARISON * log2(Max(rows * sharers * largest, 2)));

	return exchange_cost(rows, width) + Max(rows, rows * sharers * largest) * per_row;
}

/*
 * The rows that pass one participant's duplicate filter.  Core takes a group's keys and values to
 * be independent, but a row that a join repeats mostly stays in one group.
 */
static double
count_distinct_rows(PlannerInfo *root, const GroupingSpec *spec, List *aggregates)
{
	double total = 0;

	foreach_node(Aggref, aggregate, aggregates)
	{
		List *values = get_tlist_exprs(aggregate->args, false);
		Relids tables = bms_intersect(pull_varnos(root, (Node *) values), root->all_baserels);
		double unrepeated = spec->input_rows;
		int table;

		if (bms_get_singleton_member(tables, &table))
			unrepeated = Max(find_base_rel(root, table)->rows, spec->groups);
		total +=
			Min(unrepeated, estimate_num_groups(root, list_concat_copy(spec->plan.keys, values),
												spec->input_rows, NULL, NULL));
	}
	return total;
}

/* A join on hot keys is not trusted to give few rows if it costs enough to hide our start. */
bool
takes_any_size(PlannerInfo *root, const Path *input)
{
	if (!skewsalt_enable_estimates)
		return false;
	return (IS_JOIN_REL(input->parent) &&
			(IsA(input, CustomPath) || input->total_cost >= TRIVIAL_COST) &&
			block_joins_on_hot_keys(root)) ||
		   unknown_key_rows(root, input->parent->relids) >= MIN_NODE_ROWS;
}

Merits
cost_salted_aggregate(PlannerInfo *root, Path *path, const GroupingSpec *spec, const Path *input)
{
	const AggregatePlan *plan = &spec->plan;
	double sharers = count_sharers(path);
	double groups = spec->groups / sharers;
	double cold_rows = input->rows * (1 - hot_share(&spec->skew));
	double exchanged = Min(spec->groups, cold_rows) * (sharers > 1);
	double taken_rows = input->rows; /* by the sorted route */
	int width = input->pathtarget->width;
	bool is_unbounded = takes_any_size(root, input);
	bool is_over_salted = count_rows_from(T_CustomScan, input) > 0;
	Cost startup = NODE_STARTUP + (sharers > 1) * TEAM_STARTUP + spec->target->cost.startup;
	Cost per_row = KERNEL_STEP / 2;
	Cost per_group = FINISHED_GROUP + expression_cost(root, spec->having, &startup);
	Cost work = 0;
	bool only_combines = true;
	List *sorted = NIL;
	bool restores_order = false; /* by a sort, where core may need none */
	int paid_sorts = 0;
	ListCell *key;
	ListCell *cell;

	forboth(key, plan->keys, cell, plan->key_operators)
		per_row += key_cost(lfirst_oid(cell), exprCollation(lfirst(key)));
	foreach_node(Aggref, aggregate, plan->aggregates)
	{
		Route route = list_nth_int(plan->routes, foreach_current_index(aggregate));
		Cost arguments =
			expression_cost(root, list_make2(aggregate->args, aggregate->aggfilter), &startup);
		Cost step = has_kernel(aggregate->aggfnoid) ? KERNEL_STEP : GENERAL_STEP;

		per_row += route == ROUTE_SORTED && aggregate->aggfilter ?
					   SORTED_FILTER_FACTOR * arguments + GENERAL_STEP :
					   arguments + step;
		if (plan->weights != NIL && repeats_weighted_rows(aggregate, route))
		{
			taken_rows = route == ROUTE_SORTED ? spec->input_rows / sharers : taken_rows;
			work += spec->input_rows / sharers * step;
		}
		only_combines &= route == ROUTE_COMBINE;
		if (route == ROUTE_SORTED)
			sorted = lappend(sorted, aggregate);
		paid_sorts += route == ROUTE_SORTED && is_presorted(aggregate);
		restores_order |=
			route == ROUTE_SORTED && aggregate->aggorder == NIL && aggregate->aggdistinct == NIL;
	}

	/* With no table or sort of core's to beat, copying rows from slots costs all that we save. */
	if (plan->keys == NIL && only_combines && !is_over_salted &&
		count_rows_from(T_SeqScan, input) == 0)
		per_row += cpu_operator_cost * list_length(plan->aggregates);

	if (spec->groups > CACHED_GROUPS)
		exchanged = Max(exchanged, cold_rows * (1 - CACHED_GROUPS / spec->groups));
	work += input->rows * per_row + exchange_cost(exchanged, width);

	/* Each grouping set takes what leaves the finest table, and all the rows that are sorted. */
	work += list_length(plan->sets) * Min(Max(spec->groups, exchanged), input->rows) * per_row;
	if (sorted != NIL)
	{
		double rows = taken_rows * Max(list_length(plan->sets), 1);

		if (plan->sets == NIL && duplicate_filter_serves(sorted))
		{
			work += rows * list_length(sorted) * KERNEL_KEY;
			rows = Min(rows, count_distinct_rows(root, spec, sorted));
		}
		work += sorted_route_cost(spec, rows, sharers, width, paid_sorts + restores_order);
	}

	path->rows =
		clamp_row_est(groups * clauselist_selectivity(root, spec->having, 0, JOIN_INNER, NULL));
	path->startup_cost = startup + cost_with_input(input, work);
	path->total_cost =
		path->startup_cost + groups * per_group + path->rows * spec->target->cost.per_tuple;

	/* We keep a salted input's batches, and bear an input that is far larger than its estimate. */
	return (Merits){.work = work,
					.insurance = spec->insurance,
					.has_stale_input = spec->skew.stale && input->rows >= MIN_STALE_ROWS,
					.has_unbounded_input = is_unbounded,
					.takes_ties =
						is_over_salted || (is_unbounded && (plan->keys != NIL || !only_combines ||
															IS_JOIN_REL(input->parent)))};
}

/* A join's rows, or the states of a table's groups, are worth storing if there is room. */
bool
core_spares_files(PlannerInfo *root, const GroupingSpec *spec, const Path *input)
{
	int width = input->pathtarget->width;
	double stored = spec->groups * (width + STATE_BYTES * list_length(spec->plan.aggregates));
	double largest = largest_share(&spec->skew, spec->groups);
	bool stores_rows = false;
	Var *key = list_length(spec->plan.keys) == 1 ? as_column(linitial(spec->plan.keys)) : NULL;

	/* A key that is unique in its table may be hot among the joined rows. */
	if (key && key->varattno > 0 && IS_JOIN_REL(input->parent))
		largest = fmax(largest, hottest_joined_share(root, input->parent, key));
	foreach_int(route, choose_routes(root, spec, false))
		stores_rows |= route != ROUTE_COMBINE && route != ROUTE_FIRST;
	if ((IS_JOIN_REL(input->parent) || !stores_rows) && may_store_rows_of(root, input->rows, width))
		return false;
	return only_we_spill(spec->rel, list_length(spec->plan.keys), input, largest,
						 Max(stored, stores_rows * input->rows * width));
}
