/*
 * costs.c
 *	  The costs of salted paths, in core's units.
 *
 * Each step is priced by its time beside the step of core's that it replaces.  Core charges nothing
 * for the sort inside a DISTINCT or ordered-set aggregate, so what we do in its place is free too.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "aggregate/accumulators/accumulator_kinds.h"
#include "aggregate/sorted/duplicate_filter.h"
#include "planner/cost/costs.h"
#include "planner/estimate/doubt.h"
#include "runtime/budget.h"
#include "settings.h"

/* What core charges for each row of an Append, which we drive a batch at a time. */
#define APPENDED_ROW (0.5 * cpu_tuple_cost)

/* A parent of core's takes a salted node's rows one slot at a time, and is not charged for it. */
#define SLOT_ROW (0.3 * cpu_operator_cost)

/* Spilled rows are written once and read once, in long stretches. */
#define SPILLED_PAGE (0.25 * seq_page_cost)

/* The first stage keeps up to about this many groups, and their rows do not cross the exchange. */
#define CACHED_GROUPS 100000.0

/* Without good statistics a hot key may lurk, and only our memory is bounded whatever it holds. */
#define RISKY_ROWS 100000
#define RISK_DISCOUNT 0.5

/*
 * Core calls two costs a tie if they are within a hundredth, and gives it to the sorted path.  Our
 * grouping takes those ties above a salted node, whose batches it keeps, and above an input that a
 * hot key may make far larger than its estimate.  There it also gets its start for nothing.
 */
#define TIE_BREAK 0.98

/* As core's get_parallel_divisor(), which is private. */
double
count_sharers(const Path *path)
{
	double leader = parallel_leader_participation ? 1 - 0.3 * path->parallel_workers : 0;

	return path->parallel_workers == 0 ? 1 : path->parallel_workers + Max(leader, 0);
}

Cost
expression_cost(PlannerInfo *root, void *expr, Cost *startup)
{
	QualCost cost;

	cost_qual_eval_node(&cost, expr, root);
	*startup += cost.startup;
	return cost.per_tuple;
}

Cost
key_cost(Oid operator, Oid collation)
{
	return key_kind(operator, collation) == KEY_GENERAL ? GENERAL_KEY : KERNEL_KEY;
}

double
hot_share(const KeySkew *skew)
{
	double share = 0;
	ListCell *cell;

	foreach(cell, skew->hot_keys)
		share += ((HotKey *) lfirst(cell))->share;
	return Min(share, 1);
}

/* Of the rows, in the largest of that many groups. */
double
largest_share(const KeySkew *skew, double groups)
{
	double hottest = skew->hot_keys ? ((HotKey *) linitial(skew->hot_keys))->share : 0;

	return Max(hottest, 1 / groups);
}

double
risk_factor(const KeySkew *skew, double rows)
{
	return skew->stale && rows >= RISKY_ROWS ? RISK_DISCOUNT : 1;
}

/* The input's rows that come from such nodes through projections, subqueries and Appends. */
static double
count_rows_from(NodeTag source, const Path *input)
{
	double rows = 0;
	ListCell *cell;

	if (IsA(input, ProjectionPath))
		return count_rows_from(source, ((const ProjectionPath *) input)->subpath);
	if (IsA(input, SubqueryScanPath))
		return count_rows_from(source, ((const SubqueryScanPath *) input)->subpath);
	if (!IsA(input, AppendPath))
		return input->pathtype == source ? input->rows : 0;
	foreach(cell, ((const AppendPath *) input)->subpaths)
		rows += count_rows_from(source, lfirst(cell));
	return Min(rows, input->rows);
}

static bool
gives_batches(const Path *input)
{
	return count_rows_from(T_SeqScan, input) > 0 || count_rows_from(T_CustomScan, input) > 0;
}

/*
 * The input's cost, less what reading it in batches saves, and that of our work on its rows.
 *
 * Core divides only a scan's CPU cost among its participants.  Taking the saving out of that part
 * would make workers look useless, so every path gets that of a scan that two participants share.
 */
Cost
cost_with_input(const Path *input, Cost work)
{
	const Path *source =
		IsA(input, ProjectionPath) ? ((const ProjectionPath *) input)->subpath : input;
	bool appends = IsA(source, AppendPath) && list_length(((AppendPath *) source)->subpaths) > 1;
	double scanned = count_rows_from(T_SeqScan, input) * count_sharers(input) / 2;
	Cost saving = scanned * (Max(cpu_tuple_cost - SCANNED_ROW, 0) + (appends ? APPENDED_ROW : 0)) +
				  count_rows_from(T_CustomScan, input) * SLOT_ROW;

	return input->total_cost + work - Min(saving, input->total_cost / 2);
}

/* For one participant's rows. */
Cost
exchange_cost(double rows, int width)
{
	double spilled = Max(rows * (width + 1) - (double) memory_budget().store, 0);

	return rows * EXCHANGE_TRIP + spilled / BLCKSZ * SPILLED_PAGE;
}

static Cost
transition_cost(PlannerInfo *root, Aggref *aggregate, Cost *startup)
{
	Cost arguments =
		expression_cost(root, list_make2(aggregate->args, aggregate->aggfilter), startup);

	return arguments + (has_kernel(aggregate->aggfnoid) ? KERNEL_STEP : 0.9 * cpu_operator_cost);
}

/* On the sorted route core's own code tests a FILTER, and we add to its work for each group. */
static Cost
core_transition_cost(PlannerInfo *root, Aggref *aggregate, Cost *startup)
{
	QualCost arguments;

	cost_qual_eval_node(&arguments, (Node *) list_make2(aggregate->args, aggregate->aggfilter),
						root);
	*startup += arguments.startup;
	return 1.25 * arguments.per_tuple + 0.9 * cpu_operator_cost;
}

/*
 * The general path sorts each partition, and a group's owner does all of it.  Where core would sort
 * for an aggregate in a node of its own, and pay for that, we pay as much, if that is more.
 */
static Cost
sorted_route_cost(const GroupingSpec *spec, double rows, double sharers, int width, int paid_sorts)
{
	double largest = largest_share(
		&spec->skew, spec->plan.sets != NIL ? list_length(spec->plan.sets) : spec->groups);
	Cost per_row;

	per_row = cpu_tuple_cost +
			  fmax(SORT_COMPARISON * log2(Max(rows / 128, 2)),
				   paid_sorts * 2 * cpu_operator_cost * log2(Max(rows * sharers * largest, 2)));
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
	ListCell *cell;

	foreach(cell, aggregates)
	{
		List *values = get_tlist_exprs(lfirst_node(Aggref, cell)->args, false);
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

void
cost_salted_aggregate(PlannerInfo *root, Path *path, const GroupingSpec *spec, const Path *input)
{
	const AggregatePlan *plan = &spec->plan;
	double sharers = count_sharers(path);
	double groups = spec->groups / sharers;
	double cold_rows = input->rows * (1 - hot_share(&spec->skew));
	double exchanged = Min(spec->groups, cold_rows) * (sharers > 1);
	int width = input->pathtarget->width;
	bool is_doubtful = skewsalt_enable_estimates && rows_are_doubtful(root, input->parent);
	Cost startup = (is_doubtful ? 0 : NODE_STARTUP) + spec->target->cost.startup;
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
	foreach(cell, plan->aggregates)
	{
		Route route = list_nth_int(plan->routes, foreach_current_index(cell));

		if (route == ROUTE_SORTED && lfirst_node(Aggref, cell)->aggfilter != NULL)
			per_row += core_transition_cost(root, lfirst(cell), &startup);
		else
			per_row += transition_cost(root, lfirst(cell), &startup);
		only_combines &= route == ROUTE_COMBINE;
		if (route == ROUTE_SORTED)
			sorted = lappend(sorted, lfirst(cell));
		paid_sorts += route == ROUTE_SORTED && is_presorted(lfirst_node(Aggref, cell));
		restores_order |= route == ROUTE_SORTED && lfirst_node(Aggref, cell)->aggorder == NIL &&
						  lfirst_node(Aggref, cell)->aggdistinct == NIL;
	}

	/* With no table or sort of core's to beat, copying rows from slots costs all that we save. */
	if (plan->keys == NIL && only_combines && !gives_batches(input))
		per_row += cpu_operator_cost * list_length(plan->aggregates);

	if (spec->groups > CACHED_GROUPS)
		exchanged = Max(exchanged, cold_rows * (1 - CACHED_GROUPS / spec->groups));
	work = input->rows * per_row + exchange_cost(exchanged, width);

	/* Each grouping set takes what leaves the finest table, and all the rows that are sorted. */
	work += list_length(plan->sets) * Min(Max(spec->groups, exchanged), input->rows) * per_row;
	if (sorted != NIL)
	{
		double rows = input->rows * Max(list_length(plan->sets), 1);

		if (plan->sets == NIL && duplicate_filter_serves(sorted))
		{
			work += rows * list_length(sorted) * KERNEL_KEY;
			rows = Min(rows, count_distinct_rows(root, spec, sorted));
		}
		work += sorted_route_cost(spec, rows, sharers, width, paid_sorts + restores_order);
	}

	path->rows =
		clamp_row_est(groups * clauselist_selectivity(root, spec->having, 0, JOIN_INNER, NULL));
	path->startup_cost =
		startup + cost_with_input(input, work * risk_factor(&spec->skew, input->rows));
	if ((is_doubtful && (plan->keys != NIL || !only_combines || IS_JOIN_REL(input->parent))) ||
		count_rows_from(T_CustomScan, input) > 0)
		path->startup_cost *= TIE_BREAK;
	path->total_cost =
		path->startup_cost + groups * per_group + path->rows * spec->target->cost.per_tuple;
}
